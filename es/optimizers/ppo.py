"""The settings of PPO (Schulman and others, 2017)."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field

from es.core.errors import UsageError
from es.core.schema import Count
from es.optimizers.gradient import GradientMethod, ShardSettings

_FOR_CONTROL = {
    "rollout_steps": 256,
    "epochs": 10,
    "minibatch_size": 128,
    "learning_rate": 3e-4,
    "clip_range": 0.2,
    "decay_frames": None,
    "entropy_weight": 0.0,
    "normalize_rewards": True,
}


class PPOSettings(ShardSettings):
    """The defaults are the usual ones for Atari."""

    rollout_steps: Count = Field(default=128, ge=1)
    """The steps that each environment takes in an iteration."""
    epochs: Count = Field(default=4, ge=1)
    """Passes over an iteration's steps."""
    minibatch_size: Count = Field(default=256, ge=2)
    """The steps behind one update, over all shards."""
    learning_rate: float = Field(default=2.5e-4, gt=0)
    """Adam's, at the start."""
    clip_range: float = Field(default=0.1, gt=0)
    """How far from 1 a ratio of probabilities still earns anything, at the start."""
    decay_frames: Count | None = Field(default=40_000_000, ge=1)
    """Both fall linearly, and reach 0 after this many frames. None keeps them."""
    gae_lambda: float = Field(default=0.95, ge=0, le=1)
    """From one step's error (0) to the whole return's (1)."""
    value_weight: float = Field(default=0.5, ge=0)
    """Of the value's squared error, in the loss."""
    entropy_weight: float = Field(default=0.01, ge=0)
    """Of the bonus for entropy."""
    max_gradient_norm: float = Field(default=0.5, gt=0)
    """A longer gradient is shortened to this."""
    normalize_rewards: bool = False
    """Whether rewards are divided by the running deviation of the discounted return."""

    def share_left(self, frames: int) -> float:
        """Of the first learning rate and clip range."""
        return max(1 - frames / self.decay_frames, 0) if self.decay_frames else 1


class PPO(GradientMethod):
    Settings = PPOSettings
    default_population, usual_shards = 8, 4
    fixed_settings = (*GradientMethod.fixed_settings, "normalize_rewards")
    control_keys: ClassVar[Mapping[str, Any]] = {"settings": _FOR_CONTROL}

    @classmethod
    def default_frames(cls, settings: PPOSettings) -> int | None:
        return settings.decay_frames

    @classmethod
    def fit(cls, population: int, settings: Any) -> tuple[int, Any]:
        size, steps = settings.minibatch_size, population * settings.rollout_steps
        if steps % size:
            raise UsageError(
                f"settings.minibatch_size is {size:,}, which does not divide an iteration's"
                f" {steps:,} steps (the population of {population} times settings.rollout_steps)."
                f" Choose one that does, such as {max(math.gcd(steps, size), min(steps, 2))}."
            )
        return super().fit(population, settings)
