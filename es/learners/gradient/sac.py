"""Soft actor-critic (Haarnoja and others, 2018), with a learnt temperature."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from es.cluster.memory import Need
from es.core.arrays import Vector
from es.core.errors import UsageError
from es.learners.base import Job
from es.learners.gradient.actor import Draw
from es.learners.gradient.replay import ReplayLearner, ReplayTrainer
from es.policy.base import Policy
from es.policy.perceptron.actor_critic import SoftActorCritic

_LOG_DEVIATIONS = -20, 2  # the least and the most


class SACTrainer(ReplayTrainer):
    """A batch ends with standard normals: for the observations' actions, then the next ones'."""

    metrics = ("loss", "critic_loss", "actor_loss", "temperature", "entropy", "q_mean")
    critic = "action"
    _model: SoftActorCritic

    def _draw(self, weights: Sequence[Any], inputs: Any, noise: Any) -> tuple[Any, Any]:
        """Actions between -1 and 1, and their log probabilities."""
        tf = self._tf
        means, log_deviations = tf.split(self._model.outputs(weights, inputs)[0], 2, 1)
        log_deviations = tf.clip_by_value(log_deviations, *_LOG_DEVIATIONS)
        actions = tf.tanh(means + tf.exp(log_deviations) * noise)
        normal = -(tf.square(noise) + math.log(2 * math.pi)) / 2 - log_deviations
        return actions, tf.reduce_sum(normal - tf.math.log(1 - tf.square(actions) + 1e-6), 1)

    def _targets(self, weights: Sequence[Any], target: Any, inputs: Any, *rest: Any) -> Any:
        tf, (rewards, is_terminal, _, noise) = self._tf, rest
        following = tf.split(inputs, 2)[1]
        actions, log_probabilities = self._draw(weights, following, tf.split(noise, 2)[1])
        least = tf.minimum(*self._model.values(self._split(target), following, actions))
        soft = least - tf.exp(weights[-1]) * log_probabilities
        return tf.stop_gradient(rewards + self._settings.gamma * (1 - is_terminal) * soft)

    def _loss(self, weights: Sequence[Any], *tensors: Any) -> Sequence[Any]:
        """The sum of three losses, each of which reaches only its own weights."""
        tf, mean, (_, inputs, _, _, drawn, noise) = self._tf, self._tf.reduce_mean, tensors
        seen, targets = tf.split(inputs, 2)[0], self._targets(weights, *tensors)
        values = self._model.values(weights, seen, tf.tanh(drawn))
        critic_loss = sum(mean(tf.square(each - targets)) for each in values) / 2

        fixed = [*map(tf.stop_gradient, weights)]
        actions, log_probabilities = self._draw(weights, seen, tf.split(noise, 2)[0])
        temperature, entropy = tf.exp(fixed[-1][0]), -mean(log_probabilities)
        least = tf.minimum(*self._model.values(fixed, seen, actions))
        actor_loss = -mean(least) - temperature * entropy

        aim = self._settings.target_entropy * drawn.shape[1]
        loss = critic_loss + actor_loss + weights[-1][0] * tf.stop_gradient(entropy - aim)
        return loss, critic_loss, actor_loss, temperature, entropy, mean(values[0])


class SACLearner(ReplayLearner):
    trainer_class = SACTrainer
    _model: SoftActorCritic

    @classmethod
    def check(cls, job: Job) -> Need:
        actions, keys = job.network.actions, job.network.keys
        if actions.choices or not all(actions.closed_sides()):
            others = "DQN, PPO or " if actions.choices else "" if job.task.dimension else "PPO or "
            raise UsageError(
                f"SAC needs continuous actions between bounds, which {job.task.name} does not have."
                f" Choose {others}an ES."
            )
        need = super().check(job)
        if not keys.squash_actions or (actions.span() and not keys.scale_actions):
            raise UsageError(
                "SAC needs squash_actions and scale_actions. Leave them at their defaults, and"
                " start afresh or from a snapshot that has both."
            )
        return need

    @property
    def _explorer(self) -> Policy:
        return self._model.gaussian(self._state["weights"], self.buffers, self._job.config.backend)

    def _explore(self, random: np.random.RandomState) -> Draw:
        """The network's tanh follows, so the buffer holds actions from before it."""
        size = self._job.network.actions.size
        if self._steps_taken < self._settings.warmup_steps:  # uniform, after the tanh
            return lambda _: (random.logistic(size=size) / 2).astype(np.float32)

        def draw(outputs: Vector) -> Any:
            deviations = np.exp(outputs[size:].clip(*_LOG_DEVIATIONS))
            return (outputs[:size] + deviations * random.normal(size=size)).astype(np.float32)

        return draw

    def _replay(self, shard: int, random: np.random.RandomState) -> list[Any]:
        batch = super()._replay(shard, random)
        noise = random.normal(size=(len(batch[0]), batch[-1].shape[1]))
        return [*batch, noise.astype(np.float32)]
