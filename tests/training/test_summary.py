"""The figures that a run shows are what their words say."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from launching import POLE

import es
from es.cluster.world import World
from es.core.records import Progress
from es.learners.base import Experience
from es.training.announcements import Tally
from es.training.measuring import measure_iteration

RUN = POLE | {"iterations": 1, "snapshot_episodes": 30, "protocol": {"max_steps": 3}}


def summary(capsys, label):
    return next(line for line in capsys.readouterr().out.splitlines() if line.startswith(label))


def test_the_summary_counts_episodes_by_their_actions(tmp_path, capsys):
    es.train(RUN, run_dir=tmp_path)
    first = json.loads((tmp_path / "evaluations.jsonl").read_text().splitlines()[0])
    assert first["distinct_episodes"] == 1  # a Linear network starts at zero, and pushes one way
    assert "(mean of 30, 1 distinct with 1 score," in summary(capsys, "Score before")


def test_the_best_score_is_marked_as_selected(tmp_path, capsys):
    es.train(RUN, run_dir=tmp_path)
    assert "a selection score" in summary(capsys, "Best snapshot")


def test_a_start_from_a_snapshot_is_not_called_untrained(tmp_path, capsys):
    es.train(RUN, run_dir=tmp_path / "a")
    assert summary(capsys, "Score").startswith("Score untrained: 3.0")
    es.train(RUN | {"init_from": tmp_path / "a"}, run_dir=tmp_path / "b")
    assert summary(capsys, "Score").startswith("Score of the starting snapshot: 3.0")


def test_shares_of_time_stay_within_the_whole_when_rank_0_begins_late():
    class Pair(World):
        def allgather_rows(self, row):
            other = row.copy()
            other.view(float)[-1] = 30  # seconds of waiting, most of them before rank 0 began
            return np.array([row, other])

    learner = SimpleNamespace(step=lambda timers: Experience([], 1, {}), parameters=np.zeros(1))
    times = iter([0.0])
    result = measure_iteration(Pair(), learner, Progress(), 1, lambda: next(times, 10.0))
    assert sum(result.timers.values()) == pytest.approx(result.iteration_seconds)
    tally = Tally()
    tally.add(result, 1)
    assert "Ranks waited 100% of the time" in tally.advice(ranks=2)
