"""A report's figure: for each game, learning curves, logged metrics and where the time went."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from es.core.errors import UsageError, quoted, suggestion
from es.core.schema import choose
from es.optimizers import follows_gradients
from es.report import captions, curves, drawing, protocols, reference
from es.report.drawing import Look
from es.report.formats import printable
from es.report.rows import Rows, load
from es.report.scores import METRIC, TIMERS

_USUAL_PANELS = ("frames", "time", "sigma", "timers")
_OWN_PANELS = ("frames", "time", "core-hours", "timers")  # any other is a logged metric
_X_KEYS = {"time": "seconds", "core-hours": "core_hours"}  # the other panels have frames
_TIME_UNITS = {"hours": 3600, "minutes": 60, "seconds": 1}
# Up to so many games, so many columns: panels stay as large as they can, and 57 fit on a page.
_COLUMNS = {1: 1, 2: 2, 3: 3, 4: 4, 6: 3, 8: 4, 9: 3, 20: 4, 40: 5, math.inf: 6}
_MOST_STACKED_GAMES = 3
_GRID_POINTS = 250  # of a line; more would only make a large PDF
_TIMER_COLOURS = ("#44546a", "#8496b0", "#c3d0e3", "#b5835a", "#7fa37f", "#e6d5b8", "#e8e8e8")
_DOT: Any = {"ls": "", "marker": "o", "ms": 3, "mec": "white", "mew": 0.3, "clip_on": False}


class Options(NamedTuple):
    """The flags of these names. A grid has one panel a game, and no run's own points."""

    panels: Sequence[str] = ()
    score: str | None = None
    smooth: int | None = None
    log: bool = False
    is_grid: bool = False
    human_normalized: bool = False
    published: Sequence[reference.Published] = ()

    def shows(self, metric: str) -> bool:
        return _plain(metric) in map(_plain, self.panels or _USUAL_PANELS)


def plot_curves(
    *paths: str | os.PathLike[str],
    panels: str | Sequence[str] = "frames",
    score: str | None = None,
    smooth: int | None = None,
    log: bool = False,
    at: int | str | None = None,
    labels: Mapping[str, str] | None = None,
    label_by: str | Sequence[str] = (),
) -> Figure:
    """The learning curves that `es report` draws. What was assumed or left out comes as a warning.

    Args:
        paths, at, labels, label_by: As for `read_results`.
        panels: "frames", "time", "core-hours", "timers" or any logged metric; or a list of them.
        score: "eval", "train" or "snapshots". None takes the first that every run has.
        smooth: How many points a line is the mean of. None takes a twentieth of a run's.
        log: Whether the scores' axis is logarithmic.
    """
    if smooth is not None and smooth < 1:
        raise UsageError(f"smooth is {smooth}. Give 1, for none, or more.")
    score = score and choose(score, ("eval", "train", "snapshots"), "score")
    options = Options([panels] if isinstance(panels, str) else panels, score, smooth, log)
    rows = load(
        [Path(path) for path in paths],
        at,
        patterns=labels or {},
        label_by=label_by,
        wants_metric=options.shows,
    )
    with matplotlib.rc_context(drawing.STYLE):
        figure = CurveFigure(rows, options).draw()
        figure.draw_without_rendering()  # which makes the ticks, while the style holds
    rows.warn()
    return figure


def _plain(name: str) -> str:
    return name.strip().lower().replace("_", "-")


class CurveFigure:
    """It shows all that was asked for and has data. What it lacks is noted in the rows."""

    def __init__(self, rows: Rows, options: Options) -> None:
        self._rows, self._options, self._looks = rows, options, drawing.looks(rows)
        runs = rows.runs.dropna(subset="human") if options.human_normalized else rows.runs
        runs = rows.leave_out(runs, runs.is_short, "short of the budget, so not drawn")
        late = "not known to have begun within the budget, so not drawn"
        self._runs = rows.leave_out(runs, runs.misses_budget, late)
        self._score = options.score or ("eval" if self._have("eval").all() else "train")
        lack = f"no {self._score} scores"
        self._runs = rows.leave_out(self._runs, ~self._have(self._score), f"{lack}, so not drawn")
        if self._runs.empty:
            raise UsageError(f"The runs have {lack}. Choose another --score.")
        usual = ["frames"] if options.is_grid else _USUAL_PANELS
        panels = dict.fromkeys(map(self._panel_named, options.panels)) or usual
        self._panels = [panel for panel in panels if self._has_data(panel)]
        self._window = options.smooth or (1 if self._score == "snapshots" else None)
        longest = rows.points.seconds.max()
        self._time_unit = next((u for u, n in _TIME_UNITS.items() if longest >= 2 * n), "seconds")
        self._has_dots = self._score == "eval" and not options.is_grid
        self._published = reference.published_scores(
            self._runs, options.published, options.human_normalized
        )

    def draw(self) -> Figure:
        games = list(self._runs.game.unique())
        if len(self._panels) == 1:
            slots, columns = 1, next(n for most, n in _COLUMNS.items() if len(games) <= most)
            lines = math.ceil(len(games) / columns)
        else:  # each game begins a line
            slots, columns = len(self._panels) + len(self._panels) % 2, 2
            lines = len(games) * slots // 2
            if len(games) > _MOST_STACKED_GAMES:
                self._rows.notes.append("For one panel a game, add --grid.")
        self._is_small, shares_labels = columns > 4, slots == 1 and len(games) > 1
        width = drawing.COLUMN_WIDTH if columns == 1 else drawing.PAGE_WIDTH
        height = lines * (0.68 * width / columns + 0.1)
        height = 0.1 + min(height, max(7.9, 0.75 * lines)) if shares_labels else 0.15 + height
        shared_label = self._labels(self._panels[0])[0] if shares_labels else ""
        figure = drawing.page(width, height, self._legend(), self._caption(), shared_label)
        grid = figure.add_gridspec(lines, columns)
        for place, panel in enumerate(self._panels):
            panels = {g: figure.add_subplot(grid[n * slots + place]) for n, g in enumerate(games)}
            if panel == "timers":
                for game, runs in self._runs.dropna(subset="emulator_seconds").groupby("game"):
                    _draw_timers(panels[game], runs)
            else:
                self._draw_curves(panels, panel)
            x_label, y_label = self._labels(panel)
            for game, axes in panels.items():
                axes.set_visible(axes.has_data())
                weight = "bold" if slots > 1 else "normal"
                axes.set_title(
                    game, size=7 if self._is_small else 8, weight=weight, wrap=columns == 1
                )
                if not shares_labels:
                    axes.set(xlabel=x_label, ylabel=y_label.replace(", ", ",\n"))
        if shares_labels:
            figure.supylabel(y_label if lines > 2 else y_label.replace(", ", ",\n"), ma="center")
        return figure

    def _panel_named(self, text: str) -> str:
        known = [*self._rows.logged, *_OWN_PANELS]
        if panel := {_plain(name): name for name in known}.get(_plain(text)):
            return panel
        raise UsageError(
            f"The runs have no data for the panel {quoted(text)}.{suggestion(text, known)} Choose"
            f" from {', '.join(dict.fromkeys([*_OWN_PANELS, *known]))}."
        )

    def _have(self, curve: str, x: str = "frames") -> pd.Series:
        points = curves.select(self._rows, self._runs, curve, x)
        return self._runs.index.to_series().isin(points.run.unique())

    def _has_data(self, panel: str) -> bool:
        have = self._runs.emulator_seconds.notna()
        if panel != "timers":
            have = self._have(*self._curve_of(panel))
        if self._options.panels:
            if not have.any():
                raise UsageError(f"The runs have no data for {panel!r}. Take it from --panels.")
            self._rows.leave_out(self._runs, ~have, f"no data for the panel {panel!r}")
        return bool(have.any())

    def _curve_of(self, panel: str) -> tuple[str, str]:
        return self._score if panel in _OWN_PANELS else METRIC + panel, _X_KEYS.get(panel, "frames")

    def _draw_curves(self, panels: dict[str, Axes], panel: str) -> None:
        """One kind of panel, for each game."""
        options, (curve, x) = self._options, self._curve_of(panel)
        points, dots = (curves.select(self._rows, self._runs, c, x) for c in (curve, "snapshots"))
        dots = dots if self._has_dots and panel in _OWN_PANELS else dots[:0]
        if options.human_normalized:
            points["value"] = reference.normalized(points.value, points)
        ends = pd.concat([points, dots]).groupby("game").x.max()
        if self._rows.at and x == "frames" and options.is_grid:
            ends[:] = self._rows.at
        if ends.max() <= 1.5 * ends.min():
            ends[:] = ends.max()
        unit = _TIME_UNITS[self._time_unit] if x == "seconds" else 1
        width = 0.9 if self._is_small else 1.3
        for (game, method), own in points.assign(x=points.x / unit).groupby(["game", "method"]):
            window = 1 if panel == "sigma" else self._window
            self._draw_runs(panels[game], own, window, self._looks[method], width)
        for (game, method), own in dots.groupby(["game", "method"]):
            panels[game].plot(own.x / unit, own.value, color=self._looks[method]["color"], **_DOT)
        for game in points.game.unique():
            axes = panels[game]
            axes.set_xlim(0, ends[game] / unit or 1)
            for method, scores in self._published.items():
                if game in scores:
                    look = self._looks[method.label]
                    axes.plot(axes.get_xlim(), [scores[game]] * 2, lw=0.7 * width, **look)
            self._scale(axes, curve)

    def _draw_runs(
        self, axes: Axes, points: pd.DataFrame, window: int | None, look: Look, width: float
    ) -> None:
        """Their mean, and a band from the lowest to the highest."""
        runs = [curves.smoothed(run, window) for _, run in points.groupby("run")]
        x, low, mean, high = curves.band(runs, _GRID_POINTS if self._options.is_grid else None)
        axes.plot(x, mean, lw=width, marker="_" if len(x) == 1 else "", mew=width, **look)
        if len(runs) > 1:
            axes.fill_between(x, low, high, color=look["color"], alpha=0.18, lw=0)
        elif not self._options.is_grid:  # a single run's own points show faintly behind
            axes.plot(points.x, points.value, lw=0.4, alpha=0.2, color=look["color"], zorder=1.5)
        end = x[-1] if len(x) else 0
        for run in runs:
            if run.x[-1] > 1.05 * end:  # a longer run goes on alone
                rest = np.union1d(x[-1:], run.x[run.x > end])
                axes.plot(rest, np.interp(rest, *run), lw=0.44 * width, alpha=0.7, **look)

    def _scale(self, axes: Axes, curve: str) -> None:
        ticks = 2 if self._is_small else 5
        axes.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 2.5, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(ticks + 1, steps=[1, 2, 5, 10], min_n_ticks=2))
        if (
            curve == f"{METRIC}sigma"
        ):  # from zero, or a drift in the sixth digit would fill the panel
            axes.set_ylim(0, 1.1 * axes.dataLim.ymax or 1)
        elif self._options.log and curve == self._score:
            threshold = 0.01 if self._options.human_normalized else 10
            axes.set_yscale("symlog", linthresh=threshold, linscale=0.5)
            axes.autoscale(axis="y")  # its margins were those of a linear axis
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(drawing.tick)
        axes.tick_params(labelsize=6 if self._is_small else 7)
        axes.grid(visible=True)

    def _labels(self, panel: str) -> tuple[str, str]:
        """Of its x axis and its y axis."""
        samples = any(follows_gradients(config.get("optimizer")) for config in self._runs.config)
        players = (
            "training episodes" if samples or self._runs.is_monitor.any() else "the population"
        )
        titles = {"eval": "Evaluation score", "snapshots": "Snapshot score"}
        score = titles.get(self._score, f"Mean score of {players}")
        if self._options.human_normalized:
            score += ", human-normalised"
        inherited, without = self._runs.inherited_frames, ", without pre-training"
        frames = "Training frames" + (without if inherited.hasnans else "")
        own = without if inherited.ne(0).any() else ""
        return {
            "frames": (frames, score),
            "time": (f"Training time ({self._time_unit}){own}", score),
            "core-hours": (f"Core-hours{own}", score),
            "timers": ("Share of a rank's time", ""),
        }.get(panel, (frames, printable(panel).replace("_", " ").capitalize()))

    def _name(self, runs: pd.DataFrame) -> str:
        """Of a method, as in the table."""
        is_alone = len(runs) == 1 and not self._options.is_grid
        return str(runs["group" if is_alone else "method"].iloc[0])

    def _legend(self) -> list[tuple[str, Look]]:
        entries = [(self._name(runs), self._looks[m]) for m, runs in self._runs.groupby("method")]
        return entries + [(each.label, self._looks[each.label]) for each in self._published]

    def _caption(self) -> str:
        sizes, sentences = self._runs.groupby(["game", "method"]).size(), []
        if sizes.max() > 1:
            counts = " to ".join(map(str, dict.fromkeys((sizes.min(), sizes.max()))))
            sentences.append(f"Lines are the mean of {counts} runs, and bands their range.")
        if self._window is None:
            sentences.append(f"Smoothed over the last {1 / curves.SMOOTHING:.0%} of a run.")
        elif self._window > 1:
            sentences.append(f"Each point is the mean of the last {self._window}.")
        if self._has_dots and self._have("snapshots").any():
            sentences.append("Dots are snapshots.")
        column = "train_protocol" if self._score == "train" else "curve_protocol"
        methods = [(self._name(runs), runs) for _, runs in self._runs.groupby("method")]
        described = [(name, protocols.summary(runs, column)) for name, runs in methods]
        described += [(each.label, each.protocol) for each in self._published]
        conditions = captions.conditions(methods, bool(self._published))
        return " ".join(sentences + protocols.footnotes(described) + conditions)


def _draw_timers(axes: Axes, runs: pd.DataFrame) -> None:
    groups = runs.groupby("method")
    seconds = groups[[f"{timer}_seconds" for timer in TIMERS]].sum()
    seconds["other"] = (groups.iteration_seconds.sum() - seconds.sum(axis=1)).clip(lower=0)
    shares = seconds.div(seconds.sum(axis=1).clip(lower=1e-9), axis=0)
    places, lefts = np.arange(len(groups)), shares.cumsum(axis=1) - shares
    for timer, colour in zip(shares, _TIMER_COLOURS, strict=True):
        label = timer.removesuffix("_seconds").replace("_", " ")
        axes.barh(places, shares[timer], 0.45, lefts[timer], color=colour, label=label)
    size = min(7, 35 / len(groups))
    for place, name in enumerate(groups.group.first()):  # above its bar, where a long one has room
        axes.text(0, place - 0.25, name[:60], va="bottom", size=size, in_layout=False)
    top = -0.7 - 0.35 * (len(groups) + 1)  # leaves room for the legend
    axes.set(xlim=(0, 1), ylim=(len(groups) - 0.4, top), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.xaxis.set(major_locator=MaxNLocator(5), major_formatter=PercentFormatter(1))
    axes.legend(loc="upper center", ncols=4, fontsize=6, handlelength=1, columnspacing=0.8)
