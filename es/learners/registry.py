"""From the `optimizer` key to a learner."""

import pkgutil

from es.core.errors import UsageError
from es.learners.base import Learner
from es.optimizers import find_method
from es.optimizers.base import Optimizer
from es.optimizers.method import Method
from es.optimizers.ppo import PPO
from es.optimizers.replay import DQN, SAC

# By the kind of method that each drives. A learner is imported only once it is chosen.
LEARNERS: dict[type[Method], str] = {
    Optimizer: "es.learners.evolution:Evolution",
    PPO: "es.learners.gradient.ppo:PPOLearner",
    DQN: "es.learners.gradient.dqn:DQNLearner",
    SAC: "es.learners.gradient.sac:SACLearner",
}


def find_learner(optimizer: str) -> type[Learner]:
    for kind in find_method(optimizer).__mro__:
        if kind in LEARNERS:
            learner: type[Learner] = pkgutil.resolve_name(LEARNERS[kind])
            return learner
    raise UsageError(f"No learner drives {optimizer}. Make it a subclass of es.Optimizer.")
