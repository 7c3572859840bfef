"""The settings of DQN and SAC. The defaults follow RL Baselines3 Zoo's."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field

from es.core.schema import Count
from es.optimizers.gradient import GradientMethod, ShardSettings

_LAYERS = {"hidden": [256, 256], "nonlin_name": "relu"}


class ReplaySettings(ShardSettings):
    """The defaults are DQN's, on Atari."""

    rollout_steps: Count = Field(default=256, ge=1, le=1_000_000)
    """The steps that each environment takes in an iteration."""
    buffer_size: Count = Field(default=100_000, ge=1)
    """The newest steps that are kept, over all shards. It is rounded up to whole iterations."""
    warmup_steps: Count = Field(default=20_000, ge=0)
    """Of random play, before the first update."""
    updates_per_step: float = Field(default=0.25, gt=0, le=1000)
    """After those."""
    minibatch_size: Count = Field(default=32, ge=1, le=1_000_000)
    """The steps behind one update, over all shards."""
    learning_rate: float = Field(default=1e-4, gt=0)
    """Adam's."""
    max_gradient_norm: float | None = Field(default=10.0, gt=0)
    """A longer gradient is shortened to this. None sets no limit."""
    target_interval: Count = Field(default=256, ge=1)
    """Updates between the target network's moves."""
    target_rate: float = Field(default=1.0, gt=0, le=1)
    """The share of the way to the weights that it moves."""

    def updates(self, iteration: int, population: int) -> int:
        """How many an iteration makes."""
        each = population * self.rollout_steps
        learnt = (max(n * each - self.warmup_steps, 0) for n in (iteration, iteration - 1))
        after, before = (int(steps * self.updates_per_step) for steps in learnt)
        return after - before


class DQNSettings(ReplaySettings):
    exploration_steps: Count = Field(default=250_000, ge=1)
    """Over which the chance of a random action falls from 1."""
    final_epsilon: float = Field(default=0.01, ge=0, le=1)
    """Where it stays."""
    huber_delta: float | None = Field(default=1.0, gt=0)
    """The loss is linear in a larger error. None squares all, so that rare ends are not ignored."""

    def epsilon(self, steps: int) -> float:
        share = min(steps / self.exploration_steps, 1) if steps >= self.warmup_steps else 0
        return 1 - share + share * self.final_epsilon


class SACSettings(ReplaySettings):
    target_entropy: float = -1.0
    """Of each number of an action. The temperature steers toward it."""


class ReplayMethod(GradientMethod):
    default_population, usual_shards = 4, 2
    fixed_settings = (*GradientMethod.fixed_settings, "buffer_size")


class DQN(ReplayMethod):
    Settings = DQNSettings
    control_keys: ClassVar[Mapping[str, Any]] = {
        "normalize_observations": False,
        "settings": {"rollout_steps": 64, "warmup_steps": 1000, "updates_per_step": 0.5}
        | {"minibatch_size": 64, "learning_rate": 3e-4, "target_interval": 128}
        | {"exploration_steps": 10_000, "final_epsilon": 0.04, "huber_delta": None},
    }

    @classmethod
    def suggested_keys(cls, customary: Mapping[str, Any], has_pixels: bool) -> dict[str, Any]:
        return ({} if has_pixels else _LAYERS) | super().suggested_keys(customary, has_pixels)


class SAC(ReplayMethod):
    Settings = SACSettings
    control_keys: ClassVar[Mapping[str, Any]] = {
        **_LAYERS,
        "normalize_observations": False,
        "squash_actions": True,
        "settings": {"rollout_steps": 64, "warmup_steps": 1000, "updates_per_step": 1}
        | {"buffer_size": 1_000_000, "minibatch_size": 256, "learning_rate": 3e-4}
        | {"max_gradient_norm": None, "target_interval": 1, "target_rate": 0.005},
    }
