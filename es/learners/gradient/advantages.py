"""From rewards and values to what PPO learns from. Arrays are (environments, steps)."""

import math

import numpy as np
from numpy.typing import NDArray

from es.core.arrays import Scores

_EPSILON = 1e-8
_LARGEST_SCALED_REWARD = 10


def advantages(
    rewards: Scores,
    values: Scores,
    next_values: Scores,
    ends: NDArray[np.bool_],
    gamma: float,
    gae_lambda: float,
) -> Scores:
    """Generalised advantage estimation (Schulman and others, 2016).

    Where an episode `ends`, its next value is 0, or if it was cut off, its last observation's.
    """
    errors = rewards + gamma * next_values - values
    result, following = np.empty_like(errors), np.zeros(len(errors))
    for step in reversed(range(errors.shape[1])):
        following = errors[:, step] + gamma * gae_lambda * following * ~ends[:, step]
        result[:, step] = following
    return result


def standardised(minibatch: Scores) -> Scores:
    return np.asarray((minibatch - minibatch.mean()) / (minibatch.std(ddof=1) + _EPSILON))


def scaled_rewards(
    rewards: Scores, ends: NDArray[np.bool_], gamma: float, returns: Scores, sums: Scores
) -> tuple[Scores, Scores, Scores]:
    """The rewards over the deviation of all discounted returns so far; then the new state.

    That is each environment's return in progress, and the sums of 1, the returns and their squares.
    """
    seen = np.empty_like(rewards)
    for step in range(rewards.shape[1]):
        seen[:, step] = gamma * returns + rewards[:, step]
        returns = seen[:, step] * ~ends[:, step]
    count, total, squares = sums = sums + [(seen**power).sum() for power in range(3)]
    deviation = math.sqrt(max(squares / count - (total / count) ** 2, 0) + _EPSILON)
    limit = _LARGEST_SCALED_REWARD
    return (rewards / deviation).clip(-limit, limit), returns, sums
