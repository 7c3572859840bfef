"""The figure of all games at once: a bar for each method's score, and a mark for published ones."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from es.core.text import counted
from es.report import drawing, reference
from es.report.comparison import Comparison

_TICKS = (-100, -10, -1, 0, 0.5, 1, 3, 10, 30, 100, 1000)
_MARKERS = "oD^sv"


def draw_games(comparison: Comparison, looks: dict[str, drawing.Look]) -> Figure:
    """In the order of the first method's scores. The axis is logarithmic beyond a human's."""
    scores = comparison.cells.pivot(index="game", columns="method", values="value")
    own = list(comparison.runs.method.drop_duplicates().sort_values())
    scores = scores.sort_values(own[0], ascending=False)
    bars = {name: {"color": looks[name]["color"], "marker": "s", "ls": "", "ms": 6} for name in own}
    marks: dict[str, drawing.Look] = {
        name: {"color": "black", "mfc": "white", "marker": marker, "ls": "", "ms": 3, "mew": 0.6}
        for name, marker in zip(comparison.published, _MARKERS, strict=False)
    }
    width = drawing.PAGE_WIDTH if len(scores) > 20 else drawing.COLUMN_WIDTH
    figure = drawing.page(width, 3.1, [*(bars | marks).items()], _caption(comparison))
    axes, places, each = figure.add_subplot(), np.arange(len(scores)), 0.8 / len(own)
    for index, name in enumerate(own):
        left = places - 0.4 + index * each
        axes.bar(left, scores[name], each, align="edge", color=bars[name]["color"])
    for name, look in marks.items():
        axes.plot(places, scores[name], **look)
    axes.axhline(1, color=drawing.GREY, lw=0.6, ls=":")
    axes.set_yscale("symlog", linthresh=1, linscale=1.5)
    low, high = min(scores.min().min(), 0), max(scores.max().max(), 1)
    axes.set_yticks(_TICKS)
    axes.set(xlim=(-0.7, len(scores) - 0.3), ylim=(1.2 * low - 0.03, 1.25 * high))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_xticks(places, scores.index, rotation=90, size=6)
    axes.tick_params(axis="x", length=0)
    axes.set_ylabel("Human-normalised score")
    axes.grid(visible=True, axis="y")
    return figure


def _caption(comparison: Comparison) -> str:
    runs, notes = comparison.runs, []
    for method, own in runs.groupby("method"):
        sizes = own.groupby("game").size()
        seeds = " to ".join(map(str, dict.fromkeys((sizes.min(), sizes.max()))))
        hours = own.core_hours.sum(skipna=False)
        cost = f", {hours:,.3g} core-hours of training in all" if hours > 0 else ""
        notes.append(f"{method}: {counted(len(sizes), 'game')}, runs a game: {seeds}{cost}.")
    scale = "The scale is logarithmic beyond 100%."
    first = f"Mean scores {comparison.budget()}."
    return " ".join([first, *notes, reference.NORMALIZATION, scale, *comparison.footnotes()])
