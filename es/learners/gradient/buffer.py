"""A shard's replay buffer. Observations that overlap, as stacks of frames do, share the frames."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from es.core.arrays import OBSERVATION_SHAPE, Arrays, Observation
from es.learners.gradient.actor import Rollout


def split_frames(observations: Observation) -> tuple[Observation, NDArray[np.intp]]:
    """Their frames, and where the consecutive frames of each observation begin."""
    is_stack = observations.shape[1:] == OBSERVATION_SHAPE
    stacks = np.moveaxis(observations, -1, 1).copy() if is_stack else observations[:, None]
    is_new = np.ones(stacks.shape[:2], bool)
    overlaps = (stacks[1:, :-1] == stacks[:-1, 1:]).all(tuple(range(1, stacks.ndim)))
    is_new[1:, :-1] = ~overlaps[:, None]
    return stacks[is_new], is_new.sum(1).cumsum() - stacks.shape[1]


def pack(rollout: Rollout) -> Arrays:
    """A row of `steps` has its observation, the next, the reward, a terminal flag, the action."""
    count, (frames, begins) = len(rollout.ends), split_frames(rollout.observations)
    following = begins[1 : count + 1].copy()
    following[rollout.cut_off] = begins[count + 1 :]
    is_terminal = rollout.ends & ~rollout.cut_off
    columns = begins[:count], following, rollout.rewards, is_terminal, rollout.actions
    return {"frames": frames, "steps": np.column_stack(columns).astype(np.float32)}


class ReplayBuffer:
    """A ring of rollouts. A rollout's number decides its place, so a resume builds the same."""

    def __init__(self, rollouts: int, shape: tuple[int, ...]) -> None:
        self._capacity, self._is_stack = rollouts, shape == OBSERVATION_SHAPE
        self._frames: dict[int, Observation] = {}  # by place

    def add(self, number: int, frames: Observation, steps: NDArray[np.float32]) -> None:
        if not self._frames:
            self._steps = np.empty((self._capacity, *steps.shape), np.float32)
        self._frames[number % self._capacity] = frames
        self._steps[number % self._capacity] = steps

    def replay(self, random: np.random.RandomState, count: int) -> list[NDArray[Any]]:
        """Uniformly: observations and then the next ones, rewards, terminal flags, and actions."""
        length = self._steps.shape[1]
        places, steps = divmod(random.randint(len(self._frames) * length, size=count), length)
        rows = self._steps[places, steps]
        frames = [self._frames[place] for place in places.tolist()] * 2
        pairs = zip(frames, rows[:, :2].T.ravel().astype(int).tolist(), strict=True)
        if self._is_stack:
            stacks = np.array([each[at : at + OBSERVATION_SHAPE[-1]] for each, at in pairs])
            seen = np.stack([*stacks.swapaxes(0, 1)], -1)
        else:
            seen = np.array([each[at] for each, at in pairs])
        return [seen, rows[:, 2], rows[:, 3], rows[:, 4:]]
