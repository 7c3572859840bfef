"""clip_observations, in every form of a network."""

import numpy as np
import onnxruntime
import pytest

import es
from es.core.tensorflow import import_tensorflow
from es.envs.registry import make_task
from es.kernel import _native
from es.policy.base import NetworkKeys
from es.policy.perceptron.policies import NativePerceptron
from es.policy.perceptron.statistics import COUNT, MEAN, VARIANCE
from es.policy.registry import build_network
from es.storage.snapshots import Snapshot, write_snapshot


@pytest.mark.parametrize("clip", [10, None])
def test_back_ends_gradients_and_exports_see_the_same_inputs(tmp_path, clip):
    task = make_task("CartPole-v1").resolved()
    network = build_network(NetworkKeys("Linear", clip_observations=clip), *task.open().spaces)
    buffers = {COUNT: np.array(9.0), MEAN: np.ones(4), VARIANCE: np.array([4, 0.25, 1, 0])}
    seen = np.array([[827, -9, 3, 50], [-99, 2, 11.5, 1]], np.float32)
    inputs = np.array([[413, -20, 2, 0], [-50, 2, 10.5, 0]]).clip(-(clip or 999), clip)
    parameters = np.arange(8, dtype=np.float32)
    expected = pytest.approx(inputs @ parameters.reshape(4, 2))

    assert np.array_equal(network.actor_critic("state").inputs(seen, buffers), inputs)
    policies = [network.policy(buffers, backend) for backend in ("numpy", "tensorflow")]
    policies += [NativePerceptron(network.architecture, "elu", buffers, p) for p in _native.paths()]
    for policy in policies:
        policy.load(parameters)
        assert policy.batch_outputs(seen) == expected

    write_snapshot(tmp_path / "agent.npz", Snapshot(parameters, buffers, task, network))
    agent = es.load(tmp_path / "agent.npz")
    assert agent.action_values(seen) == expected
    agent.export(path := tmp_path / "agent.onnx")
    assert onnxruntime.InferenceSession(path).run(None, {"observations": seen})[0] == expected
    agent.export(path := tmp_path / "agent.keras")
    assert import_tensorflow().keras.models.load_model(path)(seen).numpy() == expected
