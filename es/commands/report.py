"""Tabulate the scores of runs, and draw their learning curves.

Runs that differ only by seed are grouped. A run may still be in progress. For a paper:
es report logs/sweep --at 5M --human-normalized -o table.tex -o curves.pdf
"""

import argparse
import os
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from es.core.errors import UsageError, abridged
from es.core.units import format_count
from es.storage.outputs import check_output, open_output

if TYPE_CHECKING:
    from es.report.comparison import Comparison
    from es.report.plots import Options
    from es.report.reference import Published
    from es.report.rows import Rows

_FIGURES = (".png", ".svg", ".pdf")
_TABLES = {".csv": "csv", ".md": "markdown", ".tex": "latex"}
_AXES = ("frames", "time", "core-hours")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "runs",
        nargs="+",
        type=Path,
        metavar="RUN",
        help="a run, a folder of runs, a stat.txt or a monitor.csv",
    )
    add(
        "-o",
        "--output",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="write the figure (.png, .svg, .pdf) or the table (.csv, .md, .tex); may be repeated",
    )
    add("--force", action="store_true", help="replace output files that exist")
    add(
        "--format",
        choices=("text", *_TABLES.values()),
        default="text",
        help="of the printed table (default: text)",
    )
    add("-g", "--game", help="the game of files that do not record theirs")
    add(
        "--frames-per-step",
        type=int,
        metavar="N",
        help="of the steps in a monitor.csv (default: what its env_id implies)",
    )
    add = parser.add_argument_group("comparing methods").add_argument
    add("--at", metavar="FRAMES", help="take scores and end curves at this budget, such as 5M")
    add("--sticky", action="store_true", help="take the evaluations with sticky actions 0.25")
    add(
        "--grid",
        action="store_true",
        help="give each game one row of the table and one panel of the figure",
    )
    add(
        "--human-normalized",
        "--human-normalised",
        action="store_true",
        help="a grid where random play is 0 and a human 1, with the mean, median and IQM",
    )
    add(
        "--published",
        action="store_true",
        help="a grid with the published scores of OpenAI ES, a GA, PPO and DQN; with --sticky,"
        " DQN's with sticky actions",
    )
    add(
        "--against",
        type=lambda text: text.split(","),
        default=[],
        metavar="LIST",
        help="a grid with only these published scores: OpenAI,GA,PPO,DQN,DQN-sticky",
    )
    add(
        "--all-pairs",
        action="store_true",
        help="a grid that sets every method against every other (default: of over 10, against the"
        " best)",
    )
    add = parser.add_argument_group("further files").add_argument
    for flag, content in {
        "--intervals": "a figure of the mean, median, IQM and probability of improvement",
        "--by-game": "one figure of every game's score",
        "--profiles": "a figure of the performance profiles",
        "--runs-csv": "a row for each run, with a column for each key that varies",
        "--curves-csv": "a row for each point of each run's curves",
    }.items():
        add(flag, type=Path, metavar="FILE", help=content)
    add = parser.add_argument_group("grouping").add_argument
    add(
        "--label",
        action="append",
        default=[],
        metavar="TEXT",
        help="give once for each RUN, in order; runs with the same label form a group, and"
        " '' leaves a RUN's own names",
    )
    add(
        "--label-paths",
        nargs=2,
        action="append",
        default=[],
        metavar=("PATTERN", "TEXT"),
        help="label the runs whose paths have that pattern, such as 'ppo/seed*'; may be repeated",
    )
    add(
        "--label-by",
        type=lambda text: [key.strip() for key in text.split(",")],
        default=[],
        metavar="KEYS",
        help="label the other runs by their values of these keys, such as settings.sigma",
    )
    add("--no-group", action="store_true", help="show every run by itself")
    add = parser.add_argument_group("the figure").add_argument
    add(
        "--panels",
        type=_panels,
        default=[],
        metavar="LIST",
        help=f"some of {','.join(_AXES)},timers, or any metric of metrics.jsonl (default:"
        " frames,time,sigma,timers; in a grid, frames)",
    )
    add(
        "--score",
        choices=("eval", "train", "snapshots"),
        help="draw each iteration's evaluation (the default, if there is one), the population's"
        " mean, or the snapshots' scores",
    )
    add(
        "--smooth",
        type=int,
        metavar="N",
        help="average the last N points; 1 turns it off (default: a twentieth of a run's)",
    )
    add("--log", action="store_true", help="draw scores on a logarithmic axis")


def run(arguments: argparse.Namespace) -> int:
    from es.envs.registry import task_name
    from es.report import comparison_table, formats, run_table
    from es.report.comparison import Comparison
    from es.report.rows import load

    _check_outputs(arguments)
    _check_flags(arguments)
    game = task_name(arguments.game) if arguments.game else None
    options = _figure_options(arguments) if _curve_files(arguments) else None
    rows = load(
        arguments.runs,
        arguments.at,
        arguments.sticky,
        arguments.label,
        game,
        not arguments.no_group,
        arguments.frames_per_step,
        dict(arguments.label_paths),
        arguments.label_by,
        lambda metric: bool(options and options.shows(metric)),
    )
    if rows.at and rows.runs.is_short.all():
        raise UsageError(
            f"No run has reached {format_count(rows.at)} frames: the longest has"
            f" {format_count(rows.runs.frames.max())}. Lower --at, or train for longer."
        )
    if rows.at and rows.runs.misses_budget.all():
        causes = [f"{name} has {measured}" for name, measured in rows.runs.measured.items()]
        raise UsageError(
            f"The budget of {format_count(rows.at)} frames includes those of init_from's snapshot,"
            f" and fits no run: {abridged(causes)}. Change --at, or drop it."
        )
    comparison = None
    if _compares(arguments):
        comparison = Comparison(
            rows, arguments.human_normalized, _published(arguments), arguments.all_pairs
        )

    def table(form: str, name: str = "scores") -> str:
        if comparison and (_is_grid(arguments) or form == "latex"):
            return comparison_table.render(comparison, form, name)
        return run_table.render(rows, form)

    # All that can be refused comes before the first file is written.
    printed = table(arguments.format)
    texts: dict[Path, Iterable[str]] = {
        path: [table(form, path.stem)]
        for path in arguments.output
        if (form := _TABLES.get(path.suffix.lower()))
    }
    if arguments.runs_csv:
        texts[arguments.runs_csv] = formats.csv_lines(rows.run_records())
    if arguments.curves_csv:
        texts[arguments.curves_csv] = formats.csv_lines(rows.point_records())
    with warnings.catch_warnings(record=True) as caught:
        if _curve_files(arguments) or any(_pooled_figures(arguments)):
            _write_figures(rows, comparison, arguments)
    for path, lines in texts.items():
        with open_output(path) as file:
            file.writelines(line.encode() for line in lines)

    print(printed, end="", flush=True)
    notes = rows.notes + [
        "The figure's font lacks letters of a name. Give that run a --label."
        if "missing from" in str(warning.message)
        else str(warning.message)
        for warning in caught
    ]
    notes += [f"Wrote {path}" for path in _outputs(arguments)]
    if not _outputs(arguments) and arguments.format == "text":
        notes.append("For the learning curves, add: -o curves.png")
    for note in dict.fromkeys(notes):
        print(formats.printable(note), file=sys.stderr)
    return 0


def _figure_options(arguments: argparse.Namespace) -> "Options":
    from es.report.plots import Options

    flags: dict[str, Any] = vars(arguments) | {"is_grid": _is_grid(arguments)}
    flags["published"] = _published(arguments)
    return Options(*(flags[name] for name in Options._fields))


def _published(arguments: argparse.Namespace) -> "list[Published]":
    from es.report.reference import chosen

    is_asked_for = arguments.published or arguments.against
    return chosen(arguments.against, arguments.sticky) if is_asked_for else []


def _pooled_figures(arguments: argparse.Namespace) -> list[Path | None]:
    """Those that set games on one scale."""
    return [arguments.intervals, arguments.profiles, arguments.by_game]


def _write_figures(
    rows: "Rows", comparison: "Comparison | None", arguments: argparse.Namespace
) -> None:
    # A table needs no Matplotlib, which is slow to import.
    import matplotlib

    from es.report import aggregate_plots, drawing, game_plot, plots

    options = _figure_options(arguments)
    figures, looks = {}, drawing.looks(rows)
    with matplotlib.rc_context(drawing.STYLE):
        if paths := _curve_files(arguments):
            figures = dict.fromkeys(paths, plots.CurveFigure(rows, options).draw())
        if comparison and arguments.intervals:
            figures[arguments.intervals] = aggregate_plots.draw_intervals(comparison, looks)
        if comparison and arguments.profiles:
            figures[arguments.profiles] = aggregate_plots.draw_profiles(comparison, looks)
        if comparison and arguments.by_game:
            figures[arguments.by_game] = game_plot.draw_games(comparison, looks)
        for path, figure in figures.items():
            drawing.save(figure, path)


def _compares(arguments: argparse.Namespace) -> bool:
    """Whether a table has a column for each method."""
    forms = [arguments.format, *(_TABLES.get(path.suffix.lower()) for path in arguments.output)]
    return _is_grid(arguments) or "latex" in forms


def _is_grid(arguments: argparse.Namespace) -> bool:
    flags = "grid", "human_normalized", "published", "against", "all_pairs"
    return any(getattr(arguments, flag) for flag in flags)


def _curve_files(arguments: argparse.Namespace) -> list[Path]:
    return [path for path in arguments.output if path.suffix.lower() in _FIGURES]


def _outputs(arguments: argparse.Namespace) -> list[Path]:
    further = (*_pooled_figures(arguments), arguments.runs_csv, arguments.curves_csv)
    return [*dict.fromkeys(arguments.output), *filter(None, further)]


def _check_outputs(arguments: argparse.Namespace) -> None:
    for paths, suffixes in (
        (arguments.output, (*_FIGURES, *_TABLES)),
        (_pooled_figures(arguments), _FIGURES),
        ((arguments.runs_csv, arguments.curves_csv), (".csv",)),
    ):
        for path in filter(None, paths):
            check_output(path, suffixes, arguments.force)
    places = [os.path.realpath(path) for path in _outputs(arguments)]
    if twice := next((place for place in places if places.count(place) > 1), None):
        raise UsageError(f"{twice} is named for two outputs. Give each a file of its own.")


def _check_flags(arguments: argparse.Namespace) -> None:
    if arguments.label and len(arguments.label) != len(arguments.runs):
        raise UsageError(
            f"--label is given {len(arguments.label)} times for {len(arguments.runs)} paths. Give"
            " it once for each, in order."
        )
    if arguments.smooth is not None and arguments.smooth < 1:
        raise UsageError(f"--smooth is {arguments.smooth}. Give 1, for none, or more.")
    shapes = arguments.panels or arguments.score or arguments.smooth or arguments.log
    if shapes and not _curve_files(arguments):
        raise UsageError(
            "--panels, --score, --smooth and --log shape the figure. Add a file: -o curves.png"
        )
    if any(_pooled_figures(arguments)) and not arguments.human_normalized:
        raise UsageError(
            "--intervals, --profiles and --by-game pool games, whose scores differ in scale. Add"
            " --human-normalized."
        )
    if _is_grid(arguments) and arguments.panels not in ([], *([axis] for axis in _AXES)):
        raise UsageError(f"A grid has one panel a game. Give --panels one of {', '.join(_AXES)}.")
    if arguments.no_group and _compares(arguments):
        raise UsageError("A grid and a LaTeX table compare groups of runs. Drop --no-group.")


def _panels(text: str) -> list[str]:
    return [name.strip().lower().replace("_", "-") for name in text.split(",")]
