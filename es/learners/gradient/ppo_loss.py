"""PPO's loss."""

import math
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from es.core.arrays import Vector
from es.learners.gradient.trainer import Trainer


class PPOTrainer(Trainer):
    metrics = ("loss", "policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")
    critic, epsilon = "state", 1e-5

    def log_probabilities(self, outputs: Vector, actions: NDArray[Any]) -> Vector:
        return self._call(self._distribution, outputs, actions)[0]

    def _distribution(self, weights: Sequence[Any], outputs: Any, actions: Any) -> tuple[Any, Any]:
        """The log probability of each action, and the entropy."""
        tf = self._tf
        if self._model.is_discrete:
            logs = tf.nn.log_softmax(outputs)
            chosen = tf.reduce_sum(logs * tf.one_hot(actions, outputs.shape[1]), 1)
            return chosen, -tf.reduce_sum(tf.exp(logs) * logs, 1)
        log_deviations = weights[-1]
        constant = tf.reduce_sum(log_deviations + math.log(2 * math.pi) / 2)
        squares = tf.reduce_sum(tf.square((actions - outputs) * tf.exp(-log_deviations)), 1)
        return -squares / 2 - constant, constant + outputs.shape[1] / 2

    def _loss(self, weights: Sequence[Any], *tensors: Any) -> Sequence[Any]:
        """The log probabilities are those of the actions when they were drawn."""
        inputs, actions, old_log_probabilities, returns, advantages, clip_range = tensors
        tf, settings, mean = self._tf, self._settings, self._tf.reduce_mean
        outputs, values = self._model.outputs(weights, inputs)
        log_probabilities, entropies = self._distribution(weights, outputs, actions)
        log_ratio = log_probabilities - old_log_probabilities
        ratio = tf.exp(log_ratio)
        clipped = tf.clip_by_value(ratio, 1 - clip_range, 1 + clip_range)
        policy_loss = -mean(tf.minimum(ratio * advantages, clipped * advantages))
        value_loss, entropy = mean(tf.square(returns - values)), mean(entropies)
        loss = policy_loss + settings.value_weight * value_loss - settings.entropy_weight * entropy
        clip_fraction = mean(tf.cast(tf.abs(ratio - 1) > clip_range, tf.float32))
        return loss, policy_loss, value_loss, entropy, mean(ratio - 1 - log_ratio), clip_fraction
