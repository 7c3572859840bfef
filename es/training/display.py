"""What rank 0 shows while it trains: a live line in a terminal, plain lines in a batch log."""

import contextlib
import math
import os
import sys
import time
from typing import TextIO

import psutil

from es.core.errors import Remarks
from es.core.records import Iteration
from es.core.units import brief_score, format_count, format_duration

MODES = ("auto", "live", "plain", "none")
# Not Open MPI 5's prterun, which holds output back until a newline: a live line would never show.
_LAUNCHERS = ("mpirun", "mpiexec", "orterun")
_QUIET_SECONDS = 60  # after which a batch log gets a progress line


class Display:
    """All that a run reports comes here. To follow a run, extend the methods for its events."""

    def __init__(self, mode: str) -> None:
        self._quiet = mode == "none"
        self._is_live = False  # whether a live line has been drawn
        self._drawn = 0  # the length of the live line that is showing
        self._last_plain = self._last_drawn = time.monotonic()
        self._summary = ""  # of the last iteration
        self._remarked: set[str] = set()
        columns = terminal_columns() if mode in ("auto", "live") else None
        self._columns = columns or (80 if mode == "live" else None)

    def say(self, text: str) -> None:
        if not self._quiet:
            self._print(text, sys.stdout)

    def warn(self, text: str) -> None:
        # Two streams may overtake each other on their way through mpirun, and break a live line.
        self._print(f"Warning: {text}", sys.stdout if self._is_live else sys.stderr)

    def remark(self, remarks: Remarks) -> None:
        """Show those that are new."""
        for texts, show in ((remarks.notes, self.say), (remarks.warnings, self.warn)):
            for text in texts:
                if text not in self._remarked:
                    self._remarked.add(text)
                    show(text)

    def iteration(self, result: Iteration, frames_a_second: float) -> None:
        evaluation = "" if result.eval_mean is None else f"eval {brief_score(result.eval_mean)}  "
        mean = result.figures.get("recent_mean", result.train_mean)  # PPO ends few games at a time
        training = "" if math.isnan(mean) else f"train {brief_score(mean)}  "
        self._summary = (
            f"{evaluation}{training}"
            f"{format_count(result.frames)} frames  {format_count(frames_a_second)}/s"
        )
        if not self._columns:
            self.say(f"iteration {result.iteration}  {self._summary}")

    def activity(self, text: str, seconds_left: float | None) -> None:
        """What is going on now. Call it often."""
        now = time.monotonic()
        # Estimates cover training alone, and the final evaluation may take minutes more.
        left = f"{format_duration(seconds_left)} left" if seconds_left and seconds_left > 0 else ""
        if self._columns and now - self._last_drawn >= 0.2:
            self._last_drawn = now
            spinner = "|/-\\"[int(now * 4) % 4]
            self._draw("  ".join(filter(None, [f"{spinner} {text}", self._summary, left])))
        elif not self._columns and now - self._last_plain >= _QUIET_SECONDS:
            self.say("  ".join(filter(None, [text, left])))

    def close(self) -> None:
        """Erase the live line."""
        if self._drawn:
            self._draw("")

    def _draw(self, text: str) -> None:
        """Replace the live line. A line that wrapped could not be erased, so it is cut."""
        line = text[: (self._columns or 80) - 1]
        _write(f"\r{line:{self._drawn}}\r", sys.stdout)
        self._is_live, self._drawn = True, len(line)

    def _print(self, text: str, file: TextIO) -> None:
        self._last_plain = time.monotonic()
        self.close()
        _write(f"{text}\n", file)


def _write(text: str, file: TextIO) -> None:
    # An output that is closed, full or lacks a letter is no reason to stop training.
    with contextlib.suppress(OSError, ValueError):
        print(text, end="", file=file, flush=True)


def terminal_columns() -> int | None:
    """The width of the terminal that shows this process's output, or None if none does.

    A rank's own output says nothing: MPICH gives it a pipe and Open MPI a terminal, wherever the
    launcher's goes. So look at the launcher's.
    """
    if os.environ.get("TERM") == "dumb":
        return None
    with contextlib.suppress(OSError, psutil.Error):
        for ancestor in psutil.Process().parents():
            if ancestor.name().startswith(_LAUNCHERS):
                flags = os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK
                with open(os.open(f"/proc/{ancestor.pid}/fd/1", flags), "wb") as output:
                    return os.get_terminal_size(output.fileno()).columns or 80
        if sys.stdout and "OMPI_COMM_WORLD_RANK" not in os.environ:
            return os.get_terminal_size(sys.stdout.fileno()).columns or 80
    return None
