"""What a network needs to know of a Box or a Discrete space, as data that a snapshot can hold."""

import math
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from es.core.arrays import OBSERVATION_SHAPE, Vector
from es.core.schema import Schema

_UNBOUNDED = float(np.finfo(np.float32).max)  # JSON has no infinity
_FAR = 2**31 - 1  # a bound as large stands for none


class Space(Schema):
    shape: tuple[int, ...] = ()
    dtype: str = "int64"
    choices: int | None = Field(default=None, ge=1)
    """How many values a Discrete space has. None in a Box."""
    first: int = 0
    """The lowest of those."""
    low: tuple[float, ...] | None = None
    """A Box's bounds, flat. They are kept for actions alone."""
    high: tuple[float, ...] | None = None

    @field_validator("dtype")
    @classmethod
    def _is_numeric(cls, name: str) -> str:
        if np.dtype(name).kind not in "biuf":
            raise ValueError("should be a type of number")
        return name

    @staticmethod
    def of(space: gymnasium.Space[Any], with_bounds: bool = False) -> "Space":
        if isinstance(space, gymnasium.spaces.Discrete):
            return Space(choices=int(space.n), first=int(space.start))
        assert isinstance(space, gymnasium.spaces.Box)
        bounds: dict[str, Any] = {
            name: np.clip(bound.astype(np.float64), -_UNBOUNDED, _UNBOUNDED).ravel().tolist()
            for name, bound in (("low", space.low), ("high", space.high))
            if with_bounds
        }
        return Space(shape=space.shape, dtype=str(space.dtype), **bounds)

    @property
    def size(self) -> int:
        """The inputs or outputs that it takes: one for each choice, or each number."""
        return self.choices or math.prod(self.shape)

    def describe(self) -> str:
        return f"{self.choices} choices" if self.choices else f"{self.dtype} {self.shape}"

    def closed_sides(self) -> NDArray[np.bool_]:
        """For each number of a Box: whether it has both bounds."""
        return (np.array(self.low or ()) > -_FAR) & (np.array(self.high or ()) < _FAR)

    def span(self) -> tuple[Vector, Vector] | None:
        """The centre and radius that take outputs of -1 and 1 to a Box's bounds, unless they are.

        With a side open, the radius is 1, and the centre is as near to zero as the Box allows.
        """
        low, high = np.array(self.low or ()), np.array(self.high or ())
        is_closed = self.closed_sides()
        centre = np.where(is_closed, (low + high) / 2, np.clip(0, low, high))
        radius = np.where(is_closed, (high - low) / 2, 1)
        if centre.any() or (radius != 1).any():
            return centre.astype(np.float32), radius.astype(np.float32)
        return None

    def chooser(
        self, is_scaled: bool = False, is_squashed: bool = False
    ) -> Callable[[Vector], Any]:
        """From a network's outputs to a new action: the first maximum, or the Box's nearest."""
        if is_squashed:  # in float64, since processors differ in the last bit
            then = self.chooser(is_scaled)
            return lambda outputs: then(np.tanh(outputs, dtype=float).astype(np.float32))
        if is_scaled and (span := self.span()):
            (centre, radius), choose = span, self.chooser()
            return lambda outputs: choose(outputs * radius + centre)
        if self.choices:
            first = self.first
            return lambda outputs: first + int(outputs.argmax())
        shape, dtype = self.shape, np.dtype(self.dtype)
        low, high = (np.array(bound, np.float64) for bound in (self.low, self.high))
        if dtype.kind != "f":
            return lambda outputs: np.rint(outputs).clip(low, high).astype(dtype).reshape(shape)
        if dtype != np.float32 or len(shape) != 1:
            return lambda outputs: outputs.clip(low, high).astype(dtype).reshape(shape)
        # The usual case, at a third of the cost.
        least, most = low.astype(dtype), high.astype(dtype)
        return lambda outputs: np.minimum(np.maximum(outputs, least), most)


PIXELS = Space(shape=OBSERVATION_SHAPE, dtype="uint8")


def are_pixels_and_choices(observations: Space, actions: Space) -> bool:
    """Whether the spaces are those of the published method, with any number of actions."""
    return observations == PIXELS and actions == Space(choices=actions.size)
