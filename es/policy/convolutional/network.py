"""An Architecture as a network, which every back end runs."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from es.core.arrays import Arrays, Vector
from es.core.errors import UsageError
from es.envs.spaces import PIXELS, Space
from es.export.layers import FixedNetwork
from es.export.model_files import ENDINGS, model_file
from es.policy.actor_critic import Critic
from es.policy.base import Network, NetworkKeys, Policy
from es.policy.convolutional import footprint
from es.policy.convolutional.actor_critic import ConvolutionalActorCritic
from es.policy.convolutional.architecture import ARCHITECTURES, Architecture
from es.policy.convolutional.numpy import NumpyPolicy
from es.policy.convolutional.tensorflow import TensorFlowPolicy
from es.policy.virtual_batch import VirtualBatchNetwork


class ConvolutionalNetwork(VirtualBatchNetwork):
    names = tuple(ARCHITECTURES)
    export_formats = ENDINGS

    def __init__(self, keys: NetworkKeys, architecture: Architecture, actions: int) -> None:
        super().__init__(keys, PIXELS, Space(choices=actions))
        self.architecture, self._outputs = architecture, actions

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return self.architecture.shapes(self._outputs)

    def policy(self, buffers: Arrays, backend: str) -> Policy:
        arguments = self.architecture, self._outputs, self.nonlinearity, buffers["virtual_batch"]
        if backend == "native":
            from es.policy.convolutional.native import NativePolicy

            return NativePolicy(*arguments)
        return TensorFlowPolicy(*arguments) if backend == "tensorflow" else NumpyPolicy(*arguments)

    @classmethod
    def build(cls, keys: NetworkKeys, observations: Space, actions: Space) -> Network:
        return cls(keys, ARCHITECTURES[keys.network], actions.size)

    def describe(self) -> dict[str, Any]:
        return {"architecture": dataclasses.asdict(self.architecture)}

    @classmethod
    def from_header(cls, keys: NetworkKeys, header: Mapping[str, Any]) -> Network:
        return cls(keys, Architecture(**header["architecture"]), header["outputs"])

    def initial_distribution(self) -> tuple[Vector, Vector]:
        return np.zeros(self.size, np.float32), self.architecture.initial_deviation(self._outputs)

    def policy_bytes(self, backend: str) -> int:
        return footprint.policy_bytes(self.architecture, self._outputs, backend)

    def actor_critic(self, critic: Critic) -> ConvolutionalActorCritic:
        if self.nonlinearity != "relu":
            raise UsageError(
                f"nonlin_name is {self.nonlinearity}, but gradients on {self.name} need relu: no"
                " other converts into a snapshot's layout. Remove nonlin_name, or start from a"
                " snapshot with relu."
            )
        return ConvolutionalActorCritic(self.architecture, self._outputs, bool(critic))

    def export(
        self, ending: str, parameters: Vector, buffers: Arrays, metadata: Mapping[str, str]
    ) -> bytes:
        batch = buffers["virtual_batch"]
        policy = NumpyPolicy(self.architecture, self._outputs, self.nonlinearity, batch)
        policy.load(parameters)
        return model_file(ending, FixedNetwork(PIXELS, None, policy.layers, self.actions), metadata)
