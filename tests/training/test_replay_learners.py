"""Whole runs of DQN and SAC."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from gradient_runs import assert_same_run, given, logged, train_here
from launching import TINY, contents, exhaustive, launch, train_many, training_many

import es
from es.commands import main
from es.storage import replay_files
from es.storage.checkpoints import newest_checkpoint

pytestmark = pytest.mark.usefixtures("plugins")

# An iteration has 64 steps, so the buffer holds three, and the second begins to learn.
SETTINGS = {"rollout_steps": 16, "buffer_size": 192, "warmup_steps": 64, "minibatch_size": 8}
SETTINGS |= {"updates_per_step": 0.125, "target_interval": 3, "learning_rate": 0.003}
COMMON = TINY | {"noise_size": None, "iterations": 8, "checkpoint_every": 0, "settings": SETTINGS}
FLAT = {"network": None, "virtual_batch_probability": None, "hidden": [8]}
DQN = COMMON | {"optimizer": "DQN", "game": "Breakout"}
DQN["settings"] = SETTINGS | {"exploration_steps": 256}
RAM = DQN | FLAT | {"game": "Breakout-ram-v4"}
SAC = COMMON | FLAT | {"optimizer": "SAC", "game": "Pendulum-v1"}
DIE_IN_A_WRITE = """
import os
from es.storage import replay_files

def write_or_die(file, *rest, write=replay_files.write_archive):
    write(file, *rest)
    if ".6.npz." in file.name:
        file.truncate(file.tell() // 2)
        os.kill(os.getpid(), 9)

replay_files.write_archive = write_or_die
"""


@pytest.fixture(scope="module")
def pendulum(tmp_path_factory, plugins):
    return train_here(tmp_path_factory.mktemp("sac"), **SAC).folder


@pytest.mark.parametrize("keys", [DQN, SAC, exhaustive(RAM)], ids=["DQN", "SAC", "RAM"])
def test_a_resume_changes_no_weight_and_writes_no_step_twice(tmp_path, keys):
    parts = train_here(tmp_path / "parts", **keys | {"iterations": 7}).folder
    written = (parts / "replay/7.npz").stat().st_ino
    train_here(parts, **keys)
    assert_same_run(parts, train_here(tmp_path / "whole", **keys).folder)
    assert (parts / "replay/7.npz").stat().st_ino == written
    assert "1.npz" not in contents(parts / "replay")


@pytest.mark.mpi
@pytest.mark.exhaustive
@pytest.mark.parametrize("keys", [DQN, SAC], ids=["DQN", "SAC"])
def test_two_ranks_give_the_weights_of_one_even_if_killed_in_a_write_of_the_buffer(tmp_path, keys):
    killed, alone, keys = tmp_path / "killed", tmp_path / "alone", given(keys)
    status, output = launch(training_many([(killed, keys)], 2, first=DIE_IN_A_WRITE), timeout=280)
    assert status != 0 and list(killed.rglob(".6.npz.*.partial")), output
    assert 3 <= newest_checkpoint(killed).progress.iteration <= 5
    assert "Warning" not in train_many([(killed, keys), (alone, keys)])
    assert_same_run(killed, alone)
    assert not list(killed.rglob("*.partial"))


def test_the_previous_checkpoint_still_has_its_buffer(pendulum, tmp_path):
    shutil.copytree(pendulum, folder := tmp_path / "run")
    (folder / "checkpoint.npz").write_bytes(b"damaged")
    train_here(folder, **SAC)
    assert_same_run(folder, pendulum)


def test_a_missing_part_of_the_buffer_is_refused_and_nothing_changes(pendulum, tmp_path):
    shutil.copytree(pendulum, folder := tmp_path / "run")
    (folder / "replay/7.npz").unlink()
    before = contents(folder)
    with pytest.raises(es.UsageError, match=r"7\.npz.*needs the whole replay buffer"):
        train_here(folder, **SAC | {"iterations": 9})
    assert contents(folder) == before


def test_a_fork_takes_the_buffer_along(pendulum, tmp_path):
    parent = train_here(tmp_path / "parent", **SAC | {"iterations": 5}).folder
    fork = ["train", "--fork", str(parent), "--run-dir", str(tmp_path / "fork")]
    assert main([*fork, "--iterations", "8"]) == 0
    saved = [newest_checkpoint(each).state for each in (tmp_path / "fork", pendulum)]
    assert np.array_equal(saved[0]["weights"], saved[1]["weights"])


def test_a_buffer_of_format_1_opens():
    arrays = replay_files.read(Path(__file__).parents[1] / "data/replay_version_1", 1)
    assert arrays["frames.0"].shape == (17, 3)
    assert arrays["steps.3"][:, :2].tolist() == [[step, step + 1] for step in range(16)]


def test_sacs_snapshot_is_its_actors_mean_and_exports_and_starts_an_es(pendulum, tmp_path):
    agent, weights = es.load(pendulum), newest_checkpoint(pendulum).state["weights"]
    first, bias, second, last = np.split(weights[:50], [24, 32, 48])
    seen = 30 * np.random.RandomState(0).randn(20, 3).astype(np.float32)
    means = np.maximum(seen @ first.reshape(3, 8) + bias, 0) @ second.reshape(8, 2) + last
    expected = 2 * np.tanh(means[:, :1])
    assert np.abs(means[:, 0]).max() > 0.5  # where tanh bends
    assert np.array([agent.act(each) for each in seen]) == pytest.approx(expected, abs=1e-4)
    agent.export(path := tmp_path / "agent.onnx")
    exported = onnxruntime.InferenceSession(path).run(None, {"observations": seen})[-1]
    assert exported == pytest.approx(expected, abs=1e-4)

    keys = {"init_from": pendulum, "iterations": 1, "noise_size": 1000, "snapshot_episodes": 1}
    evolved = train_here(tmp_path / "es", **keys, seed=1, population=4).folder
    assert (
        logged(evolved, "evaluations")[0]["scores"] == logged(pendulum, "evaluations")[-1]["scores"]
    )


def test_it_logs_its_losses_after_the_warm_up_and_is_reported(pendulum, tmp_path, capsys):
    lines = logged(pendulum)
    assert [line["frames"] for line in lines] == [64 * n for n in range(1, 9)]
    assert [line["critic_loss"] is None for line in lines] == [True] + [False] * 7
    assert lines[-1]["temperature"] < lines[1]["temperature"] < 1
    assert main(["report", str(pendulum), "--panels", "q_mean", "-o", f"{tmp_path}/q.png"]) == 0
    assert "final snapshot" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (SAC | {"optimizer": "DQN"}, "are continuous. Choose SAC"),
        (SAC | {"game": "CartPole-v1"}, "Choose DQN, PPO"),
        (SAC | {"squash_actions": False}, "needs squash_actions"),
        (SAC | {"network": "GRU"}, "a network with memory"),
        (DQN | {"settings": {"buffer_size": "10B"}}, "Lower settings.buffer_size"),
        (DQN | {"settings": {"shards": 3}}, "must divide both"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, keys, message):
    with pytest.raises(es.UsageError, match=message):
        train_here(tmp_path / "run", **keys)
    assert not (tmp_path / "run").exists()
