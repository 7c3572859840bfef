"""From a network's name and a back end to a policy."""

from dataclasses import dataclass

import numpy as np

from es.core import plugins
from es.core.arrays import Arrays, Vector
from es.core.errors import UsageError
from es.core.schema import choose
from es.policy import footprint
from es.policy.architecture import ARCHITECTURES, Architecture
from es.policy.backends.tensorflow import TensorFlowPolicy, prepare_environment
from es.policy.base import Network, Policy, fastest_backend
from es.policy.perceptron import MOST_WIDTH, PERCEPTRONS, Perceptron, PerceptronNetwork
from es.policy.spaces import PIXELS, Space
from es.policy.vector import VECTOR, VectorNetwork


@dataclass
class LayeredNetwork(Network):
    """An Architecture, which every back end runs."""

    architecture: Architecture
    actions: int
    nonlinearity: str

    def __post_init__(self) -> None:
        self.size = self.architecture.size(self.actions)

    def initial_distribution(self) -> tuple[Vector, Vector]:
        return np.zeros(self.size, np.float32), self.architecture.initial_deviation(self.actions)

    def layer_sizes(self) -> list[int]:
        return self.architecture.layer_sizes(self.actions)

    def policy_bytes(self, backend: str) -> int:
        return footprint.policy_bytes(self.architecture, self.actions, backend)

    def choose_backend(self, backend: str | None) -> str:
        return fastest_backend(backend)

    def policy(self, buffers: Arrays, backend: str | None = None) -> Policy:
        arguments = (self.architecture, self.actions, self.nonlinearity, buffers["virtual_batch"])
        match self.choose_backend(backend):
            case "native":
                from es.policy.backends.native import NativePolicy

                return NativePolicy(*arguments)
            case "tensorflow":
                return TensorFlowPolicy(*arguments)
            case _:
                from es.policy.backends.numpy import NumpyPolicy

                return NumpyPolicy(*arguments)


def network_name(name: str) -> str:
    """The registry's spelling of a name. Imports no plug-in."""
    known = (*ARCHITECTURES, *PERCEPTRONS, VECTOR)
    return name if plugins.is_plugin(name) else choose(name, known, "network")


def network_for(
    name: str,
    observations: Space,
    actions: Space,
    nonlinearity: str,
    hidden: tuple[int, ...] | None = None,
    normalize: bool | None = None,
) -> Network:
    """Any network, for a task's spaces. By default, observations in a Box are normalised."""
    if name == VECTOR:
        return VectorNetwork(actions.size)
    if name in PERCEPTRONS:
        if max(observations.size, actions.size) > MOST_WIDTH:
            raise UsageError(f"{name} has at most {MOST_WIDTH:,} inputs and outputs. Use fewer.")
        architecture = Perceptron(
            observations=observations,
            hidden=hidden or PERCEPTRONS[name],
            actions=actions,
            is_normalized=not observations.choices if normalize is None else normalize,
        )
        return PerceptronNetwork(architecture, nonlinearity)
    network = find_network(name, actions.size, nonlinearity)
    if network.needs_pixels and not suits_convolutions(observations, actions):
        raise UsageError(
            f"The network {name} takes {PIXELS.describe()} and chooses an action, but this task has"
            f" observations of {observations.describe()} and actions of {actions.describe()}. Add"
            " --set network=MLP, or Linear."
        )
    return network


def suits_convolutions(observations: Space, actions: Space) -> bool:
    return observations == PIXELS and actions == Space(choices=actions.size)


def find_network(name: str, actions: int, nonlinearity: str) -> Network:
    """A built-in network of pixels, or what a plug-in's `build(actions)` returns."""
    if not plugins.is_plugin(name):
        return LayeredNetwork(ARCHITECTURES[network_name(name)], actions, nonlinearity)
    prepare_environment()  # the plug-in may import TensorFlow
    build = plugins.load(name)
    built = build(actions) if callable(build) else None
    if isinstance(built, Network):
        return built
    if isinstance(built, Architecture):
        return LayeredNetwork(built, actions, nonlinearity)
    if not any(base.__module__.startswith("keras.") for base in type(built).__mro__):
        raise UsageError(
            f"{name} must be a function that takes the number of actions, and returns an"
            " es.Architecture or a Keras model."
        )
    from es.policy.backends.keras_model import KerasNetwork

    return KerasNetwork(name, built, actions)
