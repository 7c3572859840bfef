"""GRU on both back ends and as an export, against Keras's own GRU layer."""

import numpy as np
import onnxruntime
import pytest
from launching import exhaustive

from es.core.errors import UsageError
from es.core.tensorflow import import_tensorflow
from es.envs.spaces import Space
from es.kernel import _native
from es.policy.base import NetworkKeys
from es.policy.recurrent.policies import NativeRecurrent
from es.policy.registry import build_network

BOX = Space(shape=(3,), dtype="float32")
RANGE = Space(shape=(2,), dtype="float32", low=(0, -2), high=(1, 2))


def case(seen=BOX, actions=RANGE, hidden=(16, 5), **keys):
    network = build_network(NetworkKeys("GRU", hidden=hidden, **keys), seen, actions)
    random = np.random.RandomState(0)
    parameters = random.normal(0, 0.5, network.size).astype(np.float32)
    buffers = network.initial_buffers(None, 0, 1, None)
    if seen.choices:
        return network, parameters, buffers, seen.first + random.randint(seen.choices, size=9)
    buffers["observation_mean"] += 0.3
    return network, parameters, buffers, random.uniform(0, 3, (9, *seen.shape)).astype(seen.dtype)


def episode(policy, parameters, observations):
    policy.load(parameters)
    policy.reset()
    return np.array([policy.outputs(observation) for observation in observations])


def test_every_path_gives_the_same_bits_which_are_near_numpys_and_a_reset_forgets():
    network, parameters, buffers, observations = case()
    policies = [NativeRecurrent(network.architecture, "tanh", buffers, p) for p in _native.paths()]
    plays = [episode(policy, parameters, observations) for policy in policies * 2]
    assert len({play.tobytes() for play in plays}) == 1
    plain = network.policy(buffers, "numpy")
    for _ in range(2):
        np.testing.assert_allclose(episode(plain, parameters, observations), plays[0], atol=1e-5)
    assert not np.allclose(episode(plain, parameters, observations[1:]), plays[0][1:], atol=1e-3)


def test_it_is_the_gru_of_keras():
    network, parameters, buffers, observations = case(hidden=(7,))
    (cell,), last = network.architecture.cells(parameters)
    layer = import_tensorflow().keras.layers.GRU(7, return_sequences=True)
    layer.build((1, None, 3))
    order = np.r_[7:14, 0:7, 14:21]  # Keras has the update gate first
    weights, bias, recurrent = (array[..., order] for array in cell)
    layer.set_weights([weights, recurrent, np.array([bias, 0 * bias])])
    expected = np.array(layer(observations[None] - 0.3))[0] @ last.weights + last.bias
    found = episode(network.policy(buffers, "native"), parameters, observations)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("ending", [".onnx", exhaustive(".keras")])
@pytest.mark.parametrize(
    ("seen", "actions", "keys"),
    [
        (BOX, RANGE, {"scale_actions": True, "clip_observations": 1}),
        (Space(shape=(2, 4), dtype="uint8"), Space(choices=3), {"hidden": (4,)}),
        (Space(choices=4, first=2), Space(choices=3, first=-1), {}),
    ],
)
def test_an_export_plays_an_episode_as_es_does(ending, seen, actions, keys, tmp_path):
    network, parameters, buffers, observations = case(seen, actions, **keys)
    (path := tmp_path / f"agent{ending}").write_bytes(
        network.export(ending, parameters, buffers, {})
    )
    if ending == ".onnx":
        session = onnxruntime.InferenceSession(path)

        def model(inputs):
            return session.run(None, dict(zip(("observations", "memory"), inputs, strict=True)))
    else:
        model = import_tensorflow().keras.models.load_model(path)
    memory, choose = np.zeros((1, sum(network.keys.hidden)), np.float32), network.chooser()
    plays = episode(network.policy(buffers, "native"), parameters, observations)
    for observation, outputs in zip(observations, plays, strict=True):
        values, memory, *chosen = map(np.array, model([np.array([observation]), memory]))
        expected = outputs if actions.choices else choose(outputs)
        np.testing.assert_allclose(values[0], expected, atol=1e-4)
        assert np.ravel(chosen).tolist() == [choose(outputs)] * bool(actions.first)


def test_what_it_cannot_do_is_refused():
    network = case()[0]
    with pytest.raises(UsageError, match="Give GRU a layer"):
        case(hidden=())
    with pytest.raises(UsageError, match="does not run on TensorFlow"):
        network.choose_backend("tensorflow")
    with pytest.raises(UsageError, match="with memory"):
        network.actor_critic("state")
