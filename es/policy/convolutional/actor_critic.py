"""The actor and critic for pixels, and their conversion to and from a snapshot's layout."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from es import exact
from es.core.arrays import OBSERVATION_SHAPE, Arrays, Observation, Vector
from es.core.tensorflow import import_tensorflow
from es.policy.actor_critic import ActorCritic, layer_parts
from es.policy.convolutional.architecture import VARIANCE_FLOOR, WEIGHT_DEVIATION, Architecture
from es.policy.convolutional.numpy import NumpyPolicy
from es.policy.convolutional.tensorflow import moments

_WHITE = 255


class ConvolutionalActorCritic(ActorCritic):
    """ReLU layers on pixels / 255. Any critic is one more output of the last hidden layer."""

    is_discrete = True
    input_bytes = 1

    def __init__(self, architecture: Architecture, actions: int, has_critic: bool) -> None:
        self._architecture, self._actions = architecture, actions
        self._batch: Observation | None = None
        shapes = architecture.weight_shapes(actions)
        critic = layer_parts([(architecture.hidden, 1)], is_critic=True)
        self.parts = layer_parts(shapes) + critic * has_critic
        # A convolution is a third faster on tiles of its stride, whose pixels become channels.
        self._tiles, side = [], OBSERVATION_SHAPE[0]
        for _, kernel, stride in architecture.convolutions:
            self._tiles.append(math.gcd(side, kernel, stride))
            side = (side - kernel) // stride + 1

    def inputs(self, observations: Observation, buffers: Arrays) -> Observation:
        """As `_tiled`, but faster on bytes: it moves a tile's row as one element."""
        tile, (side, _, frames) = self._tiles[0], OBSERVATION_SHAPE
        pixels, across = np.ascontiguousarray(observations, np.uint8), side // tile
        rows = pixels.reshape(-1, across, tile, side * frames).view(f"V{tile * frames}")
        return rows.swapaxes(2, 3).copy().view(np.uint8)

    def outputs(self, weights: Sequence[Any], inputs: Any) -> list[Any]:
        tf = import_tensorflow()
        matrices, biases = [weights[0] / _WHITE, *weights[2::2]], weights[1::2]
        x = tf.cast(inputs, tf.float32)
        for index in range(hidden := len(self._tiles) + 1):
            x = tf.nn.relu(tf.nn.bias_add(self._sums(index, x, matrices[index]), biases[index]))
        heads = [tf.nn.bias_add(x @ matrices[i], biases[i]) for i in range(hidden, len(biases))]
        return [heads[0], *(values[:, 0] for values in heads[1:])]

    def to_parameters(self, flat: Vector, buffers: Arrays) -> Vector:
        """relu(z + bias) = deviation x relu((z - mean) / deviation + (mean + bias) / deviation).

        So the last term is beta, and the first factor moves into the next layer's weights.
        """
        tf, weights = import_tensorflow(), self.split(flat)
        parameters = np.empty(self._architecture.size(self._actions), np.float32)
        if self._batch is not buffers["virtual_batch"]:
            self._batch = buffers["virtual_batch"]
            self._batch_inputs = tf.cast(self.inputs(self._batch, buffers), tf.float32)
        x = self._batch_inputs
        unit = np.full(OBSERVATION_SHAPE[-1], 1 / _WHITE, np.float32)  # of each channel of x
        for index, layer in enumerate(self._architecture.layers(parameters, self._actions)):
            matrix, bias = weights[2 * index : 2 * index + 2]
            by_channel = layer.weights.reshape(-1, len(unit), len(bias))
            np.multiply(matrix.reshape(by_channel.shape), unit[:, None], out=by_channel)
            # The norm undoes any factor. With this one, an ES's sigma means what it usually does.
            length = exact.norm(by_channel.reshape(-1)) or 1
            by_channel *= (factor := WEIGHT_DEVIATION * math.sqrt(by_channel.size) / length)
            x, mean, unbiased = _batch_norm(self._sums(index, x, layer.weights))
            unit, centre = np.sqrt(unbiased + VARIANCE_FLOOR) / factor, mean / factor + bias
            if layer.scale is None:
                layer.shift[...] = centre / unit
                x = tf.nn.relu(tf.nn.bias_add(x, layer.shift))
            else:
                layer.shift[...], layer.scale[...] = centre, unit - 1
        return parameters

    def with_parameters(self, flat: Vector, parameters: Vector, buffers: Arrays) -> Vector:
        policy = NumpyPolicy(self._architecture, self._actions, "relu", buffers["virtual_batch"])
        policy.load(parameters)
        weights = self.split(flat := flat.copy())
        for layer, matrix, bias in zip(policy.layers, weights[::2], weights[1::2], strict=False):
            matrix[...] = layer.weights * layer.gain
            bias[...] = layer.shift - layer.mean * layer.gain
        weights[0] *= _WHITE
        return flat

    def _sums(self, index: int, x: Any, matrix: Any) -> Any:
        """Of layer `index`. The first layer's input is in tiles already."""
        tf = import_tensorflow()
        if index >= len(self._tiles):
            return tf.matmul(tf.reshape(x, [-1, matrix.shape[0]]), matrix)
        channels, kernel, stride = self._architecture.convolutions[index]
        tile = self._tiles[index]
        span = kernel // tile
        by_tile = tf.reshape(matrix, [span, tile, span, tile, -1, channels])
        matrix = tf.reshape(tf.transpose(by_tile, [0, 2, 1, 3, 4, 5]), [span, span, -1, channels])
        return tf.nn.conv2d(_tiled(x, tile) if index else x, matrix, stride // tile, "VALID")


def _batch_norm(z: Any) -> tuple[Any, Vector, Vector]:
    """The normalised batch, and each channel's mean and unbiased variance."""
    if z.shape.rank == 4:  # ten times as fast, and precise enough where positions differ
        ones = np.ones(z.shape[-1], np.float32)
        fused = import_tensorflow().compat.v1.nn.fused_batch_norm
        x, mean, unbiased = fused(z, ones, 0 * ones, epsilon=VARIANCE_FLOOR)
    else:
        mean, biased, unbiased = moments(z)
        x = (z - mean) / np.sqrt(biased + VARIANCE_FLOOR)
    return x, np.asarray(mean), np.asarray(unbiased)


def _tiled(images: Any, tile: int) -> Any:
    return import_tensorflow().nn.space_to_depth(images, tile) if tile > 1 else images
