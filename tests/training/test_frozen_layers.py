"""Frozen layers keep their first parameters, and the optimizer sees only the others."""

import json

import numpy as np
import pytest
from launching import TINY, outcome

import es
from es.optimizers import ASK_AND_TELL
from es.storage.checkpoints import newest_checkpoint

pytestmark = pytest.mark.usefixtures("plugins")
# Its layers have 4 x 8 + 8, 8 x 3 + 3 and 3 x 2 + 2 parameters.
POLE = {"game": "CartPole-v1", "hidden": [8, 3], "seed": 1, "population": 8, "iterations": 2}
POLE |= {"noise_size": "100k", "snapshot_episodes": 1, "tensorboard": False}


def train(keys, folder):
    run = es.train(keys, run_dir=folder, progress="none")
    return run.parameters, newest_checkpoint(folder).initial_parameters


@pytest.mark.parametrize("optimizer", ASK_AND_TELL)
def test_every_optimizer_changes_only_the_later_layers_and_resumes(tmp_path, optimizer):
    keys = POLE | {"optimizer": optimizer, "frozen_layers": 2}
    train(keys | {"iterations": 1}, tmp_path / "parts")
    train(keys, tmp_path / "parts")
    end, start = train(keys, tmp_path / "whole")
    assert outcome(tmp_path / "parts") == outcome(tmp_path / "whole")
    assert np.flatnonzero(end != start)[0] == 67
    assert np.array_equal(train(keys, tmp_path / "whole")[0], end), "when it has nothing to train"


def test_candidates_play_with_the_frozen_layers_that_the_snapshot_holds(tmp_path):
    keys = TINY | {"frozen_layers": 2, "protocol": {"max_steps": 300}, "snapshot_episodes": 4}
    end, start = train(keys, tmp_path)
    assert np.flatnonzero(end != start)[0] == (4 * 4 * 4 + 1) * 16 + (16 + 1) * 16
    recorded = json.loads((tmp_path / "evaluations.jsonl").read_text().splitlines()[-1])["scores"]
    assert any(recorded)
    assert es.load(tmp_path, allow_import=True).play(episodes=4) == recorded


def test_a_snapshots_layers_can_be_frozen(tmp_path):
    trained, _ = train(POLE, tmp_path / "first")
    keys = POLE | {"init_from": tmp_path / "first", "frozen_layers": 1, "seed": 2}
    tuned, _ = train(keys, tmp_path / "second")
    assert np.flatnonzero(tuned != trained)[0] == 40


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        (POLE | {"frozen_layers": 3}, "Lower it to 2 or less"),
        (POLE | {"frozen_layers": 1, "network": "Linear", "hidden": None}, r"Lower it to 0\."),
        ({"objective": "tasks:bowl", "dimension": 5, "frozen_layers": 1}, r"Lower it to 0\."),
    ],
)
def test_a_layer_must_be_left_to_train(tmp_path, keys, remedy):
    with pytest.raises(es.UsageError, match=remedy):
        es.train(keys, run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()
