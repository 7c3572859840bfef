"""Which snapshot a path and a choice name."""

import contextlib
import dataclasses
import os
import re
from pathlib import Path

from es.core import units
from es.core.errors import UsageError, suggestion
from es.core.schema import choose
from es.envs.registry import make_task, task_name
from es.policy.base import NONLINEARITIES
from es.storage.history import read_history
from es.storage.importers.published import is_pickle, read_published
from es.storage.pretrained import snapshot_path
from es.storage.snapshots import BEST, Snapshot, numbered_snapshots, read_snapshot


def open_snapshot(
    path: str | os.PathLike[str],
    choice: str = "latest",
    *,
    game: str | None = None,
    nonlinearity: str | None = None,
) -> tuple[Path, Snapshot]:
    """A snapshot file, or the one of a run folder that `choice` names, in either format.

    If `game` is not the recorded one, the snapshot comes back set to play it, with `trained_on`.
    """
    game = task_name(game) if game else None
    nonlinearity = choose(nonlinearity, NONLINEARITIES, "nonlinearity") if nonlinearity else None
    file = snapshot_path(path)
    try:
        if file.is_dir():
            file = _choose_file(file, choice, game)
        elif file.exists() and choice.strip().lower() != "latest":
            raise UsageError(f"{file} is one snapshot. To choose {choice!r}, give its run folder.")
        if is_pickle(file):
            snapshot = read_published(file, game, nonlinearity or "elu")
            snapshot = dataclasses.replace(snapshot, nonlinearity_is_assumed=not nonlinearity)
        else:
            snapshot = read_snapshot(file)
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    if nonlinearity not in (None, trained_with := snapshot.network.nonlinearity):
        raise UsageError(
            f"{file} was trained with {trained_with}, and its parameters mean nothing with"
            f" {nonlinearity}. Use {trained_with}."
        )
    if game and game != snapshot.task.name:
        snapshot = _for_other_game(file, snapshot, game)
    return file, snapshot


def _for_other_game(file: Path, snapshot: Snapshot, game: str) -> Snapshot:
    """A task of the same kind keeps the protocol."""
    own, task, network = snapshot.task, make_task(game), snapshot.network
    if type(task) is type(own):
        task = make_task(game, own.protocol)
    task = task.resolved()
    observations, actions = task.open().spaces
    if not network.fits(observations, actions):
        raise UsageError(
            f"{file} was trained on {own.name}, which has {network.actions.size} actions and"
            f" observations of {network.observations.describe()}, but {game} has {actions.size} and"
            f" {observations.describe()}. Use {own.name}, or a game with the same spaces."
        )
    return dataclasses.replace(snapshot, task=task, trained_on=own.name)


def _choose_file(folder: Path, choice: str, game: str | None) -> Path:
    kind, amount = parse_choice(choice)
    if kind == "best" and (folder / BEST).exists():
        return folder / BEST
    files = numbered_snapshots(folder) or numbered_snapshots(folder, suffix="")
    if not files:
        raise UsageError(
            f"{folder} holds no parameters_<iteration> file. Give the folder of one run that has"
            " finished an iteration, or a snapshot file."
        )
    if kind == "best":
        raise UsageError(
            f"{folder} has no {BEST}: es writes it once it has evaluated a snapshot, and the"
            " published program never does. Choose latest or an iteration."
        )
    if kind == "latest":
        return files[max(files)]
    if kind == "iteration":
        if amount not in files:
            nearest = sorted(sorted(files, key=lambda iteration: abs(iteration - amount))[:3])
            raise UsageError(
                f"{folder} has no snapshot of iteration {amount}. Choose one that it has (nearest:"
                f" {', '.join(map(str, nearest))}), or add a unit, as in '{amount} frames'."
            )
        return files[int(amount)]
    iteration = _iteration_reaching(folder, kind, amount, game)
    if iteration < min(files):
        raise UsageError(
            f"{folder} reached {choice!r} in iteration {iteration}, but its first snapshot is of"
            f" iteration {min(files)}. Choose a later one."
        )
    return files[max(saved for saved in files if saved <= iteration)]


def _iteration_reaching(folder: Path, measure: str, amount: float, game: str | None) -> int:
    """The iteration in which the mark was passed, since a budget of that size ends there too."""
    history = read_history(folder, game)
    if history.restarted:
        raise UsageError(
            f"{folder} holds several launches, whose snapshots overwrote one another, so frames and"
            " time do not name one. Choose an iteration."
        )
    totals = history.curves[measure]
    if totals[-1] < amount:
        raise UsageError(
            f"{folder} has trained for only {units.format_count(history.curves['frames'][-1])}"
            f" frames, in {units.format_duration(history.curves['seconds'][-1])}. Choose less, or"
            " latest."
        )
    return int(history.curves["iteration"][(totals >= amount).argmax()])


def parse_choice(choice: str) -> tuple[str, float]:
    """One of latest, best, iteration, frames and seconds, with its amount."""
    text = re.sub(r"^(after|at) +", "", choice.strip(), flags=re.I)
    if text.lower() in ("latest", "best"):
        return text.lower(), 0
    if match := re.fullmatch(r"([0-9.]+) *m", text):
        raise UsageError(
            f"The snapshot {choice!r} could mean minutes or millions of frames. Write"
            f" {match[1]}min or {match[1]}M."
        )
    with contextlib.suppress(ValueError):
        if match := re.fullmatch(r"(?:iteration *)?([0-9,_]+)", text, flags=re.I):
            return "iteration", units.parse_count(match[1])
        return "frames", units.parse_count(re.sub(r"frames?$", "", text, flags=re.I))
    with contextlib.suppress(ValueError):
        if not re.fullmatch(r"[0-9.]+", text):  # "1.5" has no unit to make it a time
            return "seconds", units.parse_duration(text)
    raise UsageError(
        f"Unknown snapshot {choice!r}.{suggestion(text, ['latest', 'best'])} Give latest, best, an"
        " iteration (21), a frame count (10M, '1B frames') or a training time (30min, '1 hour')."
    )
