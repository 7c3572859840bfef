"""A replay buffer on disk: a file for each iteration, which is written once, as its logs are."""

import os
from pathlib import Path

from es.core.arrays import Arrays
from es.core.errors import UsageError
from es.optimizers.base import State
from es.storage.archive import read_archive, write_archive
from es.storage.atomic import replacing

FORMAT_VERSION = 1
FOLDER = "replay"
OLDEST = "oldest_in_replay"  # in a learner's state: the first iteration that its buffer holds


def needed(state: State) -> range:
    """The iterations whose files a checkpoint with this state needs."""
    first, last = state.get(OLDEST), state.get("iteration")
    return range(first, last + 1) if isinstance(first, int) and isinstance(last, int) else range(0)


def name(iteration: int) -> str:
    return f"{FOLDER}/{iteration}.npz"


def write(folder: Path, iteration: int, arrays: Arrays) -> None:
    (folder / FOLDER).mkdir(exist_ok=True)
    with replacing(folder / name(iteration)) as file:
        write_archive(file, "replay buffer", FORMAT_VERSION, {}, arrays)


def read(folder: Path, iteration: int) -> Arrays:
    try:
        return read_archive(folder / name(iteration), "replay buffer", FORMAT_VERSION)[1]
    except UsageError as error:
        raise UsageError(
            f"{error} A resume needs the whole replay buffer; without it, start a new run from the"
            " last snapshot with --init-from."
        ) from None


def remove_before(folder: Path, first: int) -> None:
    """Also any file that a killed job left half written."""
    for path in (folder / FOLDER).glob("*"):
        is_old = path.suffix == ".npz" and path.stem.isdecimal() and int(path.stem) < first
        if is_old or path.suffix == ".partial":
            os.unlink(path)
