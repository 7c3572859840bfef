"""Which snapshot a path and a choice name."""

import os
from pathlib import Path

from es.runs.snapshots import Snapshot, numbered_snapshots, read_snapshot


def open_snapshot(
    path: str | os.PathLike[str],
    choice: str = "latest",
    *,
    game: str | None = None,
    nonlinearity: str | None = None,
) -> tuple[Path, Snapshot]:
    file = Path(path)
    if file.is_dir():
        file = list(numbered_snapshots(file).values())[-1]
    return file, read_snapshot(file)
