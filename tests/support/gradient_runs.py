"""Short runs of the gradient learners."""

import json

from launching import outcome

import es
from es.learners.gradient.trainer import Weights
from es.storage.checkpoints import newest_checkpoint


def given(keys):
    return {key: value for key, value in keys.items() if value is not None}


def train_here(folder, **keys):
    return es.train(given(keys), run_dir=folder, progress="none")


def logged(folder, name="metrics"):
    return list(map(json.loads, (folder / f"{name}.jsonl").read_text().splitlines()))


def assert_same_run(folder, other):
    assert outcome(folder) == outcome(other)
    states = [newest_checkpoint(each).state for each in (folder, other)]
    for name in Weights._fields:
        assert states[0][name].tobytes() == states[1][name].tobytes()
