"""The layers of Linear and MLP, and where their parameters lie in the flat vector."""

import itertools
import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from es.core.arrays import Arrays, Vector
from es.core.schema import Schema
from es.envs.spaces import Space
from es.policy.perceptron import statistics

DEFAULT_HIDDEN = (64, 64)

Hidden = Annotated[
    tuple[Annotated[int, Field(ge=1, le=4096)], ...],
    BeforeValidator(lambda x: [x] if isinstance(x, int) else x),
    Field(max_length=8),
]
Clip = Annotated[float, Field(ge=1e-6, le=1e6)]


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
    scales_actions: bool = False
    """Whether outputs of -1 and 1 mean the bounds of a Box of actions."""
    squashes_actions: bool = False
    """Whether outputs pass through tanh before that."""
    clip: Clip | None = None
    """The bound on a standardised input, if it has one."""

    @property
    def widths(self) -> tuple[int, ...]:
        return (self.observations.size, *self.hidden, self.actions.size)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The parts of the flat vector, in order."""
        shapes: dict[str, tuple[int, ...]] = {}
        for number, shape in enumerate(itertools.pairwise(self.widths), 1):
            shapes[f"dense{number}.weights"] = shape
            if self.hidden:
                shapes[f"dense{number}.bias"] = shape[1:]
        return shapes

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes().values()))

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

    def clipped(self, standardised: Vector) -> Vector:
        return standardised.clip(-self.clip, self.clip) if self.clip else standardised
