"""Linear and MLP on each back end."""

import abc
import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from es.core.arrays import Arrays, Observation, Vector
from es.core.tensorflow import import_tensorflow
from es.policy.base import FUNCTIONS, NotANumber, Policy
from es.policy.perceptron import statistics
from es.policy.perceptron.architecture import Perceptron

_FLOAT32 = np.dtype(np.float32)


class PerceptronPolicy(Policy):
    """What its back ends share: flattening, keeping count of what was seen, and the action."""

    def __init__(self, architecture: Perceptron, buffers: Arrays) -> None:
        self._architecture, space = architecture, architecture.observations
        self._choose = architecture.actions.chooser(
            architecture.scales_actions, architecture.squashes_actions
        )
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

    # From a flat input, into the outputs. True if one of them is NaN.
    _forward: Callable[[Vector, Vector], bool]

    def use_buffers(self, buffers: Arrays) -> None:
        self._buffers, self._standardisation = buffers, self._architecture.standardisation(buffers)
        self._filled, self._sums = 0, np.zeros((3, self._block.shape[1]))

    def load(self, parameters: Vector) -> None:
        self._load(parameters, self._standardisation)

    def outputs(self, observation: Observation) -> Vector:
        with contextlib.suppress(NotANumber):
            PerceptronPolicy.act(self, observation)  # a back end's own may not keep them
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
        if self._forward(row, self._outputs):
            raise NotANumber.after(row)
        return self._choose(self._outputs)

    def take_measurements(self) -> Arrays:
        self._add_up()
        sums, self._sums = self._sums, np.zeros_like(self._sums)
        return {"observation_sums": sums} if self._architecture.is_normalized else {}

    def _add_up(self) -> None:
        if self._filled and self._architecture.is_normalized:
            self._sums += statistics.sums_of(self._block[: self._filled], self._buffers)
        self._filled = 0


class NumpyPerceptron(PerceptronPolicy):
    """The definition that the others are tested against."""

    def __init__(self, architecture: Perceptron, nonlinearity: str, buffers: Arrays) -> None:
        super().__init__(architecture, buffers)
        self._function = FUNCTIONS[nonlinearity]

    def _load(self, parameters: Vector, standardisation: Vector) -> None:
        self._layers = self._architecture.layers(parameters.copy())
        self._mean, self._scale = standardisation

    def _forward(self, flat: Vector, out: Vector) -> bool:
        x = self._architecture.clipped((flat - self._mean) * self._scale)
        for weights, bias in self._layers[:-1]:
            x = self._function(x @ weights + bias)
        out[:] = x @ self._layers[-1].weights + self._layers[-1].bias
        return bool(np.isnan(out).any())


class NativePerceptron(PerceptronPolicy):
    """`path` forces a kernel path, which changes no bit."""

    is_recurrent = False

    def __init__(
        self, architecture: Perceptron, nonlinearity: str, buffers: Arrays, path: str | None = None
    ) -> None:
        from es.kernel import _native

        super().__init__(architecture, buffers)
        self._layers = _native.DenseLayers(
            architecture.widths,
            bool(architecture.hidden),
            nonlinearity,
            path,
            architecture.clip or np.inf,
            self.is_recurrent,
        )
        self._forward = self._layers.forward
        actions, self._bounds = architecture.actions, b""
        is_scaled = architecture.squashes_actions or (
            architecture.scales_actions and actions.span()
        )
        if (
            actions.dtype == "float32"
            and len(actions.shape) == 1
            and not (is_scaled or architecture.observations.choices)
        ):
            self._bounds = np.array([actions.low, actions.high], np.float32).tobytes()

    def act(self, observation: Observation) -> Any:
        """MuJoCo's kind of step is one call, since NumPy's would take a tenth of its time."""
        if self._bounds and self._filled < len(self._rows):
            row = self._rows[self._filled][0]
            if action := self._layers.control(observation, row, self._bounds):
                self._filled += 1
                return np.frombuffer(action, _FLOAT32)
        return super().act(observation)

    def _load(self, parameters: Vector, standardisation: Vector) -> None:
        self._layers.load(parameters, standardisation)


class TensorFlowPerceptron(PerceptronPolicy):
    def __init__(self, architecture: Perceptron, nonlinearity: str, buffers: Arrays) -> None:
        super().__init__(architecture, buffers)
        tf = import_tensorflow()
        zeros = np.zeros(architecture.size, np.float32)
        with tf.device("CPU"):
            self._variables = list(map(tf.Variable, self._arrays(zeros, self._standardisation)))
        mean, scale, *layers = self._variables

        def forward(flat: Any) -> Any:
            with tf.device("CPU"):
                x = (flat[None] - mean) * scale
                if clip := architecture.clip:
                    x = tf.clip_by_value(x, -clip, clip)
                for index in range(0, len(layers), 2):
                    x = getattr(tf.nn, nonlinearity)(x) if index else x
                    x = tf.matmul(x, layers[index]) + layers[index + 1]
                return x[0]

        flat = tf.TensorSpec(mean.shape, tf.float32)
        self._graph = tf.function(forward, autograph=False).get_concrete_function(flat)
        self._tensor = tf.constant

    def _load(self, parameters: Vector, standardisation: Vector) -> None:
        arrays = self._arrays(parameters, standardisation)
        for variable, array in zip(self._variables, arrays, strict=True):
            variable.assign(array)

    def _forward(self, flat: Vector, out: Vector) -> bool:
        out[:] = self._graph(self._tensor(flat)).numpy()
        return bool(np.isnan(out).any())

    def _arrays(self, parameters: Vector, standardisation: Vector) -> list[Vector]:
        """Copies, since a variable may share the memory of the array that it was given."""
        layers = [array for layer in self._architecture.layers(parameters) for array in layer]
        return [array.copy() for array in (*standardisation, *layers)]


POLICIES: dict[str, Callable[[Perceptron, str, Arrays], PerceptronPolicy]] = {
    "native": NativePerceptron,
    "numpy": NumpyPerceptron,
    "tensorflow": TensorFlowPerceptron,
}
