"""What iterations and evaluations produce."""

import dataclasses
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

_STORED_AS = {"evaluated": "reviewed", "finalized": "concluded"}  # in a checkpoint


class Episode(NamedTuple):
    """A row of episodes.csv."""

    candidate: int | None  # its number within the iteration; None for the solution's evaluation
    offset: int | None
    noops: int
    score: float
    steps: int
    cut_off: bool
    wrapped: bool


@dataclass(frozen=True)
class Iteration:
    """One iteration's results, counters and timers.

    Attributes:
        iteration: Its number, from 1.
        steps, frames: Totals over the run's training episodes.
        seconds: The run's time so far, summed over launches.
        eval_mean, eval_max: The solution's scores before this update; None if it played none.
        train_mean, train_max: The scores of the training episodes; NaN if none ended.
        iteration_seconds: How long this iteration took.
        timers: Where those seconds went, as means over the ranks.
        ranks: How many ranks worked on it.
        figures: The optimizer's own metrics, such as "sigma".
        episodes: Every episode that it played.
        fitness: What the optimizer was given for each of those; None unless rewards are shaped.
        diagnostics: The spread of the scores, and the shares of ties and of the commonest action.
    """

    iteration: int
    steps: int
    frames: int
    seconds: float
    eval_mean: float | None
    eval_max: float | None
    train_mean: float
    train_max: float
    iteration_seconds: float
    timers: dict[str, float]
    ranks: int
    figures: dict[str, float]
    episodes: list[Episode] = dataclasses.field(repr=False)
    fitness: list[float | None] | None = dataclasses.field(default=None, repr=False)
    diagnostics: dict[str, float] = dataclasses.field(default_factory=dict)

    def metrics(self) -> dict[str, float | None]:
        """The line of metrics.jsonl."""
        nested = ("timers", "figures", "episodes", "fitness", "diagnostics")
        own = {key: value for key, value in vars(self).items() if key not in nested}
        timers = {f"{name}_seconds": seconds for name, seconds in self.timers.items()}
        figures = {key: value for key, value in self.figures.items() if key not in own}
        line = own | timers | self.diagnostics | figures
        return {key: v if v is not None and math.isfinite(v) else None for key, v in line.items()}


@dataclass(frozen=True)
class Evaluation:
    """A snapshot's score on the evaluation starts: the one to quote."""

    iteration: int  # 0 is the start
    frames: int
    seconds: float
    sticky_actions: float
    episodes: int
    mean: float
    scores: list[float]
    cut_off: int  # how many episodes were
    wrapped: int
    distinct_episodes: int | None = None  # by their actions; version 1.0.0 did not count them


@dataclass(frozen=True)
class Progress:
    """How far a run has come."""

    iteration: int = 0
    steps: int = 0
    frames: int = 0
    seconds: float = 0.0
    evaluated: int = -1  # the last iteration whose snapshot and evaluation are done
    finalized: int = -1  # the last that was evaluated as the run's end
    first: Evaluation | None = None  # of the start
    best: Evaluation | None = None  # among the snapshots
    last: Evaluation | None = None
    sticky: Evaluation | None = None  # of the last, with sticky actions

    def to_json(self) -> dict[str, Any]:
        return {_STORED_AS.get(key, key): value for key, value in dataclasses.asdict(self).items()}

    @staticmethod
    def from_json(stored: dict[str, Any]) -> "Progress":
        values = (stored[_STORED_AS.get(key, key)] for key in vars(Progress()))
        fields: list[Any] = [Evaluation(**v) if isinstance(v, dict) else v for v in values]
        return Progress(*fields)


def mean(scores: Sequence[float]) -> float:
    try:
        return math.fsum(scores) / len(scores)
    except OverflowError:  # the lowest float is a common score for a failure
        return statistics.mean(scores)
