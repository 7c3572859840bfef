"""What a sweep's command comes to, before any run starts."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from launching import contents
from reference import DATA
from sweeping import BASE, sweep_flags

import es
from es.cluster import launcher, memory
from es.commands import main
from es.storage.sweep_file import read_label, write_label
from es.sweep.axes import read_axes
from es.sweep.names import file_labels, folder_names

pytestmark = pytest.mark.usefixtures("plugins")
SHORT = {"iterations": 1, "protocol": {"max_steps": 8}}
quickly = settings(max_examples=30, derandomize=True, deadline=None, database=None)
VALUES = st.recursive(
    st.integers() | st.floats(allow_nan=False) | st.booleans() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def listed(capsys):
    """The words of each line that --list prints."""

    def listed(*vary, more=(), **changes):
        status = main(["sweep", *sweep_flags("s", *vary, **changes), "--list", *more])
        out, error = capsys.readouterr()
        assert status == 0, error
        return [line.split() for line in out.splitlines()]

    return listed


def names(lines):
    return [Path(line[2]).name for line in lines]


@pytest.fixture(scope="module")
def copy_of_run(tmp_path_factory, plugins):
    """Puts a short run of Qbert, with seed 2, in a folder."""
    original = tmp_path_factory.mktemp("run")
    es.train(BASE | SHORT | {"seed": 2}, run_dir=original, progress="none")
    return lambda folder: shutil.copytree(original, folder)


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("1, 2 ,1e-1", [1, 2, 0.1]),
        ("[32,32],[64],[]", [[32, 32], [64], []]),
        ('{a: [1, 2], b: "],"},null', [{"a": [1, 2], "b": "],"}, None]),
        ("\"a,b\",'c,d',it's,x=y", ["a,b", "c,d", "it's", "x=y"]),
        ("my runs/größer,../a,m:Maze-v0", ["my runs/größer", "../a", "m:Maze-v0"]),
    ],
)
def test_values_are_split_at_the_outer_commas(typed, values):
    assert [choice.value for choice in read_axes([f"key={typed}"], {})[0]] == values


@quickly
@given(st.lists(VALUES, min_size=1, max_size=4))
def test_any_json_values_come_back(values):
    (axis,) = read_axes(["key=" + ",".join(map(json.dumps, values))], {})
    assert [choice.value for choice in axis] == values


@quickly
@given(
    st.lists(
        VALUES
        | st.sampled_from(["..", "a/b", "a_b", "A_b", "a:b", "a.b", "é" * 300, "1", "\udcff"]),
        min_size=1,
        max_size=6,
        unique_by=lambda value: json.dumps(value, sort_keys=True),
    )
)
def test_folder_names_are_distinct_short_and_plain(values):
    found = folder_names([{"a": v, "b": v, "c": v, "seed": 1} for v in values])
    assert len({name.casefold() for name in found}) == len(values)
    for name in found:
        assert re.fullmatch(r"[\w.+,=~-]+", name) and len(name.encode()) <= 255
        assert "seed=1" in name


def test_folder_names_are_readable():
    run = {"game": "maze:Maze-v0", "hidden": [32, 32], "init_from": "../a b/größer", "x": True}
    assert re.fullmatch(
        r"game=maze\.Maze-v0,hidden=32x32,init_from=\.\._a_b_größer~\w{6},x=true",
        folder_names([run])[0],
    )
    labels = file_labels(["x/a/conf.json", "x/b/conf.json", "./x/fast.json"])
    assert list(labels.values()) == ["a/conf", "b/conf", "fast"]


def test_names_and_numbers_outlast_respelling_reordering_and_a_further_seed(listed):
    first = listed("game=Qbert,Pong", "settings.sigma=0.1,1", "seed=7", settings=None)
    again = listed("seed=7,8", "settings.sigma=1e-1,1.0", "game=q*bert,ALE/Pong-v5", settings=None)
    assert first[1] == ["1", "new", "s/game=Qbert,settings.sigma=1.0,seed=7"]
    assert (again[:4], len(again)) == (first, 8)
    assert contents(".") == {}


def test_a_setting_that_an_optimizer_lacks_gives_it_one_run(listed):
    assert names(listed("optimizer=OpenAI,GA", "settings.learning_rate=0.1,0.2", seed=None)) == [
        "optimizer=OpenAIOptimizer,settings.learning_rate=0.1,seed=1",
        "optimizer=OpenAIOptimizer,settings.learning_rate=0.2,seed=1",
        "optimizer=GAOptimizer,seed=1",
    ]


@pytest.mark.parametrize(
    ("vary", "changes", "message"),
    [
        (["seed"], {}, "such as seed=1,2,3"),
        (["seed=1,,2"], {}, "such as seed=1,2,3"),
        (["settings={sigma: 1,2"], {}, "opens a bracket"),
        (["seed=1", "seed=2"], {}, "varied twice"),
        (["settings.sigma=1,2"], {}, "both varied and given"),
        (["time_limit=1h,2h"], {}, "belongs to a launch"),
        (["game=Qbert,qbert"], {}, "game=qbert gives the same runs"),
        (["settings.sigma=0.1,1e-1"], {"settings": None}, "sigma=1e-1 gives the same runs"),
        (["settings.momentum=0.1,0.2"], {}, "ignore or override"),
        (["sead=1,2"], {}, "Did you mean 'seed'"),
        (["game=Qbert,Pnog"], {}, "game=Pnog: Unknown game"),
        (["settings.mu=2,-1"], {}, "settings.mu=-1: settings.mu is -1"),
        (["optimizer=GA,absent:Mine"], {}, "Cannot import the plug-in"),
        (["network=Small,tiny:absent"], {"noise_size": "4M"}, "has no 'absent'"),
        (["network=tiny:build,Nature"], {}, "network=Nature,seed=1: noise_size is 300,000"),
        (["noise_size=1M,1e15"], {}, "Lower noise_size"),
        (["config=absent.json"], {}, "Cannot read absent.json"),
        (["seed=1,2"], {"iterations": None, "time_limit": 60}, "Add --frames or --iterations"),
        ([f"{key}={','.join(map(str, range(1, 51)))}" for key in "abc"], {}, "125,000 runs"),
    ],
)
def test_a_mistake_in_any_combination_is_refused_before_anything_is_written(
    vary, changes, message, capsys
):
    assert main(["sweep", *sweep_flags("s", *vary, **changes)]) == 2
    assert message in capsys.readouterr().err
    assert contents(".") == {}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--index 2", "--array=0-1"),
        ("--index -1", "numbered 0 to 1"),
        ("--jobs 0", "1 or more"),
        ("--ranks-per-run 2", "Start es with mpirun"),
        ("--jobs 2 --index 0", "Leave out --jobs"),
        ("-r name", "Keep one"),
        ("--run-dir ''", "is empty"),
        ("--run-dir /dev/null/s", "not a writable folder"),
    ],
)
def test_a_mistake_in_the_flags_is_refused(words, message, capsys):
    assert main(["sweep", *sweep_flags("s", "seed=1,2"), "--list", *shlex.split(words)]) == 2
    assert message in capsys.readouterr().err


def test_a_population_that_would_follow_the_ranks_is_refused_or_warned_of(capsys):
    Path("c.json").write_text("{}")
    words = ["sweep", *sweep_flags("s", "seed=1,2", population=None), "--list"]
    assert main([*words, "-c", "c.json"]) == 2
    assert "add --population" in capsys.readouterr().err
    assert main([*words, "-c", "c.json", "--optimizer", "NCS"]) == 0  # its population is its own
    assert main([*words, "-e", "4"]) == 0
    assert capsys.readouterr().err.count("that it gives on one rank") == 1


def test_more_jobs_than_memory_holds_are_refused(monkeypatch, capsys):
    monkeypatch.setattr(memory, "available_bytes", lambda: 300_000_000)
    assert main(["sweep", *sweep_flags("s", "seed=1,2,3"), "--jobs", "3"]) == 2
    assert "room for 2 run(s)" in capsys.readouterr().err
    assert contents(".") == {}


def test_a_run_keeps_its_folder_when_other_keys_are_varied(listed, copy_of_run):
    copy_of_run("s/Qbert/2")
    assert [line[1:3] for line in listed("game=Pong,Qbert", "seed=1,2", **SHORT)] == [
        ["new", "s/game=Pong,seed=1"],
        ["new", "s/game=Qbert,seed=1"],
        ["new", "s/game=Pong,seed=2"],
        ["finished", "s/Qbert/2"],
    ]
    assert listed("game=Pong,Qbert", "seed=1,2", more=["--index=3"], **SHORT) == [["s/Qbert/2"]]
    assert [line[1] for line in listed("iterations=4,1", seed=2, **SHORT)] == ["new", "finished"]
    assert listed("seed=2", **SHORT | {"iterations": 4})[0][1] == "25%"


@pytest.mark.parametrize(
    ("root", "changes", "message"),
    [
        ("s", {"game": "Pong"}, "seed=2: This folder holds a run with other values: game is"),
        ("s", {"settings": None}, "settings.sigma is 0.5 there and 0.01 here"),
        ("s/seed=2", {}, "holds a run. Give the sweep a folder of its own"),
    ],
)
def test_a_folder_with_another_run_is_refused(root, changes, message, copy_of_run, capsys):
    copy_of_run("s/seed=2")
    before = contents(".")
    flags = sweep_flags(root, "seed=1,2", protocol={"max_steps": 8}, **changes)
    assert main(["sweep", *flags]) == 2
    assert message in capsys.readouterr().err
    assert contents(".") == before


def test_a_snapshot_that_does_not_suit_one_run_is_refused(copy_of_run, capsys):
    copy_of_run("start")
    flags = sweep_flags("s", "game=Qbert,Seaquest", init_from="start/parameters_1.npz")
    assert main(["sweep", *flags]) == 2
    assert "game=Seaquest" in capsys.readouterr().err
    assert not Path("s").exists()


def test_a_deadline_is_the_time_limit_or_shortly_before_the_end_of_the_job(monkeypatch):
    monkeypatch.setattr(launcher, "slurm_seconds_left", lambda: 600)
    monkeypatch.setattr(launcher.time, "monotonic", lambda: 1000)
    assert launcher.deadline(900, 60) == (960, "the time limit")
    assert launcher.deadline(900, None) == (1570, "the end of the Slurm job")


def test_the_first_version_of_sweep_json_is_read_and_written(tmp_path):
    assert read_label(DATA / "sweep_version_1") == "größer & fast"
    assert read_label(tmp_path) is None
    write_label(tmp_path, "größer & fast")
    assert contents(tmp_path) == contents(DATA / "sweep_version_1")
    (tmp_path / "sweep.json").write_text('{"version": 2, "config": "a"}')
    with pytest.raises(es.UsageError, match="Upgrade es"):
        read_label(tmp_path)


def test_a_set_of_games_stands_for_them(listed):
    names = [row[2] for row in listed("game=Pong,Atari5")]
    games = "Pong", "BattleZone", "DoubleDunk", "NameThisGame", "Phoenix", "Qbert"
    assert names == [f"s/game={game},seed=1" for game in games]
