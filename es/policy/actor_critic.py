"""What a gradient method trains: a run's network with plain biases, and a critic, in TensorFlow."""

import abc
import itertools
import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from es import exact
from es.core.arrays import Arrays, Observation, Vector
from es.core.tensorflow import import_tensorflow

# What it gives the value of. Without one, the actor's outputs are the values of its actions.
Critic: TypeAlias = Literal["state", "action"] | None
_HIDDEN_GAIN, _ACTION_GAIN, _VALUE_GAIN = math.sqrt(2), 0.01, 1.0


class Part(NamedTuple):
    """One array of weights."""

    shape: tuple[int, ...]
    gain: float = 0.0  # it starts as an orthogonal matrix times this


def layer_parts(shapes: Sequence[tuple[int, ...]], is_critic: bool = False) -> list[Part]:
    """The weights and the bias of each layer."""
    gains = [*[_HIDDEN_GAIN] * (len(shapes) - 1), _VALUE_GAIN if is_critic else _ACTION_GAIN]
    pairs = zip(shapes, gains, strict=True)
    return [part for shape, gain in pairs for part in (Part(shape, gain), Part(shape[-1:]))]


class ActorCritic(abc.ABC):
    """Stateless. Its weights are the actor's, the critic's, and any log deviations of actions."""

    parts: list[Part]
    is_discrete: bool
    input_bytes = 4  # for each number of an observation
    is_small = False  # so that calling an operation costs more than its arithmetic, and XLA pays

    @property
    def size(self) -> int:
        return sum(math.prod(part.shape) for part in self.parts)

    def split(self, flat: Vector) -> list[Vector]:
        """Views, by `parts`."""
        ends = list(itertools.accumulate(math.prod(part.shape) for part in self.parts))
        pieces = zip(np.split(flat, ends[:-1]), self.parts, strict=True)
        return [piece.reshape(part.shape) for piece, part in pieces]

    def initial_weights(self, seed: int) -> Vector:
        tf, random = import_tensorflow(), exact.stream(seed, "orthogonal weights")
        flat = np.zeros(self.size, np.float32)
        for view, (shape, gain) in zip(self.split(flat), self.parts, strict=True):
            if gain:
                rows, columns = math.prod(shape[:-1]), shape[-1]
                normal = random.standard_normal((max(rows, columns), min(rows, columns)))
                # NumPy's QR would follow the number of threads that BLAS has.
                q, r = map(np.asarray, tf.linalg.qr(normal.astype(np.float32)))
                q = gain * q * np.sign(np.diag(r))
                view[...] = (q if rows >= columns else q.T).reshape(shape)
        return flat

    @abc.abstractmethod
    def inputs(self, observations: Observation, buffers: Arrays) -> Observation:
        """A batch as `outputs` takes it."""

    @abc.abstractmethod
    def outputs(self, weights: Sequence[Any], inputs: Any) -> list[Any]:
        """Tensors: the actor's (batch, outputs), and any critic of states' values (batch,)."""

    @abc.abstractmethod
    def to_parameters(self, flat: Vector, buffers: Arrays) -> Vector:
        """The actor, as the parameters of the run's network."""

    @abc.abstractmethod
    def with_parameters(self, flat: Vector, parameters: Vector, buffers: Arrays) -> Vector:
        """The weights, with the actor replaced by a snapshot's."""
