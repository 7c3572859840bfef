"""The actor and critic for Linear and MLP: the network itself, beside critics of their own."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from es.core.arrays import Arrays, Observation, Vector
from es.core.tensorflow import import_tensorflow
from es.envs.spaces import Space
from es.policy.actor_critic import ActorCritic, Part, layer_parts
from es.policy.base import Policy
from es.policy.perceptron.architecture import DEFAULT_HIDDEN, Perceptron
from es.policy.perceptron.policies import POLICIES


class DenseActorCritic(ActorCritic):
    is_small = True

    def __init__(self, architecture: Perceptron, nonlinearity: str, has_critic: bool) -> None:
        self._architecture, self._nonlinearity = architecture, nonlinearity
        actions, critic = architecture.actions, _critic_parts(architecture, 0) * has_critic
        actor = layer_parts(list(itertools.pairwise(architecture.widths)))
        actor = actor if architecture.hidden else actor[:1]  # Linear has no bias
        self.is_discrete = bool(actions.choices)
        self.parts = actor + critic + [Part((actions.size,))] * (has_critic > self.is_discrete)
        self._actor, self._critic = slice(len(actor)), slice(len(actor), len(actor + critic))

    def inputs(self, observations: Observation, buffers: Arrays) -> Observation:
        space = self._architecture.observations
        mean, scale = self._architecture.standardisation(buffers)
        if space.choices:
            observations = observations[:, None] - space.first == np.arange(space.choices)
        flat = observations.reshape(len(observations), -1).astype(np.float32)
        return self._architecture.clipped((flat - mean) * scale)

    def outputs(self, weights: Sequence[Any], inputs: Any) -> list[Any]:
        actions, critic = self._run(weights[self._actor], inputs), weights[self._critic]
        return [actions, self._run(critic, inputs)[:, 0]] if critic else [actions]

    def to_parameters(self, flat: Vector, buffers: Arrays) -> Vector:
        return flat[: self._architecture.size].copy()

    def with_parameters(self, flat: Vector, parameters: Vector, buffers: Arrays) -> Vector:
        return np.concatenate([parameters, flat[parameters.size :]])

    def _run(self, weights: Sequence[Any], x: Any) -> Any:
        tf = import_tensorflow()
        function = getattr(tf.nn, self._nonlinearity)
        for index, (matrix, bias) in enumerate(itertools.zip_longest(weights[::2], weights[1::2])):
            x = tf.matmul(function(x) if index else x, matrix)
            x = x if bias is None else tf.nn.bias_add(x, bias)
        return x


class SoftActorCritic(DenseActorCritic):
    """An actor of means and then log deviations, two critics of actions, and a log temperature."""

    def __init__(self, architecture: Perceptron, nonlinearity: str) -> None:
        size = architecture.actions.size
        outputs = Space(shape=(2 * size,), low=(0,) * 2 * size, high=(0,) * 2 * size)  # no action
        super().__init__(architecture.model_copy(update={"actions": outputs}), nonlinearity, False)
        self._in_snapshot = np.ones(self.size, bool)
        for view in self.split(self._in_snapshot)[-2:]:
            view[..., size:] = False
        self.parts += [*_critic_parts(architecture, size) * 2, Part((1,))]

    def values(self, weights: Sequence[Any], inputs: Any, actions: Any) -> list[Any]:
        """Each critic's."""
        x, both = import_tensorflow().concat([inputs, actions], 1), weights[self._actor.stop : -1]
        return [self._run(own, x)[:, 0] for own in (both[: len(both) // 2], both[len(both) // 2 :])]

    def gaussian(self, flat: Vector, buffers: Arrays, backend: str) -> Policy:
        """A policy whose outputs are the actor's."""
        policy = POLICIES[backend](self._architecture, self._nonlinearity, buffers)
        policy.load(flat[: self._architecture.size])
        return policy

    def to_parameters(self, flat: Vector, buffers: Arrays) -> Vector:
        return flat[np.flatnonzero(self._in_snapshot)]

    def with_parameters(self, flat: Vector, parameters: Vector, buffers: Arrays) -> Vector:
        flat = flat.copy()
        flat[np.flatnonzero(self._in_snapshot)] = parameters
        return flat


def _critic_parts(actor: Perceptron, further_inputs: int) -> list[Part]:
    widths = actor.widths[0] + further_inputs, *(actor.hidden or DEFAULT_HIDDEN), 1
    return layer_parts(list(itertools.pairwise(widths)), is_critic=True)
