"""DQN and SAC against Stable-Baselines3's recorded results, and their buffer against a list."""

import numpy as np
import pytest
import reference
from gymnasium import spaces
from numpy.testing import assert_allclose

from es.core.arrays import OBSERVATION_SHAPE
from es.envs.spaces import Space
from es.learners.gradient.actor import Rollout
from es.learners.gradient.buffer import ReplayBuffer, pack
from es.learners.gradient.dqn import DQNTrainer
from es.learners.gradient.sac import SACTrainer
from es.learners.gradient.trainer import Weights
from es.optimizers.replay import DQNSettings, SACSettings
from es.policy.perceptron.actor_critic import DenseActorCritic, SoftActorCritic
from es.policy.perceptron.architecture import Perceptron


def recorded(method):
    """Their figures, our trainer with their weights, and their batch in our form."""
    case = {
        k: np.array(v, np.float32) for k, v in reference.figures("replay_batches")[method].items()
    }
    seen = Space.of(spaces.Box(-np.inf, np.inf, case["observations"].shape[1:]))
    actions = Space.of(spaces.Discrete(2) if method == "DQN" else spaces.Box(-2, 2, (1,)))
    shape = Perceptron(observations=seen, hidden=[8], actions=actions, is_normalized=False)
    inputs = np.concatenate([case["observations"], case["next_observations"]])
    batch = [inputs, case["rewards"][:, 0], case["dones"][:, 0]]
    if method == "DQN":
        trainer = DQNTrainer(DenseActorCritic(shape, "relu", False), DQNSettings())
        batch += [case["actions"]]
    else:
        trainer = SACTrainer(SoftActorCritic(shape, "relu"), SACSettings())
        batch += [np.arctanh(case["actions"]), case["noise"]]
    trainer.load(Weights(case["weights"], 0 * case["weights"], 0 * case["weights"]))
    trainer.target = case["target"]
    return case, trainer, batch


@pytest.mark.parametrize(
    ("method", "names"),
    [
        ("DQN", {"loss": "loss"}),
        (
            "SAC",
            {"critic_loss": "critic_loss", "actor_loss": "actor_loss", "temperature": "ent_coef"},
        ),
    ],
)
def test_targets_losses_and_gradients_match_stable_baselines3(method, names):
    case, trainer, batch = recorded(method)
    assert method == "SAC" or 0 < case["dones"].mean() < 1
    [targets] = trainer._call(trainer._targets, trainer.target, *batch)
    assert_allclose(targets, case["targets"][:, 0], 1e-4, 1e-5)
    gradient, metrics = np.split(trainer.gradient(*batch), [-len(trainer.metrics)])
    for ours, theirs in names.items():
        assert metrics[trainer.metrics.index(ours)] == pytest.approx(case[theirs], 1e-4)
    assert_allclose(gradient, case["gradient"], 1e-3, 1e-4)


def test_the_target_moves_as_stable_baselines3s():
    case, trainer, _ = recorded("SAC")
    trainer.move_target(0.005)
    assert not np.allclose(case["target"], case["next_target"], atol=1e-3)
    assert_allclose(trainer.target, case["next_target"], atol=1e-6)


def play(random, shape, length, first):
    """A rollout with every kind of end, and its steps by their rewards, from `first` on."""

    def frame():
        size = shape[:2] if shape == OBSERVATION_SHAPE else shape
        return np.full(size, random.randint(4), np.uint8)  # so few that some repeat by chance

    def after(before):
        if shape != OBSERVATION_SHAPE:
            return frame()
        older = [frame()] * 3 if before is None else [*np.moveaxis(before, -1, 0)[1:]]
        return np.stack([*older, frame()], -1)

    kinds = random.choice(["on", "over", "cut off"], length, p=[0.8, 0.1, 0.1])
    seen, last, steps, actions = [after(None)], [], {}, random.randint(6, size=length)
    for step, kind in enumerate(kinds):
        following = after(seen[-1])
        steps[first + step] = seen[-1], following, kind == "over", actions[step]
        last += [following] * (kind == "cut off")
        seen.append(following if kind == "on" else after(None))
    rewards = first + np.arange(length)
    return Rollout(
        np.array(seen + last), actions, rewards, kinds != "on", kinds == "cut off", []
    ), steps


@pytest.mark.parametrize("shape", [OBSERVATION_SHAPE, (5,)])
def test_the_buffer_replays_the_newest_steps_as_they_were_played(shape):
    random, buffer, steps = np.random.RandomState(0), ReplayBuffer(3, shape), {}
    for number in range(7):
        rollout, new = play(random, shape, 10, 10 * number)
        steps |= new
        buffer.add(number, **(packed := pack(rollout)))
        assert len(packed["frames"]) <= 10 + 4 + 4 * (
            rollout.ends.sum() + rollout.cut_off.sum()
        )  # each frame once
        seen, rewards, is_terminal, actions = buffer.replay(random, 300)
        assert set(rewards) == set(list(steps)[-30:])
        for row, reward in enumerate(rewards):
            before, following, is_over, action = steps[reward]
            assert np.array_equal(seen[row], before)
            assert is_over or np.array_equal(seen[300 + row], following)
            assert (is_terminal[row], actions[row, 0]) == (is_over, action)


def test_updates_keep_their_rate_across_iterations():
    settings = DQNSettings(rollout_steps=7, warmup_steps=50, updates_per_step=0.25)
    counts = [settings.updates(iteration, 3) for iteration in range(1, 51)]
    assert counts[:3] == [0, 0, 3]
    assert sum(counts) == (50 * 21 - 50) // 4
