"""The agents that ship with es, which `pretrained:GAME` names in place of a path."""

import os
from pathlib import Path

from es.core.schema import choose

PREFIX = "pretrained:"
_FOLDER = Path(__file__).with_name("agents")


def games() -> list[str]:
    return sorted(file.stem for file in _FOLDER.glob("*.npz"))


def is_pretrained(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).startswith(PREFIX)


def snapshot_path(path: str | os.PathLike[str]) -> Path:
    """A shipped agent's file, or else the path itself."""
    if not is_pretrained(path):
        return Path(path)
    game = choose(os.fspath(path).removeprefix(PREFIX), games(), "pretrained agent")
    return _FOLDER / f"{game}.npz"
