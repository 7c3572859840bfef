"""Whatever the user's code does, the run ends with the cause, and a sweep goes on."""

import json
import re

import pytest
from launching import command, exhaustive, launch, state

import es
from es.commands import main
from es.optimizers import OPTIMIZERS, follows_gradients
from es.storage.checkpoints import newest_checkpoint

pytestmark = pytest.mark.usefixtures("plugins")

SMALL = {"seed": 1, "population": 8, "noise_size": "100k", "tensorboard": False, "iterations": 60}
BOWL = SMALL | {"objective": "quirks:bowl", "dimension": 3, "optimizer": "SepCMA"}


def sets(keys):
    return [f"--set={key}={json.dumps(value)}" for key, value in keys.items()]


def late(fault):
    return SMALL | {"game": "quirks:Late-v0", "env_kwargs": {"fault": fault}}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (late("shape"), r"quirks:Late-v0 gave an observation of shape \(1,\), but"),
        (late("infinity"), "quirks:Late-v0 gave an observation that holds -?inf"),
        (late("text"), r"quirks:Late-v0 gave an observation \['a', 'b'\], but"),
        (late("vector"), r"quirks:Late-v0 returned array\(.* as a reward"),
        (late("nan"), "quirks:Late-v0 returned nan as a reward"),
        (late("four"), r"step of quirks:Late-v0 returned .* terminated, truncated, info\)"),
        (late("raise"), r"step of quirks:Late-v0 raised ZeroDivisionError: .*quirks.py:\d+"),
        (late("exit"), "step of quirks:Late-v0 called sys.exit"),
        (late("nan") | {"training": {"reward": "quirks:logarithm"}, "protocol": {"max_steps": 9}},
         "quirks:logarithm returned -inf as a reward"),
        (BOWL | {"objective": "quirks:raises"}, "quirks:raises raised ValueError: .*'boom', at"),
        (BOWL | {"objective": "quirks:exits"}, "quirks:exits called sys.exit"),
        (BOWL | {"objective": "quirks:forgets"}, "quirks:forgets returned None"),
        (BOWL | {"optimizer": "quirks:Stumbling"}, r"Stumbling raised Zero.* in iterate"),
    ],
)  # fmt: skip
def test_a_late_mistake_gets_one_message_and_loses_nothing(tmp_path, capsys, keys, message):
    assert main(["train", f"--run-dir={tmp_path}", *sets(keys)]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert re.search(message, line)
    logged = (tmp_path / "metrics.jsonl").read_text().splitlines()
    assert (state(tmp_path), newest_checkpoint(tmp_path).progress.iteration) == (
        "failed",
        len(logged),
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (SMALL | {"game": "quirks:Seedless-v0"}, "reset of quirks:Seedless-v0 raised TypeError"),
        (BOWL | {"optimizer": "quirks:Careless"}, "Careless.iterate must yield a list of es.Cand"),
        (BOWL | {"objective": "broken:f"}, r"Importing broken called sys.exit\(0\), at .*py:2"),
    ],
)
def test_an_early_mistake_is_refused(tmp_path, monkeypatch, keys, message):
    (tmp_path / "broken.py").write_text("import sys\nsys.exit(0)\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(es.UsageError, match=message):
        es.train(keys, run_dir=tmp_path / "run", progress="none")


def test_a_program_finds_its_own_exception_as_the_cause(tmp_path):
    with pytest.raises(es.RunError) as caught:
        es.train(BOWL | {"objective": "quirks:raises"}, run_dir=tmp_path, progress="none")
    assert isinstance(caught.value.__cause__, ValueError)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("optimizer", [name for name in OPTIMIZERS if not follows_gradients(name)])
def test_the_lowest_float_is_a_score_like_any_other(tmp_path, capsys, optimizer):
    keys = {"objective": "quirks:fenced", "optimizer": optimizer, "settings": {"sigma": 0.3}}
    keys |= {"iterations": 8, "eval_episodes": 2, "population": 16, "snapshot_episodes": 2}
    assert es.train(BOWL | keys, run_dir=tmp_path, progress="plain").finished
    assert not re.search(r"[\d,]{30}", capsys.readouterr().out)
    assert "-1.797" in (tmp_path / "episodes.csv").read_text()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("hangs", r"quirks:hangs hung for over 2 s, at \S*quirks.py:\d+ in <lambda>"),
        exhaustive("shrugs", r"quirks:shrugs hung for over 2 s, at \S*quirks.py:\d+ in _shrug_off"),
        exhaustive("spins", r'quirks.py", line \d+ in _spin_in_c'),
    ],
)
def test_a_lone_rank_says_where_it_hung(tmp_path, function, message):
    keys = BOWL | {"objective": f"quirks:{function}", "rank_timeout": 2}
    status, output = launch(command(["-m", "es.main", f"--run-dir={tmp_path}", *sets(keys)]))
    assert status != 0 and re.search(message, output), output


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("ranks", "flag"),
    [(3, "--ranks-per-run=1"), exhaustive(2, "--ranks-per-run=2"), exhaustive(1, "--jobs=2")],
)
def test_a_sweep_goes_on_past_runs_that_fail(tmp_path, ranks, flag):
    faults = ["raises", "exits", "hangs", *["vanishes"] * (ranks == 1)]
    keys = [{"objective": f"quirks:{name}"} for name in faults]
    keys += [{"optimizer": "quirks:Stumbling"}, {}]
    for number, own in enumerate(keys):
        (tmp_path / f"{number}.json").write_text(json.dumps(BOWL | own | {"rank_timeout": 2}))
    files = ",".join(f"{number}.json" for number in range(len(keys)))
    words = ["-m", "es", "sweep", "--run-dir=runs", f"--vary=config={files}", flag]
    status, output = launch(command(words, ranks), cwd=tmp_path)
    assert (status, "Traceback" in output) == (1, False), output
    assert f"{len(keys) - 1} of {len(keys)} runs failed" in output
    for cause in ("'boom'", "called sys.exit", "hung for over 2 s", "ZeroDivisionError"):
        assert cause in output
    assert state(tmp_path / f"runs/config={len(keys) - 1},seed=1") == "finished"
