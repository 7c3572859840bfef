"""The small copies of runs that the repository keeps give the reports of the whole ones."""

import json
import re
import shlex
import sys

import pytest
from launching import ROOT, launch, sample

import es
from es.commands import main
from es.storage import pretrained
from es.storage.identity import Identity, read_identity, write_identity

POLE = {"game": "CartPole-v1", "seed": 1, "population": 2, "noise_size": "100k"}
POLE |= {"protocol": {"max_steps": 30}, "snapshot_episodes": 2, "tensorboard": False}


def keep(runs, copies):
    return launch([sys.executable, ROOT / "benchmarks/keep_results.py", runs, copies])


def test_a_copy_has_the_scores_of_its_run_and_never_replaces_one(tmp_path):
    run, copy = tmp_path / "runs/a", tmp_path / "copies/a"
    es.train(POLE | {"iterations": 100}, run_dir=run, progress="none")
    write_identity(run, Identity(code={"toy:f": "1"}))
    assert keep(run.parent, copy.parent)[0] == 0
    assert read_identity(copy) == read_identity(run)
    assert len((copy / "metrics.jsonl").read_text().splitlines()) < 60
    for at in (None, 2000):
        (whole,), (kept,) = (es.read_results(folder, at=at) for folder in (run, copy))
        assert whole["source"] == ("snapshot" if at else "final")
        assert kept | {"path": None} == pytest.approx(whole | {"path": None})

    before = (run / "metrics.jsonl").read_bytes()
    status, output = keep(run, run)
    assert (status, "holds a whole run" in output) == (1, True)
    assert (run / "metrics.jsonl").read_bytes() == before


def test_results_md_has_the_tables_that_its_commands_print(capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    text = (ROOT / "docs/results.md").read_text(encoding="utf-8")
    shown = re.findall(r"^    es (report results/.*)\n\n((?:\|.*\n)+)", text, re.M)
    assert len(shown) == text.count("--format markdown") > 0
    for command, table in shown:
        assert main(shlex.split(command)) == 0
        assert table + "\n" in capsys.readouterr().out


@pytest.mark.parametrize("game", sample(pretrained.games(), "Qbert"))
def test_a_shipped_agent_has_the_scores_of_its_run_in_the_suite(game):
    [log] = ROOT.glob(f"results/atari57/*/game={game},seed=1/evaluations.jsonl")
    lines = map(json.loads, log.read_text().splitlines())
    last = [line for line in lines if not line["sticky_actions"]][-1]
    assert es.load(f"pretrained:{game}").play(episodes=5) == last["scores"][:5]
    assert f"`{game}`" in (ROOT / "docs/replay.md").read_text(encoding="utf-8")


def test_a_run_starts_from_a_shipped_agent_and_records_its_name(tmp_path):
    keys = {"init_from": "pretrained:qbert", "population": 2, "iterations": 1, "noise_size": "1M"}
    es.train(
        keys | {"snapshot_episodes": 1, "sticky_episodes": 0}, run_dir=tmp_path, progress="none"
    )
    start = json.loads((tmp_path / "evaluations.jsonl").read_text().splitlines()[0])
    assert start["scores"] == es.load("pretrained:Qbert").play()
    assert json.loads((tmp_path / "config.json").read_text())["init_from"] == "pretrained:qbert"
    with pytest.raises(es.UsageError, match=r"Unknown pretrained agent.*Did you mean 'Qbert'"):
        es.load("pretrained:Qbret")
