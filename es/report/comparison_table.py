"""The table with a row for each game and a column for each method, then statistics over games."""

import math

import pandas as pd

from es.core.text import counted
from es.core.units import format_score
from es.report import captions, formats, latex, reference
from es.report.comparison import Comparison
from es.report.scores import TOLERANCE

_FAR = "\N{DAGGER}"
_SPREAD = "\N{PLUS-MINUS SIGN}"
_CSV_COLUMNS = [
    *("statistic", "game", "method", "rival", "value", "std", "low", "high", "human_normalized"),
    *("games", "runs", "min_frames", "max_frames", "protocol", "inherited_frames", "training"),
]


def render(comparison: Comparison, form: str, name: str) -> str:
    if form == "csv":
        return "".join(formats.csv_lines(formats.records(_for_programs(comparison))))
    table = _for_people(comparison)
    if form == "latex":
        return latex.as_latex(table, name)
    return formats.as_text(table, form == "markdown")


def _for_programs(comparison: Comparison) -> pd.DataFrame:
    cells = comparison.cells.astype({"method": str}).assign(statistic="score", games=1)
    totals = {"games": "sum", "runs": "sum", "min_frames": "min", "max_frames": "max"}
    over_games = cells[cells.game.isin(comparison.games)].groupby("method").agg(totals)
    table = pd.concat([cells, comparison.estimates.join(over_games, on="method")])
    if len(comparison.against_published):
        table = pd.concat([table, comparison.against_published])
    methods = dict(list(comparison.runs.groupby("method")))
    inherited = {name: runs.inherited_frames.max(skipna=False) for name, runs in methods.items()}
    return table.assign(
        inherited_frames=table.method.map(inherited),
        training=table.method.map(
            {name: captions.training(runs) for name, runs in methods.items()}
        ),
        statistic=table.statistic.str.lower(),
        human_normalized=comparison.normalized,
        protocol=table.method.map(comparison.protocols),
    )[_CSV_COLUMNS]


def _for_people(comparison: Comparison) -> formats.Table:
    methods, cells, estimates = list(comparison.protocols), comparison.cells, comparison.estimates
    usual_runs = cells.runs[cells.runs > 0].mode().max()
    counts_points = comparison.runs.groupby("game").counts_points.all()

    def number(value: float, game: str) -> str:
        if comparison.normalized:
            return format_score(value, 3)
        return formats.raw_score(value, counts_points[game])

    games: dict[str, dict[str, str]] = {}
    for cell in cells.itertuples():
        text = (_FAR if cell.is_far else "") + number(cell.value, cell.game)
        if cell.runs > 1:
            text += f" {_SPREAD} {number(cell.std, cell.game)}"
        if cell.runs not in (0, usual_runs):  # published scores are of no run
            text += f" ({cell.runs})"
        games.setdefault(cell.game or "Unknown game", {})[cell.method] = text
    over_games = [
        line
        for name, each in estimates[estimates.rival == ""].groupby("statistic", sort=False)
        for line in _estimate_lines(name, each, 3)
    ]
    by_rival = dict(list(estimates.groupby("rival")))
    chances = [
        line
        for rival in comparison.rivals
        if rival in by_rival
        for line in _estimate_lines(f"P(beats {rival})", by_rival[rival], 2)
    ]
    sections = [
        [[name, *(texts.get(method, "") for method in methods)] for name, texts in section]
        for section in (list(games.items()), over_games, chances, _published_lines(comparison))
        if section
    ]
    notes = _scores_notes(comparison, usual_runs)
    if over_games:
        notes.append("IQM is the mean of the middle half of all runs.")
    if chances:
        notes.append(
            "P is the chance that a run beats one of the other method's, in a random game."
        )
    notes += comparison.statistics_notes()
    return formats.Table(["Game", *methods], ["left", *["right"] * len(methods)], sections, notes)


def _published_lines(comparison: Comparison) -> list[tuple[str, dict[str, str]]]:
    lines: dict[str, dict[str, str]] = {}
    for statistic, method, rival, value, games in comparison.against_published.to_numpy():
        name = rival.removesuffix(", published")
        if statistic == "wins":
            lines.setdefault(f"Equals or beats {name}", {})[method] = f"{value:.0f} of {games}"
        else:
            lines.setdefault(f"Median of {name}'s {games}", {})[method] = format_score(value, 3)
    return list(lines.items())


def _estimate_lines(name: str, rows: pd.DataFrame, digits: int) -> list[tuple[str, dict[str, str]]]:
    """Each with its cells by method. An interval goes under its value, to keep columns narrow."""
    values, intervals = {}, {}
    for method, value, low, high in zip(rows.method, rows.value, rows.low, rows.high, strict=True):
        values[method] = format_score(value, digits)
        if not math.isnan(low):
            intervals[method] = f"[{format_score(low, digits)}, {format_score(high, digits)}]"
    return [line for line in ((name, values), ("  95% interval", intervals)) if line[1]]


def _scores_notes(comparison: Comparison, usual_runs: int) -> list[str]:
    kind = "Human-normalised scores" if comparison.normalized else "Scores"
    cells = counted(usual_runs, "run")
    if comparison.cells.runs.max() > 1:
        cells = f"the mean {_SPREAD} standard deviation of {cells}"
    if not comparison.cells.runs.isin([0, usual_runs]).all():
        cells += ", or of as many as in parentheses"
    notes = [f"{kind} {comparison.budget()}: {cells}."]
    if comparison.cells.is_far.any():
        notes.append(f"{_FAR} marks a run's score from over {TOLERANCE:.0%} off the budget.")
    if comparison.normalized:
        notes.append(reference.NORMALIZATION)
    return notes + comparison.footnotes()
