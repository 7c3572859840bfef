"""The docs' examples run, their tables match the code, and their links lead somewhere."""

import collections
import contextlib
import json
import os
import re
import runpy
import sqlite3
import sys

import numpy as np
import pytest
from launching import POLE, QUICK, ROOT, exhaustive, launch, outcome, training

import es
from es.commands import Parser, train
from es.config import Config
from es.envs.atari.protocol import Protocol
from es.envs.shaping import Training
from es.optimizers.ppo import PPO
from es.optimizers.replay import DQN, SAC
from es.policy.convolutional.architecture import ARCHITECTURES
from es.storage.snapshots import read_snapshot

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def python_blocks(text):
    return re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)


def example_files(text):
    """A block whose first line is "# name.py" is that file; the others make up script.py."""
    files = collections.defaultdict(str)
    for block in python_blocks(text):
        files[match[1] if (match := re.match(r"# (\w+\.py)\n", block)) else "script.py"] += block
    return files


@pytest.fixture
def examples(request, tmp_path, monkeypatch):
    """The current folder, with the files of a page's examples: by default, extending.md's."""
    for name, source in example_files(page(getattr(request, "param", "extending"))).items():
        (tmp_path / name).write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def test_the_examples_run_and_files_md_lists_what_they_write(examples, monkeypatch):
    names = runpy.run_path("script.py")
    folder = examples / "first"
    assert [iteration for iteration, _ in outcome(folder)["metrics"]] == [1, 2, 3]
    best = read_snapshot(folder / "best.npz").iteration
    assert (best, [names["score"]]) in outcome(folder)["evaluations"]
    assert names["optimizer"].parameters == pytest.approx([3] * 10, abs=0.05)

    monkeypatch.chdir(folder)
    (folder / "parameters_3.npz").rename("parameters_21.npz")
    exec("\n".join(python_blocks(page("files"))), names)
    assert np.array_equal(names["parameters"], names["run"].parameters)
    written = {re.sub(r"\d+\.npz", "<iteration>.npz", path.name) for path in folder.iterdir()}
    written = {re.sub(r"\d+\.es$", "*.es", name) for name in written} | set(names["header"])
    for log in ("metrics.jsonl", "evaluations.jsonl"):
        written |= set(json.loads((folder / log).read_text().splitlines()[0]))
    documented = {*re.findall(r"`([^`\n]+)`", page("files")), "step_norm"}  # the optimizer's own
    assert written - documented == set()


def test_the_example_optimizer_is_short_and_climbs(examples):
    assert len((examples / "random_search.py").read_text().splitlines()) < 40
    optimizer = es.make_optimizer("random_search:RandomSearch", np.zeros(5))
    for _ in range(200):
        optimizer.tell([-np.sum((optimizer.vector(c) - 1) ** 2) for c in optimizer.ask()])
    assert optimizer.parameters == pytest.approx([1] * 5, abs=0.05)


@pytest.mark.mpi
def test_the_example_plug_ins_train_under_mpirun_as_they_do_alone_with_a_resume(examples):
    changes = {"optimizer": "random_search:RandomSearch", "network": "narrow:build"}
    changes |= {"game": "Seaquest", "settings": {"sigma": 0.1}}  # so that scores differ
    status, output = launch(training(examples / "ranks", 2, **changes))
    assert status == 0, output
    assert "2 ranks" in output
    for iterations in (1, 2):
        es.train(QUICK | changes | {"iterations": iterations}, run_dir="alone", progress="none")
    assert outcome("ranks") == outcome("alone")
    snapshot = read_snapshot(examples / "ranks/parameters_2.npz")
    assert snapshot.network.architecture == runpy.run_path("narrow.py")["build"](18)
    lines = (examples / "ranks/metrics.jsonl").read_text().splitlines()
    assert any(json.loads(line)["largest_gain"] for line in lines)


def test_the_example_subclass_and_policy_train_together(examples):
    keys = POLE | {"optimizer": "top_heavy:TopHeavy", "network": "elman:Elman", "population": 16}
    assert outcome(es.train(keys | {"settings": {"sigma": 1}}, run_dir="run", progress="none"))


@pytest.mark.parametrize("examples", [exhaustive("notebooks")], indirect=True)
def test_the_notebook_examples_run_with_optuna_and_mlflow(examples):
    status, output = launch([sys.executable, "script.py"], {"MLFLOW_DISABLE_TELEMETRY": "true"})
    assert status == 0, output
    with contextlib.closing(sqlite3.connect("mlflow.db")) as store:
        logged = store.execute("select value from metrics where key = 'train_mean' order by step")
        rows = es.read_results("logged", metrics=True)
        assert [value for (value,) in logged] == [row["train_mean"] for row in rows]
    assert len(list(examples.glob("tuning/*/config.json"))) == 6
    assert (examples / "curves.pdf").read_bytes().startswith(b"%PDF")


def test_the_example_keras_model_trains(examples):
    changes = {"network": "pooled:build", "iterations": 1, "protocol": {"max_steps": 16}}
    assert es.train(QUICK | changes, run_dir="run", progress="none").finished
    assert json.loads((examples / "run/config.json").read_text())["backend"] == "tensorflow"


def test_extending_md_lists_the_public_names():
    assert [name for name in es.__all__ if f"`{name}`" not in page("extending")] == []


@pytest.mark.parametrize(
    ("name", "prefix", "schema"),
    [
        ("configuration", "", Config),
        ("protocol", "protocol.", Protocol),
        ("tasks", "training.", Training),
    ],
)
def test_the_docs_give_every_key_with_its_default(name, prefix, schema):
    rows = re.findall(rf"^\| `{prefix}([a-z_]+)` \| `([^`]+)` \|", page(name), re.M)
    defaults = schema().model_dump(mode="json", exclude={"protocol", "training"})
    assert {key: json.loads(default) for key, default in rows} == defaults


@pytest.mark.parametrize("examples", ["tasks"], indirect=True)
def test_the_example_objective_is_climbed(examples):
    assert runpy.run_path("script.py")["run"].score > -1  # -3 at the start


def test_configuration_md_gives_every_flag_and_network():
    parser, text = Parser(add_help=False), page("configuration")
    train.add_arguments(parser)
    assert set(parser._option_string_actions) <= set(re.findall(r"`(-[\w-]+)", text))
    for name, architecture in ARCHITECTURES.items():
        assert re.search(rf"^\| `{name}` .* {architecture.size(6):,} \|$", text, re.M)


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_relative_links_resolve(path):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(path)):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_example_map_elites_fills_the_maze_and_resumes(examples, plugins):
    keys = {"game": "maze:Maze-v0", "network": "Linear", "optimizer": "map_elites:MapElites"}
    keys |= {"seed": 1, "noise_size": "100k", "settings": {"sigma": 1}, "snapshot_episodes": 1}
    for folder, iterations in (("parts", 3), ("parts", 25), ("whole", 25)):
        run = es.train(keys | {"iterations": iterations}, run_dir=folder, progress="none")
    assert run.score > -1  # the cup allows -2
    parts, whole = (outcome(folder)["optimizer"] for folder in ("parts", "whole"))
    cells = [float(line.split()[-1]) for line in whole.splitlines()]
    assert parts == whole and cells == sorted(cells) and cells[-1] > 2 * cells[0]


def test_the_walkthrough_leads_to_a_table_and_a_figure(tmp_path):
    script = "".join(re.findall(r"^```sh\n(.*?)^```", page("walkthrough"), re.M | re.S))
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    status, output = launch(["bash", "-ec", script], {"PATH": path}, timeout=280, cwd=tmp_path)
    assert status == 0, output
    table = (tmp_path / "table.tex").read_text(encoding="utf-8")
    assert all(word in table for word in ("Alien", "Qbert", "IQM", "interval", "P(beats OpenAI)"))
    assert (tmp_path / "curves.pdf").read_bytes().startswith(b"%PDF")
    assert len((tmp_path / "runs.csv").read_text().splitlines()) == 1 + 12


@pytest.mark.parametrize(
    ("section", "column", "method", "is_atari"),
    [
        ("PPO", 0, PPO, True),
        ("PPO", 1, PPO, False),
        ("DQN and SAC", 0, DQN, True),
        ("DQN and SAC", 1, DQN, False),
        ("DQN and SAC", 2, SAC, False),
    ],
)
def test_the_gradient_learners_page_gives_every_default(section, column, method, is_atari):
    text = page("gradient-learners").split(f"\n## {section}\n")[1].split("\n## ")[0]
    rows = [line.split("|")[1:] for line in text.splitlines() if line.startswith("| `")]
    cells = {row[0].strip("` "): row[1 + column].strip("` ") for row in rows}
    given = method.suggested_keys({"training": {}} if is_atari else {}, is_atari)
    defaults = dict(method.Settings(**given.get("settings", {})))
    assert {name: json.loads(cell) for name, cell in cells.items() if cell} == defaults


@pytest.mark.parametrize("examples", ["library"], indirect=True)
def test_the_examples_of_the_library_run(examples):
    names = runpy.run_path("script.py")
    assert names["again"] == names["first"] and names["observations"].shape == (16, 4, 84, 84)


@pytest.mark.exhaustive
def test_the_readmes_program_runs(tmp_path, monkeypatch):
    (tmp_path / "configurations").symlink_to(ROOT / "configurations")
    monkeypatch.chdir(tmp_path)
    (program,) = python_blocks(PAGES[0].read_text(encoding="utf-8"))
    exec(program.replace('"16M"', '1, "snapshot_episodes": 1'), names := {})
    assert names["run"].finished
