"""`--vary KEY=A,B`: one key, and the values that it takes."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from es.config.reading import read_assignment
from es.core.errors import UsageError, quoted
from es.sweep.game_sets import GAME_SETS

FILE = "config"  # the key whose values are configuration files
ABSENT = object()


class Choice(NamedTuple):
    key: str  # dotted
    text: str  # as typed
    value: Any

    def __str__(self) -> str:
        return f"{self.key}={self.text}"


def read_axes(assignments: Sequence[str], flags: Mapping[str, Any]) -> list[list[Choice]]:
    """Each key's choices. The keys have one order, however the command has them."""
    axes = [_read_axis(assignment) for assignment in assignments]
    for key, count in Counter(axis[0].key for axis in axes).items():
        if count > 1:
            raise UsageError(f"{key} is varied twice. List its values once: --vary {key}=A,B.")
        if not ((given := look_up(flags, key)) is ABSENT or isinstance(given, Mapping)):
            raise UsageError(f"{key} is both varied and given by a flag. Keep one.")
        if key == "time_limit":
            raise UsageError("time_limit belongs to a launch, not a run. Vary frames instead.")
    return sorted(axes, key=lambda axis: _place(axis[0].key))


def look_up(values: Any, key: str) -> Any:
    """The value of a dotted key, or ABSENT."""
    for part in key.split("."):
        values = values.get(part, ABSENT) if isinstance(values, Mapping) else ABSENT
    return values


def split_values(text: str) -> Iterator[str]:
    """At the commas outside brackets and quotes. An apostrophe within a word is a letter."""
    start, depth, quote, escaped = 0, 0, "", False
    for index, letter in enumerate(text):
        if quote:
            quote = "" if letter == quote and not escaped else quote
            escaped = letter == "\\" and not escaped
        elif letter in "\"'" and (depth or not text[start:index].strip()):
            quote = letter
        elif letter in "[{":
            depth += 1
        elif letter in "]}":
            depth = max(depth - 1, 0)
        elif letter == "," and not depth:
            yield text[start:index].strip()
            start = index + 1
    if quote or depth:
        raise UsageError(
            f"--vary: {quoted(text[start:])} opens a {'quote' if quote else 'bracket'} and does not"
            " close it. Close it, and put the whole argument in quotes for the shell."
        )
    yield text[start:].strip()


def _read_axis(assignment: str) -> list[Choice]:
    key, equals, listed = assignment.partition("=")
    key = key.strip()
    if not (equals and all(key.split(".")) and all(texts := list(split_values(listed)))):
        raise UsageError(
            "--vary takes a key and values between commas, such as seed=1,2,3, not"
            f" {quoted(assignment)}."
        )
    if key == "game":
        texts = [game for text in texts for game in GAME_SETS.get(text.lower(), [text])]
    return [Choice(key, text, _read_value(key, text)) for text in texts]


def _read_value(key: str, text: str) -> Any:
    value = read_assignment(f"value={text}")["value"]
    if key == FILE and not isinstance(value, str):  # a file may be named 1
        value = text
    if key in (FILE, "init_from") and isinstance(value, str):
        return os.path.expanduser(value)  # a shell leaves a ~ after a comma alone
    return value


def _place(key: str) -> tuple[int, str]:
    return {FILE: 0, "game": 1, "objective": 1, "optimizer": 2, "seed": 4}.get(key, 3), key
