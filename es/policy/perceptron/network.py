"""A Perceptron as a network, which every back end runs."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

from es.core.arrays import Arrays, Vector
from es.core.errors import UsageError
from es.envs.environment import Environment
from es.envs.rollout import Hook
from es.envs.spaces import Space
from es.export.layers import FixedLayer, FixedNetwork
from es.export.model_files import ENDINGS, model_file
from es.policy.actor_critic import Critic
from es.policy.base import Network, NetworkKeys, Policy
from es.policy.perceptron import statistics
from es.policy.perceptron.actor_critic import DenseActorCritic, SoftActorCritic
from es.policy.perceptron.architecture import DEFAULT_HIDDEN, Perceptron
from es.policy.perceptron.policies import POLICIES

_MOST_WIDTH = 1 << 24  # the kernel's limit on inputs and outputs
_OUTPUT_GAIN = 0.01  # so that an MLP's first actions follow its perturbation


class PerceptronNetwork(Network):
    names: ClassVar[tuple[str, ...]] = ("MLP", "Linear")
    takes = "a Box or a Discrete"
    # That table is ample for a dense network, and is built in under a second.
    defaults: ClassVar[Mapping[str, Any]] = {"nonlin_name": "tanh", "noise_size": 25_000_000}
    export_formats = ENDINGS
    architecture_class: ClassVar[type[Perceptron]] = Perceptron

    def __init__(self, keys: NetworkKeys, layers: Perceptron) -> None:
        keys = keys._replace(
            hidden=layers.hidden or None,
            normalize_observations=layers.is_normalized,
            scale_actions=layers.scales_actions,
            squash_actions=layers.squashes_actions or None,
            clip_observations=layers.clip,
        )
        super().__init__(keys, layers.observations, layers.actions)
        self.architecture = layers
        self.has_nonlinearity, self.has_running_buffers = bool(layers.hidden), layers.is_normalized

    @classmethod
    def suits(cls, observations: Space, actions: Space) -> bool:
        return observations.size > 0

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return self.architecture.shapes()

    def policy(self, buffers: Arrays, backend: str) -> Policy:
        return POLICIES[backend](self.architecture, self.nonlinearity, buffers)

    @classmethod
    def optional_keys(cls, name: str) -> dict[str, Any]:
        layers = {"hidden": DEFAULT_HIDDEN} if name == "MLP" else {}
        return layers | dict.fromkeys(
            ["normalize_observations", "clip_observations", "squash_actions"]
        )

    @classmethod
    def build(cls, keys: NetworkKeys, observations: Space, actions: Space) -> Network:
        """By default, observations in a Box are normalised."""
        name, _, hidden, normalize, clip, scales_actions, squashes_actions = keys
        if name != "Linear" and not hidden:
            raise UsageError(f"hidden is empty. Give {name} a layer, or choose the network Linear.")
        if max(observations.size, actions.size) > _MOST_WIDTH:
            raise UsageError(f"{name} has at most {_MOST_WIDTH:,} inputs and outputs. Use fewer.")
        is_normalized = not observations.choices if normalize is None else normalize
        layers = cls.architecture_class(
            observations=observations,
            hidden=hidden or (),
            actions=actions,
            is_normalized=is_normalized,
            clip=clip if is_normalized else None,
            scales_actions=scales_actions,
            squashes_actions=bool(squashes_actions) and not actions.choices,
        )
        return cls(keys, layers)

    def describe(self) -> dict[str, Any]:
        return {"perceptron": self.architecture.model_dump()}

    @classmethod
    def from_header(cls, keys: NetworkKeys, header: Mapping[str, Any]) -> Network:
        return cls(keys, cls.architecture_class.parse(header["perceptron"]))

    def initial_distribution(self) -> tuple[Vector, Vector]:
        """Linear starts at zero. Otherwise weights are N(0, 1 / inputs), and biases 0."""
        mean, deviation = super().initial_distribution()
        if self.architecture.hidden:
            parts = [
                np.full(shape, 1 / math.sqrt(shape[0]) if len(shape) == 2 else 0, np.float32)
                for shape in self.shapes().values()
            ]
            parts[-2] *= _OUTPUT_GAIN
            deviation = np.concatenate([part.ravel() for part in parts])
        return mean, deviation

    def initial_buffers(
        self, environment: Environment, seed: int, probability: float, hook: Hook
    ) -> Arrays:
        if not self.has_running_buffers:
            return {}
        deviation = 255.0 if self.observations.dtype == "uint8" else 1.0
        return statistics.initial_statistics(self.observations.size, deviation)

    def checked_buffers(self, buffers: Arrays) -> Arrays:
        if self.has_running_buffers:
            statistics.require_valid(buffers, self.observations.size)
        return buffers

    def updated_buffers(self, buffers: Arrays, measurements: Iterable[Arrays]) -> Arrays:
        return statistics.merged(buffers, (each["observation_sums"] for each in measurements))

    def actor_critic(self, critic: Critic) -> DenseActorCritic:
        if critic == "action":
            return SoftActorCritic(self.architecture, self.nonlinearity)
        return DenseActorCritic(self.architecture, self.nonlinearity, bool(critic))

    def export(
        self, ending: str, parameters: Vector, buffers: Arrays, metadata: Mapping[str, str]
    ) -> bytes:
        layers = [
            FixedLayer(weights, None, 0 * bias, np.ones_like(bias), bias, self.nonlinearity)
            for weights, bias in self.architecture.layers(parameters)
        ]
        # The mean stays apart: folded into a bias, it would cancel the digits of a steady input.
        mean, scale = self.architecture.standardisation(buffers)
        layers[0] = layers[0]._replace(weights=scale[:, np.newaxis] * layers[0].weights)
        if self.architecture.squashes_actions:
            same, zeros = np.eye(self.actions.size, dtype=np.float32), layers[-1].mean
            layers[-1] = layers[-1]._replace(nonlinearity="tanh")
            layers.append(layers[-1]._replace(weights=same, shift=zeros))
        layers[-1] = layers[-1]._replace(nonlinearity=None)
        if self.architecture.scales_actions and (span := self.actions.span()):
            centre, radius = span
            layers[-1] = layers[-1]._replace(gain=radius, shift=layers[-1].shift * radius + centre)
        fixed = FixedNetwork(self.observations, mean, layers, self.actions)
        if clip := self.architecture.clip:  # an input with a scale of 0 may have any bound
            fixed = fixed._replace(reach=(clip / np.where(scale, scale, 1)).astype(np.float32))
        return model_file(ending, fixed, metadata)
