"""What the settings of PPO, DQN and SAC share. Their learners are in learners/gradient."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field

from es.core.errors import UsageError
from es.core.schema import Count
from es.optimizers.method import Method, Settings

_USUAL_CLIP = 10.0  # as in Stable-Baselines3. A byte of RAM that seldom changes would be hundreds


class ShardSettings(Settings):
    shards: Count | None = Field(default=None, ge=1)
    """Into how many parts environments and minibatches are divided. None: the usual number."""
    gamma: float = Field(default=0.99, ge=0, le=1)
    """The discount of a step."""


class GradientMethod(Method):
    """Its population is the number of environments that play side by side."""

    min_population = 1
    unused_keys = ("noise_size", "shared_start", "descriptor", "frozen_layers")
    usual_shards: ClassVar[int]
    # They decide the episodes in progress and what is kept of them, which are part of its state.
    fixed_settings: ClassVar[tuple[str, ...]] = ("rollout_steps", "shards")
    control_keys: ClassVar[Mapping[str, Any]]  # for a task that is not Atari, and has no pixels

    @classmethod
    def can_fork(cls, key: str) -> bool:
        group, _, name = key.partition(".")
        return group == "settings" and name not in cls.fixed_settings

    @classmethod
    def suggested_keys(cls, customary: Mapping[str, Any], has_pixels: bool) -> dict[str, Any]:
        keys: dict[str, Any] = {"eval_episodes": 0, "snapshot_every": 250, **customary}
        if has_pixels:
            return keys | {"nonlin_name": "relu"}
        keys["clip_observations"] = _USUAL_CLIP
        return keys if customary else keys | {"snapshot_every": 25, **cls.control_keys}

    @classmethod
    def population_for(cls, episodes: int, settings: Any) -> int:
        return cls.default_population

    @classmethod
    def fit(cls, population: int, settings: Any) -> tuple[int, Any]:
        most = math.gcd(population, size := settings.minibatch_size)
        shards = settings.shards or math.gcd(most, cls.usual_shards)
        if most % shards:
            raise UsageError(
                f"settings.shards is {shards}, but must divide both the population of {population}"
                f" and the settings.minibatch_size of {size}. Change those, or take {most} shards."
            )
        return population, settings.model_copy(update={"shards": shards})
