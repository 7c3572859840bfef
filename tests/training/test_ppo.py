"""Whole runs of PPO. Those compared across ranks have processes of their own, as users' do."""

import csv

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gradient_runs import assert_same_run, given, logged, train_here
from launching import (
    POLE,
    TINY,
    command,
    finish,
    flags,
    iterations_logged,
    launch,
    rank_processes,
    started,
    state,
    train_many,
    training,
    training_many,
    wait_until,
)

import es
from es.commands import main
from es.learners.gradient.ppo_loss import PPOTrainer
from es.learners.gradient.sampling import Sampler
from es.learners.gradient.trainer import Weights
from es.optimizers.ppo import PPOSettings
from es.policy.convolutional.actor_critic import ConvolutionalActorCritic
from es.storage.checkpoints import newest_checkpoint
from es.storage.snapshots import read_snapshot

pytestmark = pytest.mark.usefixtures("plugins")

SETTINGS = {"rollout_steps": 24, "minibatch_size": 48, "epochs": 2}
PPO = TINY | {"optimizer": "PPO", "noise_size": None, "settings": SETTINGS}
ATARI = PPO | {"game": "Breakout", "protocol": {"max_steps": 100, "sticky_actions": 0.25}}
CONTROL = PPO | {"game": "Pendulum-v1", "network": None, "virtual_batch_probability": None}


@pytest.fixture(scope="module")
def atari(tmp_path_factory, plugins):
    keys = ATARI | {"game": "Qbert", "iterations": 12, "tensorboard": True, "snapshot_every": 20}
    keys["settings"] = SETTINGS | {"learning_rate": 0.003}
    return train_here(tmp_path_factory.mktemp("ppo"), **keys).folder


def test_a_resume_changes_no_weight(tmp_path):
    for folder, iterations in (("parts", 3), ("parts", 7), ("whole", 7)):
        train_here(tmp_path / folder, **CONTROL | {"iterations": iterations})
    assert_same_run(tmp_path / "parts", tmp_path / "whole")


@pytest.mark.mpi
@pytest.mark.exhaustive
def test_three_ranks_give_the_weights_of_one_even_if_killed_and_resumed(tmp_path):
    """A process takes seconds to start TensorFlow, so each job trains several runs."""
    killed, whole, shared, alone = (tmp_path / n for n in ("killed", "whole", "shared", "alone"))
    control = given(CONTROL | {"iterations": 7})
    endless = given(ATARI | {"iterations": 1000, "checkpoint_every": 0})
    with started(training_many([(shared, control), (killed, endless)], 3)) as job:
        wait_until(lambda: iterations_logged(killed) >= 6, job, timeout=200)
        wait_until(lambda: newest_checkpoint(killed).progress.iteration >= 5, job)
        rank_processes(job)[2].kill()
        assert finish(job)[0] != 0
    saved = newest_checkpoint(killed)
    assert any(map(len, saved.state["actions"])) and saved.state["episodes"].all()
    keys = given(ATARI | {"iterations": saved.progress.iteration + 5})
    # The same run comes first as above, since a process's first run sets TensorFlow up.
    assert "Warning" not in train_many([(alone, control), (killed, keys), (whole, keys)])
    assert_same_run(killed, whole)
    assert_same_run(shared, alone)


@pytest.mark.exhaustive
def test_it_solves_cartpole_with_its_defaults(tmp_path):
    run = train_here(tmp_path, game="CartPole-v1", optimizer="PPO", seed=1, frames="30k")
    assert run.score >= gymnasium.spec("CartPole-v1").reward_threshold


def test_its_snapshot_gives_tensorflows_outputs_in_an_episode_and_exports(atari, tmp_path):
    agent, seen, over = es.load(atari, backend="native"), [], False
    env = agent.make_env()
    observation, _ = env.reset(seed=1)
    while not over:
        seen.append(observation)
        observation, _, *ends, _ = env.step(agent.act(observation))
        over = any(ends)
    seen, saved = np.array(seen), newest_checkpoint(atari).state
    model = ConvolutionalActorCritic(
        read_snapshot(atari / "parameters_12.npz").network.architecture, 6, True
    )
    trainer = PPOTrainer(model, PPOSettings())
    trainer.load(Weights._make(saved[name] for name in Weights._fields))
    expected = trainer.outputs(model.inputs(seen, {}))[0]
    assert expected.std() > 0.05
    assert agent.action_values(seen) == pytest.approx(expected, abs=1e-3)
    agent.export(path := tmp_path / "agent.onnx")
    [exported] = onnxruntime.InferenceSession(path).run(None, {"observations": seen})
    assert exported == pytest.approx(expected, abs=1e-3)


def test_it_logs_its_losses_whole_games_and_frames_as_es_counts_them(atari, capsys):
    lines = logged(atari)
    assert [line["frames"] for line in lines] == [4 * 24 * 4 * n for n in range(1, 13)]
    assert all(np.isfinite(line[name]) for line in lines for name in PPOTrainer.metrics)
    assert lines[5]["clip_range"] == pytest.approx(0.1 * (1 - lines[4]["frames"] / 40e6), 1e-9)
    with open(atari / "episodes.csv") as file:
        games = list(csv.DictReader(file))
    assert {game["steps"] for game in games} == {"100"}  # lives end sooner
    assert all(float(game["fitness"]) * 25 == float(game["score"]) for game in games)
    assert lines[-1]["recent_mean"] == np.mean([float(game["score"]) for game in games]) > 0
    assert b"approx_kl" in next(atari.glob("events.out.*")).read_bytes()
    assert main(["report", str(atari), "-o", str(atari.parent / "ppo.png"), "--force"]) == 0
    assert "final snapshot" in capsys.readouterr().out


@pytest.mark.parametrize("per_life", [True, False])
def test_a_lost_life_ends_the_return_if_training_says_so(tmp_path, monkeypatch, per_life):
    samples, sample = [], Sampler.sample
    monkeypatch.setattr(Sampler, "sample", lambda *a: samples.append(sample(*a)) or samples[-1])
    keys = {"game": "Qbert", "iterations": 1, "protocol": {"noop_max": 0}, "population": 1}
    keys["settings"] = SETTINGS | {"rollout_steps": 192}
    train_here(tmp_path, **PPO | keys, training={"end_on_life_loss": per_life})
    [played], env = samples, es.make_env("Qbert", noop_max=0)
    lives = [env.reset()[1]["lives"], *(env.step(a)[4]["lives"] for a in played["actions"][0])]
    lost = np.diff(lives) < 0
    assert lost.any()
    assert played["ends"][0].tolist() == (lost & per_life).tolist()
    assert (played["next_values"] == 0).tolist() == played["ends"].tolist()


def test_es_goes_on_from_its_snapshot_and_the_reverse(atari, tmp_path):
    keys = ATARI | {"game": None, "protocol": None, "init_from": atari, "iterations": 1}
    evolving = keys | {"optimizer": "OpenAI", "settings": None, "noise_size": 300_000}
    evolved = train_here(tmp_path / "es", **evolving).folder
    again = train_here(tmp_path / "ppo", **keys | {"init_from": evolved}).folder
    for before, after in ((atari, evolved), (evolved, again)):
        assert (
            logged(after, "evaluations")[0]["scores"] == logged(before, "evaluations")[-1]["scores"]
        )
    start = newest_checkpoint(evolved).initial_parameters
    assert np.array_equal(start, es.load(atari).parameters)


@pytest.mark.exhaustive
def test_a_signal_during_the_updates_stops_it_with_the_last_iteration_saved(tmp_path):
    endless = {"settings": SETTINGS | {"epochs": 50_000}, "snapshot_episodes": 1}
    with started(training(tmp_path, **CONTROL | endless)) as job:
        wait_until((tmp_path / "evaluations.jsonl").exists, job)
        wait_until(lambda: logged(tmp_path, "evaluations"), job)
        process = rank_processes(job)[0]
        sampled = sum(process.cpu_times()[:2]) + 2
        wait_until(lambda: sum(process.cpu_times()[:2]) > sampled, job)
        job.terminate()
        status, output = finish(job, timeout=40)
    assert (status, state(tmp_path), iterations_logged(tmp_path)) == (0, "stopped", 0), output


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"settings": {"minibatch_size": 100}}, "does not divide an iteration's 512 steps"),
        ({"settings": {"shards": 3}}, "must divide both the population"),
        ({"settings": {"gama": 0.9}}, "Did you mean 'gamma'"),
        ({"nonlin_name": "elu"}, "need relu"),
        ({"frames": "50M", "iterations": None}, "settings.decay_frames=50000000"),
        ({"network": "keras_net:build"}, "whose layers es does not know"),
        (
            dict.fromkeys(["game", "network", "protocol"])
            | {"objective": "tasks:bowl", "dimension": 2},
            "An objective has none",
        ),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, keys, message):
    with pytest.raises(es.UsageError, match=message):
        train_here(tmp_path / "run", **ATARI | keys)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        (
            CONTROL | {"settings": SETTINGS | {"sigma": 0.1}, "shared_start": True},
            ["sigma", "shared_start"],
        ),
        (POLE | {"settings": {"clip_range": 0.2}}, ["clip_range"]),
    ],
)
def test_the_other_learners_settings_are_named_in_a_warning(tmp_path, keys, names):
    train_here(tmp_path, **keys | {"iterations": 1})
    warned = [line for line in (tmp_path / "log.txt").read_text().splitlines() if "Warning" in line]
    assert all(any(name in line for line in warned) for name in names), warned


def test_es_imports_no_tensorflow(tmp_path):
    code = "import sys, es.commands as c; print(c.main(sys.argv[1:]), 'tensorflow' in sys.modules)"
    _, output = launch(command(["-c", code, "train", *flags(tmp_path, **TINY)]))
    assert output.endswith("0 False\n"), output
