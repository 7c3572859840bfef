"""A round's outcomes, in the forms that the logs, the optimizer and the network take."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from es.core.records import Episode, mean
from es.envs.rollout import DESCRIPTOR, Outcome
from es.optimizers.base import EpisodeResult


class Round(Sequence[list[EpisodeResult]]):
    """For each candidate, its episodes' results.

    Every rank makes one for every round, so only the numbers are read from the bytes at once.
    """

    def __init__(self, packed: list[bytes], episodes: list[int]) -> None:
        """Each candidate has so many `episodes`. Any before theirs are the solution's."""
        self._packed, self.columns = packed, Outcome.columns(packed)
        self._edges = [*itertools.accumulate(episodes, initial=len(packed) - sum(episodes))]
        self._training = slice(self._edges[0], None)

    @functools.cached_property
    def outcomes(self) -> list[Outcome]:
        return list(map(Outcome.from_bytes, self._packed))

    def training_outcomes(self) -> list[Outcome]:
        """In task order, without those of the solution's evaluation."""
        return self.outcomes[self._training]

    def training_total(self, column: str) -> int:
        return int(self.columns[column][self._training].sum())

    def candidate_means(self, is_shaped: bool) -> list[float]:
        """What the optimizer is told."""
        values: list[Any]
        values = [o.fitness for o in self.outcomes] if is_shaped else self.columns["score"].tolist()
        if len(values) - self._edges[0] == len(self):
            return values[self._training]
        return [mean(values[begin:end]) for begin, end in itertools.pairwise(self._edges)]

    def __len__(self) -> int:
        return len(self._edges) - 1

    def __getitem__(self, candidate: Any) -> Any:
        if isinstance(candidate, slice):
            return [self[each] for each in range(len(self))[candidate]]
        index = range(len(self))[candidate]
        return list(map(_result, self.outcomes[self._edges[index] : self._edges[index + 1]]))


def episode_rows(
    columns: NDArray[np.void],
    candidates: Iterable[int | None] = itertools.repeat(None),
    offsets: Iterable[int | None] = itertools.repeat(None),
) -> list[Episode]:
    """As the logs show them, from `Outcome.columns`. By default they are the solution's."""
    numbers = (columns[name].tolist() for name in Episode._fields[2:])
    rows = zip(candidates, offsets, *numbers, strict=False)
    return list(map(tuple.__new__, itertools.repeat(Episode), rows))  # no Python for each


def diagnostics(scores: list[float], rounds: list[Round], steps: int) -> dict[str, float]:
    """What shows whether a search can learn. `scores` are those of its largest round."""
    values, counts = np.unique(array := np.array(scores), return_counts=True)
    pairs, largest = len(scores) * (len(scores) - 1), float(abs(values).max()) or 1.0
    found = {
        # Scaled, since the lowest float is a common score for a failure.
        "score_spread": float(np.std(array / largest)) * largest * (len(values) > 1),
        "tied_share": float((counts * (counts - 1)).sum() / pairs) if pairs else 0.0,
    }
    if commonest := sum(played.training_total("commonest_steps") for played in rounds):
        found["commonest_action_share"] = commonest / steps
    return found


def _result(outcome: Outcome) -> EpisodeResult:
    found = (outcome.arrays or {}).get(DESCRIPTOR)
    descriptor = None if found is None else found.astype(np.float64)
    return EpisodeResult(outcome.score, outcome.steps, descriptor)
