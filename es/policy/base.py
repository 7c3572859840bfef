"""What every network and every back end offers."""

import abc
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from es import kernel
from es.core.arrays import Arrays, Observation, Vector
from es.core.errors import UsageError
from es.core.schema import choose
from es.policy.architecture import Architecture

if TYPE_CHECKING:
    from es.policy.perceptron import Perceptron

BACKENDS = ("native", "numpy", "tensorflow")


class Policy(abc.ABC):
    """A network with its buffers, on one back end."""

    @abc.abstractmethod
    def load(self, parameters: Vector) -> None:
        """Take a copy of the parameters, and work out whatever follows from them."""

    @abc.abstractmethod
    def outputs(self, observation: Observation) -> Vector:
        """The network's outputs for one observation."""

    def act(self, observation: Observation) -> Any:
        """The action; unless overridden, the first of the greatest output."""
        return int(np.argmax(self.outputs(observation)))

    def take_measurements(self) -> Arrays:
        """What it has seen since the last call, for `Network.updated_buffers`."""
        return {}

    def use_buffers(self, buffers: Arrays) -> None:
        """Take updated buffers. They count from the next `load`."""
        raise NotImplementedError


class Network(abc.ABC):
    """A network for one environment, without parameters."""

    size: int  # the number of parameters
    architecture: "Architecture | Perceptron | None"  # None if it has no layers that es knows
    needs_pixels = True  # and discrete actions, as on Atari
    has_running_buffers = False  # they follow what training episodes measure
    fingerprint = 0  # a checksum of any weights that are not among the parameters

    @abc.abstractmethod
    def initial_distribution(self) -> tuple[Vector, Vector]:
        """The mean and the standard deviation of each parameter at the start."""

    def initial_buffers(self, collect_batch: Callable[[], Observation]) -> Arrays:
        """The named arrays that a policy needs beside its parameters, and is saved with."""
        return {"virtual_batch": collect_batch()}

    def updated_buffers(self, buffers: Arrays, measurements: Iterable[Arrays]) -> Arrays:
        """Running buffers after an iteration, from each of its training episodes in task order."""
        raise NotImplementedError

    def layer_sizes(self) -> list[int]:
        """How many parameters each layer has, in the vector's order; one layer if es knows none."""
        return [self.size]

    def policy_bytes(self, backend: str) -> int:
        """About how much memory a policy takes."""
        return 4 * self.size

    @abc.abstractmethod
    def choose_backend(self, backend: str | None) -> str:
        """The given back end if it can run this network here, or the fastest that can."""

    @abc.abstractmethod
    def policy(self, buffers: Arrays, backend: str | None = None) -> Policy: ...


def fastest_backend(backend: str | None) -> str:
    """`choose_backend`, for a network that every back end runs."""
    if backend is None:
        return "numpy" if kernel.why_missing() else "native"
    if backend == "native" and kernel.why_missing():
        raise UsageError(f"The back end is 'native', but {kernel.why_missing()}.")
    if backend == "tensorflow":
        from es.policy.backends.tensorflow import require_tensorflow

        require_tensorflow()
    return choose(backend, BACKENDS, "back end")
