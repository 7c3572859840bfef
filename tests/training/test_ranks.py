"""A run is a function of its configuration and seed, whatever the number of ranks."""

import json

import numpy as np
import pytest
from launching import QUICK, ROOT, command, launch, outcome, train, training

import es
from es.optimizers import ASK_AND_TELL

# Trains several configurations in one job, since starting eight ranks is what takes the time.
MANY_RUNS = """
import json, sys, es
for folder, config in json.loads(sys.argv[1]).items():
    es.train(config, run_dir=folder, progress="none")
"""


def outcomes(configs, ranks, tmp_path):
    runs = {str(tmp_path / f"{ranks}-{i}"): QUICK | config for i, config in enumerate(configs)}
    status, output = launch(command(["-c", MANY_RUNS, json.dumps(runs)], ranks), timeout=280)
    assert status == 0, output
    return [outcome(folder) for folder in runs]


@pytest.mark.mpi
@pytest.mark.parametrize("game", ["Qbert", "BeamRider"])
def test_1_2_3_and_8_ranks_are_bit_identical(tmp_path, game):
    # In so short a game of BeamRider, all of OpenAI ES's pairs tie, and it makes no update.
    optimizers = ["CanonicalESOptimizer", *(["OpenAIOptimizer"] if game == "Qbert" else [])]
    configs = [
        {
            "optimizer": optimizer,
            "game": game,
            # Long enough for scores to differ. BeamRider's reset depends on history.
            "protocol": {"sticky_actions": sticky, "max_steps": 100 if game == "Qbert" else 250},
            "population": 6,
            "eval_episodes": 3,
            "iterations": 2 if game == "Qbert" else 1,
        }
        for optimizer in optimizers
        for sticky in (0, 0.25)
    ]
    *alone, other_seed = outcomes([*configs, configs[0] | {"seed": 2}], 1, tmp_path)
    for run in alone:
        scores = {row.split(",")[4] for row in run["episodes"].splitlines()[1:]}
        assert len(scores) > 1, "equal scores would hide a mix-up"
    assert other_seed["optimizer"] != alone[0]["optimizer"]
    assert other_seed["snapshot"] != alone[0]["snapshot"]
    for ranks in (2, 3, 8):
        assert outcomes(configs, ranks, tmp_path) == alone


@pytest.mark.mpi
def test_every_optimizer_is_bit_identical_on_1_and_3_ranks(tmp_path):
    configs = [{"optimizer": name, "snapshot_episodes": 1} for name in ASK_AND_TELL]
    assert outcomes(configs, 3, tmp_path) == outcomes(configs, 1, tmp_path)


@pytest.mark.mpi
@pytest.mark.parametrize("name", ["fast.json", "recommended.json"])
def test_a_tuned_file_is_bit_identical_on_3_ranks_as_alone_with_a_resume(tmp_path, name):
    keys = json.loads((ROOT / "configurations" / name).read_text()) | QUICK | {"population": 6}
    for iterations in (1, 2):
        es.train(keys | {"iterations": iterations}, run_dir=tmp_path / "alone", progress="none")
    alone = outcome(tmp_path / "alone")
    assert outcomes([keys], 3, tmp_path) == [alone]
    rows = [row.split(",") for row in alone["episodes"].splitlines()[1:] if ",eval," not in row]
    assert len({(row[0], row[3]) for row in rows}) == 2, "one start an iteration"
    assert len({row[4] for row in rows}) > 1, "equal scores would hide a mix-up"


@pytest.mark.mpi
@pytest.mark.parametrize("change", [{"backend": "tensorflow"}, {"network": "keras_net:build"}])
def test_tensorflow_trains_under_mpirun(tmp_path, change):
    output = train(tmp_path, 2, **change)
    assert ", tensorflow, " in output
    with np.load(tmp_path / "parameters_1.npz") as a, np.load(tmp_path / "parameters_2.npz") as b:
        assert not np.array_equal(a["parameters"], b["parameters"])
    replay = ["-m", "es", "replay", tmp_path, "--episodes", "1", "--json"]
    status, output = launch(command(replay))  # on the native kernel, or not at all
    if "network" in change:
        assert (status, "--allow-import" in output) == (2, True)
    else:
        assert status == 0, output


@pytest.mark.mpi
def test_the_collectives_of_large_jobs_are_bit_identical(tmp_path):
    large = "import es.cluster.library as l; l.mpi_library(); import es.cluster.mpi as m\n"
    large += "m.MOST_RANKS_FOR_POLLING = 1\n"
    runs = json.dumps({str(tmp_path / "large"): QUICK})
    status, output = launch(command(["-c", large + MANY_RUNS, runs], 2))
    assert status == 0, output
    assert [outcome(tmp_path / "large")] == outcomes([{}], 1, tmp_path)


@pytest.mark.mpi
def test_a_mistake_is_reported_once(tmp_path):
    status, output = launch(training(tmp_path / "run", 3, game="Sequest"))
    assert (status, output.count("Did you mean 'Seaquest'"), "Traceback" in output) == (2, 1, False)
    assert not (tmp_path / "run").exists()


SHARED_TABLE = """
import numpy as np
from es.cluster.shared_noise import SharedNoiseTable
from es.cluster.joining import join
from es.core.noise import NoiseTable
with join() as world:
    shared, plain = SharedNoiseTable(world, 1_000_003, 100_001), NoiseTable.build(1_000_003)
    shared.fill()
    assert np.array_equal(shared.values, plain.values)
    for seed, size in enumerate([100_001, 100_001, 2, 70_000]):
        random = np.random.RandomState(seed)
        terms = (random.randint(900_000, size=9), random.randn(9), size)
        sums = [table.weighted_sum(*terms, squared=seed == 1) for table in (shared, plain)]
        assert sums[0].tobytes() == sums[1].tobytes()
        for count in (0, 2, 28, 50_001):  # the last is too many to share
            done = []
            thirds = shared.share_work(lambda i: done.append(i) or i / 3, range(count))
            assert thirds == [i / 3 for i in range(count)]
            assert sum(world.allgather(len(done))) == count * (3 if count > 50_000 else 1)
    inodes = {line.split()[4] for line in open("/proc/self/maps") if "es-noise" in line}
    assert len(inodes) == 1 and world.allgather(list(inodes)) == [list(inodes)] * 3
"""


@pytest.mark.mpi
def test_a_node_has_one_table_and_splits_its_sums():
    status, output = launch(command(["-c", SHARED_TABLE], 3))
    assert status == 0, output


LONG_FIRST_TASK = """
import sys, time
from pathlib import Path
from es.cluster import queue
from es.cluster.joining import join
queue.MOST_RANKS_FOR_HELPING = int(sys.argv[2])
last_done = Path(sys.argv[1])
with join() as world:
    tasks = queue.WorkQueue(world)
    def work(index):
        while index == 0 and not last_done.exists():
            world.poll_or_stop()
            time.sleep(0.001)
        if index == 49:
            last_done.touch()
        return bytes([index, world.rank])
    results = tasks.run(50, work)
    assert [result[0] for result in results] == list(range(50))
    assert [result[1] for result in results].count(0) == 1
"""


@pytest.mark.mpi
@pytest.mark.parametrize("most_ranks_for_helping", [32, 2])
def test_the_queue_moves_while_rank_0_plays(tmp_path, most_ranks_for_helping):
    words = ["-c", LONG_FIRST_TASK, tmp_path / "done", most_ranks_for_helping]
    status, output = launch(command(words, 3), timeout=60)
    assert status == 0, output
