"""Results, for people: replayed episodes, videos, a window, plots and tables."""
