"""Progress, as a terminal and a batch log receive it."""

import os
import pty
import subprocess
from pathlib import Path

import pytest
from launching import ENVIRONMENT, MPIRUN, launch, training
from sweeping import BASE, BOWL

from es.training.announcements import Tally
from es.training.display import Display

RANKS = [pytest.param(1, marks=pytest.mark.exhaustive), pytest.param(2, marks=pytest.mark.mpi)]


@pytest.mark.timeout(60)
@pytest.mark.parametrize("ranks", RANKS)
def test_a_terminal_gets_a_line_that_moves_within_an_iteration(tmp_path, ranks):
    reader, terminal = pty.openpty()
    # Open MPI 5 passes on whole lines only, so there the terminal gets a line an iteration.
    is_plain = ranks > 1 and Path(MPIRUN).with_name("prterun").exists()
    keys = {"iterations": 10**6} if is_plain else {"population": 50_000}
    sign = b"  train " if is_plain else b"iteration 1 ["
    words = training(tmp_path, ranks, time_limit=600, **keys)
    env = os.environ | ENVIRONMENT | {"TERM": "xterm"}
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=terminal, env=env) as job:
        os.close(terminal)
        try:
            shown = b""
            while len({line for line in shown.split(b"\r") if sign in line}) < 3:
                shown += os.read(reader, 4096)
        finally:
            job.terminate()
    os.close(reader)
    if is_plain:
        assert b"\niteration 1 " in shown and b" left" not in shown
    else:
        assert b" left" in shown
        assert b"\n" not in shown[shown.index(sign) :]


@pytest.mark.parametrize("ranks", RANKS)
def test_a_batch_log_gets_plain_lines(tmp_path, ranks):
    words = ["sh", "-c", '"$@" >output 2>&1', "sh", *training("run", ranks, **BASE | BOWL)]
    assert launch(words, {"TERM": "xterm"}, cwd=tmp_path) == (0, "")
    output = (tmp_path / "output").read_bytes()
    assert b"\r" not in output
    assert b"\x1b" not in output
    assert output.count(b"\niteration ") == 2
    assert b"Time in iterations    emulator " in output


@pytest.mark.parametrize(("seconds", "left"), [(90, "  1m30s left"), (0, ""), (-5, ""), (None, "")])
def test_no_time_left_is_shown_once_the_budget_is_spent(seconds, left, capsys, monkeypatch):
    monkeypatch.setattr("es.training.display._QUIET_SECONDS", 0)
    Display("plain").activity("evaluating", seconds)
    assert capsys.readouterr().out == f"evaluating{left}\n"


def test_idle_ranks_cause_advice():
    tally = Tally(iterations=2, episodes=128, seconds=10, timers={"waiting": 6})
    assert "waited 60% of the time, with 1.0 episodes each" in tally.advice(ranks=64)
    assert "larger population" in tally.advice(ranks=64)
    command = "mpirun -np 64 es sweep -c 'my run/config.json' --vary seed=1,2,3,4,5,6,7,8"
    assert tally.advice(ranks=64, folder=Path("my run")).endswith(command)
    assert "a core of its own" in tally.advice(ranks=4)
    assert Tally(iterations=2, episodes=128, seconds=10, timers={"waiting": 1}).advice(4) is None
