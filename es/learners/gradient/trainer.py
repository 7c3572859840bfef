"""A loss and its gradient, as TensorFlow graphs over flat weights, and Adam's step."""

import abc
import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from es import exact
from es.core.arrays import Observation, Vector
from es.core.tensorflow import graph_of, import_tensorflow
from es.core.vectors import AdamFactors, adam_in_place, aligned_copy
from es.policy.actor_critic import ActorCritic, Critic

_BETA_1, _BETA_2 = 0.9, 0.999
_BATCH = 64  # observations in a forward pass; more fall out of the cache


class Weights(NamedTuple):
    """Flat, with Adam's moments."""

    weights: Vector
    velocity: Vector
    second_moment: Vector


class Trainer(abc.ABC):
    """A subclass gives the loss. Call `load` first."""

    metrics: ClassVar[tuple[str, ...]]  # the loss comes first
    critic: ClassVar[Critic]  # of the model that it trains
    epsilon: ClassVar[float] = 1e-8  # Adam's

    def __init__(self, model: ActorCritic, settings: Any) -> None:
        self._tf, self._model, self._settings = import_tensorflow(), model, settings
        self._graphs: dict[str, Callable[..., list[Vector]]] = {}

    def load(self, state: Weights) -> None:
        self._state = Weights._make(map(aligned_copy, state))

    def state(self) -> Weights:
        return Weights._make(flat.copy() for flat in self._state)

    def outputs(self, inputs: Observation) -> list[Vector]:
        """The model's."""
        starts = range(0, len(inputs), _BATCH)
        pieces = [self._call(self._model.outputs, inputs[i : i + _BATCH]) for i in starts]
        return [np.concatenate(each) for each in zip(*pieces, strict=True)]

    def gradient(self, *batch: Any) -> Vector:
        """Of the mean loss, flat, and followed by the metrics."""
        return self._call(self._gradient, *batch)[0]

    def apply(self, gradient: Vector, factor: float, rate: float, update: int) -> float:
        """Descend `factor` x `gradient`, and return its norm before clipping. Count from 1."""
        norm = factor * exact.norm(gradient)
        factor *= min((self._settings.max_gradient_norm or math.inf) / (norm + 1e-6), 1)
        gains = _BETA_1, (1 - _BETA_1) * factor, _BETA_2, (1 - _BETA_2) * factor * factor
        root = math.sqrt(1 - exact.power(_BETA_2, update))
        rate *= root / (1 - exact.power(_BETA_1, update))
        adam_in_place(AdamFactors(*gains, rate, self.epsilon * root), gradient, *self._state)
        return norm

    @abc.abstractmethod
    def _loss(self, weights: Sequence[Any], *tensors: Any) -> Sequence[Any]:
        """The metrics of a batch."""

    def _split(self, flat: Any) -> list[Any]:
        parts = self._model.parts
        pieces = self._tf.split(flat, [math.prod(part.shape) for part in parts])
        return [self._tf.reshape(x, part.shape) for x, part in zip(pieces, parts, strict=True)]

    def _call(self, function: Callable[..., Any], *arrays: Any) -> list[Vector]:
        """It is given the weights first. Each function is traced once, for any number of rows."""
        tf, name, arrays = self._tf, function.__name__, (self._state.weights, *arrays)
        if name not in self._graphs:
            compiled = self._model.is_small and function == self._gradient
            traced = tf.function(function, autograph=False, jit_compile=compiled)
            self._graphs[name] = graph_of(lambda w, *rest: traced(self._split(w), *rest), arrays)
        return self._graphs[name](*map(np.asarray, arrays))

    def _gradient(self, weights: Sequence[Any], *tensors: Any) -> Any:
        tf = self._tf
        with tf.GradientTape() as tape:
            tape.watch(weights)
            metrics = self._loss(weights, *tensors)
        gradients = tape.gradient(metrics[0], weights)
        return tf.concat([*(tf.reshape(each, [-1]) for each in gradients), tf.stack(metrics)], 0)
