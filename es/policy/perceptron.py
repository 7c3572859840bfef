"""The networks Linear and MLP: dense layers on a flat, standardised observation."""

import abc
import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from es.core.arrays import Arrays, Observation, Vector
from es.core.schema import Schema
from es.policy import statistics
from es.policy.base import Network, Policy, fastest_backend
from es.policy.spaces import Space

PERCEPTRONS = {"Linear": (), "MLP": (64, 64)}  # and their default hidden layers
MOST_WIDTH = 1 << 24  # the kernel's limit on inputs and outputs
_OUTPUT_GAIN = 0.01  # so that an MLP's first actions follow its perturbation

Hidden = Annotated[
    tuple[Annotated[int, Field(ge=1, le=4096)], ...],
    BeforeValidator(lambda x: [x] if isinstance(x, int) else x),
    Field(max_length=8),
]


class Dense(NamedTuple):
    """Views of one layer's parameters."""

    weights: Vector  # (in, out)
    bias: Vector  # zeros that are no parameters, in Linear


class Perceptron(Schema):
    """An architecture. Without hidden layers it is Linear, which has no bias either."""

    observations: Space
    hidden: Hidden
    actions: Space
    is_normalized: bool
    """Whether it has statistics, which follow the training episodes' observations."""

    @property
    def widths(self) -> tuple[int, ...]:
        return (self.observations.size, *self.hidden, self.actions.size)

    @property
    def layer_sizes(self) -> list[int]:
        return [(a + bool(self.hidden)) * b for a, b in itertools.pairwise(self.widths)]

    @property
    def size(self) -> int:
        return sum(self.layer_sizes)

    def layers(self, parameters: Vector) -> list[Dense]:
        if parameters.shape != (self.size,):
            raise ValueError(f"expected {self.size} parameters, not {parameters.shape}")
        layers, rest = [], parameters
        for inputs, outputs in itertools.pairwise(self.widths):
            weights, bias, rest = np.split(rest, [inputs * outputs, (inputs + 1) * outputs])
            bias = bias if self.hidden else np.zeros(outputs, np.float32)
            layers.append(Dense(weights.reshape(inputs, outputs), bias))
        return layers

    def standardisation(self, buffers: Arrays) -> Vector:
        """(2, inputs): the mean that is taken off each input, and the scale that follows."""
        fixed = statistics.initial_statistics(self.observations.size)
        return statistics.standardisation(buffers if self.is_normalized else fixed)


class PerceptronPolicy(Policy):
    """What its back ends share: flattening, keeping count of what was seen, and the action."""

    def __init__(self, architecture: Perceptron, buffers: Arrays) -> None:
        self._architecture, space = architecture, architecture.observations
        self._choose = architecture.actions.chooser()
        self._outputs = np.zeros(architecture.actions.size, np.float32)
        self._block = np.zeros((statistics.block_rows(space.size), space.size), np.float32)
        # Views made once, since indexing would cost a step as much as the network does.
        self._rows = [
            (row, row if space.choices else row.reshape(space.shape)) for row in self._block
        ]
        self._first_state = space.first if space.choices else None
        self._filled = 0
        self.use_buffers(buffers)

    @abc.abstractmethod
    def _load(self, parameters: Vector, standardisation: Vector) -> None: ...

    _forward: Callable[[Vector, Vector], None]  # from a flat input, into the outputs

    def use_buffers(self, buffers: Arrays) -> None:
        self._buffers, self._standardisation = buffers, self._architecture.standardisation(buffers)
        self._filled, self._sums = 0, np.zeros((3, self._block.shape[1]))

    def load(self, parameters: Vector) -> None:
        self._load(parameters, self._standardisation)

    def outputs(self, observation: Observation) -> Vector:
        self.act(observation)
        return self._outputs.copy()

    def act(self, observation: Observation) -> Any:
        if self._filled == len(self._rows):
            self._add_up()
        row, shaped = self._rows[self._filled]
        self._filled += 1
        if self._first_state is None:
            shaped[...] = observation
        else:
            row[...] = 0
            row[observation - self._first_state] = 1
        self._forward(row, self._outputs)
        return self._choose(self._outputs)

    def take_measurements(self) -> Arrays:
        self._add_up()
        sums, self._sums = self._sums, np.zeros_like(self._sums)
        return {"observation_sums": sums} if self._architecture.is_normalized else {}

    def _add_up(self) -> None:
        if self._filled and self._architecture.is_normalized:
            self._sums += statistics.sums_of(self._block[: self._filled], self._buffers)
        self._filled = 0


@dataclass
class PerceptronNetwork(Network):
    architecture: Perceptron
    nonlinearity: str
    needs_pixels = False

    def __post_init__(self) -> None:
        self.size = self.architecture.size
        self.has_running_buffers = self.architecture.is_normalized

    def initial_distribution(self) -> tuple[Vector, Vector]:
        """Linear starts at zero. An MLP's weights are N(0, 1 / inputs), and its biases 0."""
        deviation = np.zeros(self.size, np.float32)
        if self.architecture.hidden:
            layers = self.architecture.layers(deviation)
            for layer in layers:
                layer.weights[...] = 1 / math.sqrt(len(layer.weights))
            layers[-1].weights[...] *= _OUTPUT_GAIN
        return np.zeros(self.size, np.float32), deviation

    def initial_buffers(self, collect_batch: Callable[[], Observation]) -> Arrays:
        space = self.architecture.observations
        deviation = 255.0 if space.dtype == "uint8" else 1.0
        is_normalized = self.architecture.is_normalized
        return statistics.initial_statistics(space.size, deviation) if is_normalized else {}

    def updated_buffers(self, buffers: Arrays, measurements: Iterable[Arrays]) -> Arrays:
        return statistics.merged(buffers, (each["observation_sums"] for each in measurements))

    def layer_sizes(self) -> list[int]:
        return self.architecture.layer_sizes

    def choose_backend(self, backend: str | None) -> str:
        return fastest_backend(backend)

    def policy(self, buffers: Arrays, backend: str | None = None) -> PerceptronPolicy:
        from es.policy.backends.dense import POLICIES

        return POLICIES[self.choose_backend(backend)](self.architecture, self.nonlinearity, buffers)
