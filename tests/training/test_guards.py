"""Each guard, provoked."""

import dataclasses
import os
import subprocess

import pytest
from launching import (
    DEBIANS_OPEN_MPI,
    MPIRUN,
    POLE,
    QUICK,
    TINY,
    command,
    exhaustive,
    flags,
    iterations_logged,
    launch,
    outcome,
    started,
    train,
    training,
    wait_until,
    why_not_mpich,
    why_not_open_mpi,
)

import es
from es.cluster import cgroups, memory
from es.commands import main
from es.storage import folder as run_folder
from es.storage.checkpoints import read_checkpoint, write_checkpoint

FAULTY = POLE | {"optimizer": "faulty:Faulty", "iterations": 3, "checkpoint_every": 0}
ENDLESS = POLE | {"iterations": 10**6}


def patched(code, folder, ranks=1, **changes):
    """The training command, in processes that first run `code`."""
    program = f"{code}\nimport sys, es.commands\nsys.exit(es.commands.main())"
    return command(["-c", program, "train", *flags(folder, **changes)], ranks)


def with_tmpfs(folder, size, words):
    """Run `words` where `folder` is a small file system that no other process sees."""
    if subprocess.run(["sh", "-c", "unshare --mount true"], capture_output=True).returncode:
        pytest.skip("needs the right to make a mount namespace")
    script = 'mount -t tmpfs -o "size=$1" tmpfs "$2" && shift 2 && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "sh", size, str(folder), *words]


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("fault", "rank", "expected"),
    [
        ("raise", 1, ["error on rank 1 (", "ZeroDivisionError: on purpose, at", "faulty.py:"]),
        ("drift", 1, ["After iteration 2, the parameters of rank 1 ("]),
        exhaustive("hang", 1, ["error on rank 1 (", "Faulty hung for over 4 s"]),
        ("freeze", 2, ["error: rank 2 (", "went silent"]),
        exhaustive("freeze", 0, ["error: rank 0 (", "went silent"]),
    ],
)
def test_a_fault_on_one_rank_ends_the_job_and_names_it(tmp_path, fault, rank, expected):
    words = training(tmp_path, max(rank + 1, 2), **FAULTY, rank_timeout=4)
    env = {"FAULT": fault, "FAULTY_RANK": str(rank)}
    status, output = launch(words, env, timeout=60)
    assert status != 0
    assert all(text in output for text in expected), output
    assert read_checkpoint(tmp_path / "checkpoint.npz").progress.iteration < 2


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        exhaustive(
            "es.exact.stream = lambda *labels: stream('other', *labels)", "differs from that of"
        ),
        ("es.envs.atari.ale.MAX_FRAMES = 50", "The probe episode of rank 1 ("),
        exhaustive("es.kernel.why_missing = lambda: 'it was not built'", "On rank 1 ("),
    ],
)
def test_a_mismatched_rank_is_refused(tmp_path, change, expected):
    code = (
        "import es.envs.atari.ale, es.cluster.launcher, es.exact, es.kernel\n"
        "stream = es.exact.stream\n"
        f"if es.cluster.launcher.detect().rank == 1: {change}"
    )
    status, output = launch(patched(code, tmp_path, 2))
    assert status != 0
    assert output.count(expected) == 1, output
    assert iterations_logged(tmp_path) == 0


@pytest.mark.usefixtures("plugins")
def test_a_changed_install_is_refused(tmp_path, capsys):
    es.train(TINY | {"iterations": 1}, run_dir=tmp_path, progress="none")
    saved = read_checkpoint(tmp_path / "checkpoint.npz")
    for part in ("noise table", "ROM", "probe episode", "network arithmetic"):
        other = saved.fingerprint | {part: saved.fingerprint[part] + 1}
        write_checkpoint(tmp_path, dataclasses.replace(saved, fingerprint=other))
        assert main(["train", *flags(tmp_path, **TINY)]) == 2
        assert f"The {part} differs" in capsys.readouterr().err


@pytest.mark.mpi
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("launcher", "library"), [("mpirun.openmpi", {}), (MPIRUN, DEBIANS_OPEN_MPI)]
)
def test_a_launcher_of_another_mpi_is_refused(tmp_path, launcher, library):
    if why := why_not_mpich() or why_not_open_mpi():
        pytest.skip(why)
    status, output = launch([launcher, "-np", "2", *training(tmp_path / "run")], library)
    assert (status, output.count("rank 0 of 1")) == (2, 1), output
    assert not (tmp_path / "run").exists()


def test_a_forgotten_launcher_earns_a_warning(tmp_path):
    output = train(tmp_path, env={"SLURM_NTASKS": "8", "SLURM_JOB_END_TIME": "1"}, **POLE)
    assert "has 8 tasks, but this run uses one" in output
    assert iterations_logged(tmp_path) == 2  # an end time in the past is stale


def test_a_live_folder_is_refused_and_a_dead_one_is_not(tmp_path, capsys):
    with started(training(tmp_path, **ENDLESS, checkpoint_every=0)) as job:
        wait_until(lambda: iterations_logged(tmp_path) > 1, job)
        assert main(["train", *flags(tmp_path, **POLE)]) == 2
        assert f"Another job (process {job.pid} " in capsys.readouterr().err
        assert job.poll() is None
    assert (tmp_path / "lock").exists()
    assert main(["train", *flags(tmp_path, **POLE)]) == 0


def test_the_lock_of_a_dead_job_on_another_host_runs_out(tmp_path, monkeypatch):
    code = (
        "import os, pathlib, socket, sys; socket.gethostname = lambda: 'elsewhere'\n"
        "from es.storage import folder; folder._LEASE_SECONDS = 2\n"
        "lock = folder.FolderLock(pathlib.Path(sys.argv[1]), lambda: None); os._exit(0)"
    )
    assert launch(command(["-c", code, tmp_path])) == (0, "")
    assert "elsewhere" in (tmp_path / "lock").read_text()
    monkeypatch.setattr(run_folder, "_LEASE_SECONDS", 2)
    assert main(["train", *flags(tmp_path, **POLE)]) == 0


def test_a_job_that_lost_its_lock_stops_writing(tmp_path):
    with started(training(tmp_path, **ENDLESS)) as job:
        wait_until(lambda: iterations_logged(tmp_path), job)
        (tmp_path / "lock").unlink()
        output, _ = job.communicate(timeout=60)
    assert (job.returncode, "lost its lock" in output) == (1, True), output


@pytest.mark.mpi
@pytest.mark.exhaustive
def test_small_shared_memory_gives_way_to_one_file(tmp_path):
    (small := tmp_path / "shm").mkdir()
    code = f"import es.cluster.shared_noise as n; n.SHARED_MEMORY = {str(small)!r}"
    status, output = launch(with_tmpfs(small, "1m", patched(code, tmp_path / "file", 2)))
    assert (status, "the noise table is a file in" in output) == (0, True), output
    es.train(QUICK, run_dir=tmp_path / "memory", progress="none")
    assert outcome(tmp_path / "file") == outcome(tmp_path / "memory")

    code += "; import tempfile; tempfile.tempdir = n.SHARED_MEMORY"
    status, output = launch(with_tmpfs(small, "1m", patched(code, tmp_path / "neither", 2)))
    assert (status, output.count("Set TMPDIR")) == (2, 1), output


@pytest.mark.parametrize(
    "change",
    [
        {"noise_size": "1e13"},
        {"population": "1e9"},
        {"optimizer": "GA", "population": "1e7", "settings": {"mu": 5_000_000}},
    ],
)
def test_what_cannot_fit_in_memory_is_refused(tmp_path, capsys, change):
    assert main(["train", *flags(tmp_path / "run", **change)]) == 2
    assert " GB on a node that has " in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_cgroup_limit_counts(tmp_path, monkeypatch):
    (step := tmp_path / "job/step").mkdir(parents=True)
    for group, limit in ((step, "max"), (step.parent, "5000")):
        (group / "memory.max").write_text(f"{limit}\n")
        (group / "memory.stat").write_text("anon 1000\nfile 3000\n")
    (tmp_path / "membership").write_text("0::/job/step\n")
    monkeypatch.setattr(cgroups, "_ROOT", str(tmp_path))
    monkeypatch.setattr(cgroups, "_MEMBERSHIP", tmp_path / "membership")
    assert memory.available_bytes() == 4000


@pytest.mark.mpi
@pytest.mark.exhaustive
def test_a_full_disk_stops_the_run_with_its_checkpoint_whole(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    keys = {"iterations": 6, "checkpoint_every": 0, "snapshot_every": 1}
    then_copy = ["sh", "-c", '"$@"; status=$?; cp -r disk kept; exit $status', "sh"]
    words = with_tmpfs(disk, "36m", [*then_copy, *training(disk, 2, **keys)])
    status, output = launch(words, cwd=tmp_path)
    assert (status, output.count("No space left"), "Traceback" in output) == (1, 1, False), output
    assert 0 < read_checkpoint(tmp_path / "kept/checkpoint.npz").progress.iteration < 6
    for folder in ("kept", "whole"):
        es.train(QUICK | keys, run_dir=tmp_path / folder, progress="none")
    assert outcome(tmp_path / "kept") == outcome(tmp_path / "whole")


def test_without_an_mpi_library_one_process_trains(tmp_path):
    output = train(
        tmp_path, env={"MPI4PY_LIBMPI": os.fspath(tmp_path / "no-such-libmpi.so")}, **POLE
    )
    assert "no-such-libmpi.so: cannot open" in output
    assert iterations_logged(tmp_path) == 2


def test_without_the_kernel_numpy_trains_and_says_why(tmp_path):
    code = "import sys; sys.modules['es.kernel._native'] = None"
    status, output = launch(patched(code, tmp_path, **TINY | {"iterations": 1}))
    assert status == 0, output
    assert "on NumPy, which is much slower: the C kernel was not built" in output
