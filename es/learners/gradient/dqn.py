"""Deep Q-learning (Mnih and others, 2015)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from es.cluster.memory import Need
from es.core.errors import UsageError
from es.learners.base import Job
from es.learners.gradient.actor import Draw
from es.learners.gradient.replay import ReplayLearner, ReplayTrainer
from es.optimizers.replay import DQNSettings


class DQNTrainer(ReplayTrainer):
    metrics, critic = ("loss", "q_mean"), None

    def _targets(self, weights: Sequence[Any], target: Any, inputs: Any, *rest: Any) -> Any:
        tf, (rewards, is_terminal, _) = self._tf, rest
        [values] = self._model.outputs(self._split(target), tf.split(inputs, 2)[1])
        return rewards + self._settings.gamma * (1 - is_terminal) * tf.reduce_max(values, 1)

    def _loss(self, weights: Sequence[Any], *tensors: Any) -> Sequence[Any]:
        tf, (_, inputs, _, _, actions) = self._tf, tensors
        [values] = self._model.outputs(weights, tf.split(inputs, 2)[0])
        is_taken = tf.one_hot(tf.cast(actions[:, 0], tf.int32), values.shape[1])
        chosen = tf.reduce_sum(values * is_taken, 1)
        errors = tf.abs(chosen - self._targets(weights, *tensors))
        squared_part = tf.minimum(errors, self._settings.huber_delta or np.inf)
        return tf.reduce_mean(squared_part * (errors - squared_part / 2)), tf.reduce_mean(chosen)


class DQNLearner(ReplayLearner):
    trainer_class = DQNTrainer
    _settings: DQNSettings

    @classmethod
    def check(cls, job: Job) -> Need:
        need = super().check(job)
        if not job.network.actions.choices:
            raise UsageError(
                f"DQN chooses among discrete actions, and those of {job.task.name} are continuous."
                " Choose SAC, PPO or an ES."
            )
        return need

    def _schedule(self) -> dict[str, float]:
        return {"epsilon": self._settings.epsilon(self._steps_taken)}

    def _explore(self, random: np.random.RandomState) -> Draw:
        epsilon = self._settings.epsilon(self._steps_taken)
        return lambda q: int(random.randint(len(q)) if random.rand() < epsilon else q.argmax())
