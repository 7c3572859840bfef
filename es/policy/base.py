"""What every kind of network and every back end offers."""

import abc
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from es import kernel
from es.core.arrays import Arrays, Observation, Pixels, Vector
from es.core.errors import LastingError, UsageError
from es.core.schema import choose
from es.core.tensorflow import require_tensorflow
from es.envs.environment import Environment
from es.envs.rollout import Hook
from es.envs.spaces import Space
from es.policy.actor_critic import ActorCritic, Critic

BACKENDS = ("native", "numpy", "tensorflow")
FUNCTIONS: dict[str, Callable[[Vector], Vector]] = {
    "elu": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
}
NONLINEARITIES = tuple(FUNCTIONS)


class NotANumber(LastingError):
    """A network's outputs hold a NaN, so no action follows from them."""

    @staticmethod
    def after(observation: Observation) -> "NotANumber":
        if not np.isfinite(observation).all():
            return NotANumber(
                "The network's outputs are not numbers, because the environment gave an observation"
                " with an infinity or a NaN. Make its observations finite."
            )
        return NotANumber(
            "The network's outputs are not numbers, because its parameters have diverged. Resuming"
            " would diverge again, so start a new run with a lower settings.sigma or"
            " settings.learning_rate, or mend the plug-in at fault."
        )


def require_numbers(outputs: Vector, observation: Observation) -> Vector:
    """Before they become an action: argmax would take a NaN for the greatest."""
    if np.isnan(outputs).any():
        raise NotANumber.after(observation)
    return outputs


class Policy(abc.ABC):
    """A network with its buffers, on one back end."""

    @abc.abstractmethod
    def load(self, parameters: Vector) -> None:
        """Take a copy of the parameters, and work out whatever follows from them."""

    def reset(self) -> None:  # noqa: B027
        """An episode begins: forget any memory of the last."""

    @abc.abstractmethod
    def outputs(self, observation: Observation) -> Vector:
        """The network's outputs for the episode's next observation. They may hold a NaN."""

    def act(self, observation: Observation) -> Any:
        """The same as an action, or NotANumber; by default the first of the greatest output."""
        return int(np.argmax(require_numbers(self.outputs(observation), observation)))

    def batch_outputs(self, observations: Iterable[Observation]) -> Vector:
        """(batch, outputs), with each observation as the first of an episode."""
        rows = []
        for observation in observations:
            self.reset()
            rows.append(self.outputs(observation))
        return np.array(rows)

    def marked(self, observation: Observation, picture: Pixels) -> Pixels | None:
        """The task's picture, marked with what the latest step made of it, if it has marks."""
        return None

    def take_measurements(self) -> Arrays:
        """What it has seen since the last call, for `Network.updated_buffers`."""
        return {}

    def use_buffers(self, buffers: Arrays) -> None:
        """Take updated buffers. They count from the next `load`."""
        raise NotImplementedError


class NetworkKeys(NamedTuple):
    """The keys of a configuration that shape a network."""

    network: str
    nonlin_name: str = "elu"
    hidden: tuple[int, ...] | None = None
    normalize_observations: bool | None = None
    clip_observations: float | None = None
    scale_actions: bool = False
    squash_actions: bool | None = None


class Network(abc.ABC):
    """A network for one task's spaces, without parameters. A subclass is a kind of network."""

    names: ClassVar[tuple[str, ...]]  # its values of the key `network`
    takes: ClassVar[str]  # the spaces that it suits, in a sentence
    defaults: ClassVar[Mapping[str, Any]] = {}  # keys of the configuration that suit it
    observation: ClassVar[str | None] = None  # which it selects, of a task that offers several
    takes_pixels: ClassVar[bool] = False
    has_memory: ClassVar[bool] = False  # an output depends on the episode's earlier observations
    runs_itself: ClassVar[bool] = False  # in the user's code, so no back end would be faster
    export_formats: ClassVar[tuple[str, ...]] = ()  # the endings that `export` writes
    has_nonlinearity = True
    has_running_buffers = False  # they follow what training episodes measure
    fingerprint = 0  # a checksum of any weights that are not among the parameters

    def __init__(self, keys: NetworkKeys, observations: Space, actions: Space) -> None:
        self.keys, self.name, self.nonlinearity = keys, keys.network, keys.nonlin_name
        self.observations, self.actions = observations, actions

    @classmethod
    @abc.abstractmethod
    def suits(cls, observations: Space, actions: Space) -> bool: ...

    @abc.abstractmethod
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The parts of the flat vector, in order. They are named "layer.part"."""

    @abc.abstractmethod
    def policy(self, buffers: Arrays, backend: str) -> Policy:
        """`backend` is one that `choose_backend` gave."""

    # Building it, from a configuration or from a snapshot.

    @classmethod
    def optional_keys(cls, name: str) -> dict[str, Any]:
        """Which of the keys that may be None it takes, with their defaults."""
        return {}

    @classmethod
    def build(cls, keys: NetworkKeys, observations: Space, actions: Space) -> "Network":
        """For spaces that it suits. This may import a module that the keys name."""
        return cls(keys, observations, actions)

    def describe(self) -> dict[str, Any]:
        """The entries of a snapshot's header from which `from_header` builds it."""
        return {"spaces": [self.observations.model_dump(), self.actions.model_dump()]}

    @classmethod
    def from_header(cls, keys: NetworkKeys, header: Mapping[str, Any]) -> "Network":
        """It imports nothing that the header names. Raises KeyError, TypeError or ValueError."""
        return cls(keys, *map(Space.parse, header["spaces"]))

    def ready(self, allow_import: bool) -> "Network":
        """One from a header, made able to play. Refused if that takes an import without consent."""
        return self

    def fits(self, observations: Space, actions: Space) -> bool:
        """Whether its parameters can play a task with these spaces."""
        return (observations, actions) == (self.observations, self.actions)

    def chooser(self) -> Callable[[Vector], Any]:
        """From its outputs to an action."""
        return self.actions.chooser(self.keys.scale_actions, bool(self.keys.squash_actions))

    def warnings(self) -> Iterator[str]:
        """About keys that it cannot follow."""
        yield from ()

    # Its parameters.

    @property
    def size(self) -> int:
        return sum(self.layer_sizes())

    def layer_sizes(self) -> list[int]:
        """How many parameters each layer has, in the vector's order."""
        sizes = Counter[str]()
        for name, shape in self.shapes().items():
            sizes[name.partition(".")[0]] += math.prod(shape)
        return list(sizes.values())

    def initial_distribution(self) -> tuple[Vector, Vector]:
        """The mean and the standard deviation of each parameter at the start."""
        return np.zeros(self.size, np.float32), np.zeros(self.size, np.float32)

    # Its buffers: the named arrays that a policy needs beside its parameters, and is saved with.

    def initial_buffers(
        self, environment: Environment, seed: int, probability: float, hook: Hook
    ) -> Arrays:
        """Made on rank 0. It may play for seconds, if it calls `hook` every few milliseconds.

        `probability` is the key `virtual_batch_probability`.
        """
        return {}

    def frames_spent_on(self, buffers: Arrays) -> int:
        """How many of the frames that made the initial buffers count as training."""
        return 0

    def checked_buffers(self, buffers: Arrays) -> Arrays:
        """Those from a file, as a policy takes them. Raises KeyError or ValueError."""
        return buffers

    def updated_buffers(self, buffers: Arrays, measurements: Iterable[Arrays]) -> Arrays:
        """Running buffers after an iteration, from each of its training episodes in task order."""
        raise NotImplementedError

    # What runs it.

    def choose_backend(self, backend: str | None) -> str:
        """The given back end if it can run this network here, or the fastest that can."""
        if backend is None:
            return "numpy" if kernel.why_missing() else "native"
        backend = choose(backend, BACKENDS, "back end")
        if backend == "native" and kernel.why_missing():
            raise UsageError(f"The back end is 'native', but {kernel.why_missing()}.")
        if backend == "tensorflow":
            require_tensorflow()
        return backend

    def policy_bytes(self, backend: str) -> int:
        """About how much memory a policy takes."""
        return 4 * self.size

    def actor_critic(self, critic: Critic) -> ActorCritic:
        """The network in the form that a gradient method trains."""
        raise UsageError(
            f"Gradients cannot train the network {self.name}, whose layers es does not know. Choose"
            " an ES; or Nature, Small, Tiny, Linear, MLP or an es.Architecture."
        )

    def export(
        self, ending: str, parameters: Vector, buffers: Arrays, metadata: Mapping[str, str]
    ) -> bytes:
        """A model file, for an ending in `export_formats`. It refuses any other."""
        raise UsageError(
            f"The network {self.name} has no model to export. In Python, es.load(PATH).parameters"
            " gives its vector."
        )
