"""Runs of the recommended configuration, shortened."""

import functools
import json

import psutil
import pytest
from launching import (
    ROOT,
    finish,
    iterations_logged,
    outcome,
    rank_processes,
    started,
    train,
    training,
    wait_until,
)

import es
from es.core.errors import UsageError
from es.envs.atari import survey
from es.envs.atari.native import NativeEmulator
from es.kernel import _native
from es.policy.fovea.policies import NativeFovea

CONFIG = json.loads((ROOT / "configurations/recommended.json").read_text()) | {
    "game": "Asterix",
    "seed": 1,
    "population": 4,
    "iterations": 5,  # by which it has grown
    "protocol": {"max_steps": 100},
    "noise_size": 300_000,
    "snapshot_episodes": 2,
    "sticky_episodes": 0,
    "tensorboard": False,
}
CONFIG["training"] |= {"max_steps": 100, "patience": 60}


def run(folder, **changes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(survey, "_STEPS", 150)
        return es.train(CONFIG | changes, run_dir=folder, progress="none")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return run(tmp_path_factory.mktemp("fovea")).folder


@pytest.mark.parametrize("changes", [{"emulator": "ale"}, {"backend": "numpy"}])
def test_the_emulator_and_the_back_end_change_no_bit(whole, tmp_path, changes):
    run(tmp_path, **changes)
    assert outcome(tmp_path) == outcome(whole)  # the snapshot holds the tables


def test_a_resumed_run_is_the_same(whole, tmp_path):
    run(tmp_path, iterations=2)
    es.train({"iterations": 5}, run_dir=tmp_path, progress="none")  # which does not calibrate
    resumed, expected = outcome(tmp_path), outcome(whole)
    assert (resumed["snapshot"], resumed["episodes"]) == (
        expected["snapshot"],
        expected["episodes"],
    )
    assert spent_outside_episodes(tmp_path) == spent_outside_episodes(whole)


def spent_outside_episodes(folder):
    last = json.loads((folder / "metrics.jsonl").read_text().splitlines()[-1])
    return last["frames"] - 4 * last["steps"]


def test_the_calibration_counts_as_frames_in_the_run_that_made_it(whole, tmp_path):
    assert spent_outside_episodes(whole) > 150 * 4
    brief = run(tmp_path / "brief", iterations=None, frames=100)
    assert iterations_logged(brief.folder) == 1
    assert spent_outside_episodes(brief.folder) == spent_outside_episodes(whole)
    heir = run(tmp_path / "heir", iterations=1, init_from=str(whole))
    assert spent_outside_episodes(heir.folder) == 0


def test_its_snapshot_replays_with_the_recorded_scores(whole):
    assert es.load(whole).play(episodes=2) == outcome(whole)["evaluations"][-1][1]


@pytest.mark.parametrize("path", _native.paths()[1:])
def test_every_other_kernel_path_gives_the_same_run(whole, tmp_path, monkeypatch, path):
    for kind in (NativeFovea, NativeEmulator):
        monkeypatch.setattr(kind, "__init__", functools.partialmethod(kind.__init__, path=path))
    run(tmp_path)
    assert outcome(tmp_path) == outcome(whole)


@pytest.mark.mpi
@pytest.mark.exhaustive
def test_three_ranks_and_a_kill_give_the_run_of_one_rank(tmp_path):
    killed, keys = tmp_path / "killed", CONFIG | {"checkpoint_every": 0}
    with started(training(killed, 3, **keys | {"iterations": 10**6})) as job:
        wait_until(lambda: iterations_logged(killed) >= 3, job)
        processes = rank_processes(job)
        processes[1].kill()
        assert finish(job)[0] != 0
        psutil.wait_procs(processes.values(), timeout=5)
    keys["iterations"] = iterations_logged(killed) + 2
    assert "Resuming after" in train(killed, 3, **keys)
    train(tmp_path / "whole", **keys)
    assert outcome(killed) == outcome(tmp_path / "whole")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"protocol": {"observation": "ram"}}, "protocol.observation=screen"),
        ({"network": "Nature", "protocol": {"observation": "screen"}}, "network=Fovea"),
        ({"backend": "tensorflow"}, "native or numpy"),
        ({"game": "CartPole-v1", "training": {}}, "Fovea"),
    ],
)
def test_what_it_cannot_do_is_refused(tmp_path, changes, message):
    with pytest.raises(UsageError, match=message):
        run(tmp_path, **changes)
