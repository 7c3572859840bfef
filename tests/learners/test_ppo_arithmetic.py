"""PPO's parts, against Stable-Baselines3's recorded results and against one another."""

import numpy as np
import pytest
import reference
from gymnasium import spaces
from numpy.testing import assert_allclose

from es.envs.spaces import Space
from es.learners.gradient import advantages
from es.learners.gradient.ppo_loss import PPOTrainer
from es.learners.gradient.trainer import Weights
from es.optimizers.ppo import PPOSettings
from es.policy.convolutional.actor_critic import ConvolutionalActorCritic
from es.policy.convolutional.architecture import ARCHITECTURES
from es.policy.convolutional.numpy import NumpyPolicy
from es.policy.perceptron.actor_critic import DenseActorCritic
from es.policy.perceptron.architecture import Perceptron

ACTIONS = {"CartPole-v1": spaces.Discrete(2), "Pendulum-v1": spaces.Box(-2, 2, (1,))}
METRICS, CLIP_RANGE = PPOTrainer.metrics, np.float32(0.1)
THEIR_NAMES = {"policy_loss": "policy_gradient_loss", "entropy": "entropy_loss"}


@pytest.fixture(params=ACTIONS)
def case(request):
    recorded = reference.figures("ppo_batches")[request.param]
    arrays = {name: np.array(value) for name, value in recorded.items() if name != "updates"}
    return arrays | {"updates": recorded["updates"], "space": ACTIONS[request.param]}


def loaded(model, weights):
    trainer, weights = PPOTrainer(model, PPOSettings()), np.asarray(weights, np.float32)
    trainer.load(Weights(weights, 0 * weights, 0 * weights))
    return trainer


def trainer_and_batch(case):
    seen = Space.of(spaces.Box(-np.inf, np.inf, case["observations"].shape[2:]))
    shape = Perceptron(
        observations=seen, hidden=[8], actions=Space.of(case["space"]), is_normalized=False
    )
    names = "observations", "actions", "log_probs", "returns", "advantages"
    batch = {name: np.concatenate(case[name], dtype=np.float32) for name in names}
    batch["advantages"] = advantages.standardised(batch["advantages"]).astype(np.float32)
    if shape.actions.choices:
        batch["actions"] = batch["actions"][:, 0].astype(int)
    return loaded(DenseActorCritic(shape, "tanh", True), case["weights"]), [*batch.values()]


def test_advantages_match_stable_baselines3(case):
    assert case["cut_off"].any()
    assert isinstance(case["space"], spaces.Box) or (case["ends"] & ~case["cut_off"]).any()
    columns = (case[name] for name in ("rewards", "values", "next_values", "ends"))
    assert_allclose(advantages.advantages(*columns, 0.99, 0.95), case["advantages"], atol=1e-4)


def test_losses_and_updates_match_stable_baselines3(case):
    trainer, batch = trainer_and_batch(case)
    for number, theirs in enumerate(case["updates"], 1):
        gradient, metrics = np.split(trainer.gradient(*batch, CLIP_RANGE), [-len(METRICS)])
        expected = {name: theirs[THEIR_NAMES.get(name, name)] for name in METRICS}
        expected["entropy"] *= -1
        assert 0 < expected["clip_fraction"] < 1
        assert dict(zip(METRICS, metrics, strict=True)) == pytest.approx(expected, 1e-4, 1e-6)
        assert trainer.apply(gradient, 1, 0.01, number) > 0.5  # so it was clipped
        assert_allclose(trainer.state().weights, theirs["weights"], atol=1e-5)


def test_the_mean_gradient_of_shards_is_the_whole_batchs(case):
    trainer, batch = trainer_and_batch(case)
    shards = [[column[shard::4] for column in batch] for shard in range(4)]
    gradients = [trainer.gradient(*shard, CLIP_RANGE) for shard in shards]
    assert not np.allclose(gradients[0], gradients[1], 1e-2, 1e-2)
    assert_allclose(np.mean(gradients, 0), trainer.gradient(*batch, CLIP_RANGE), 1e-4, 1e-5)


def test_rewards_are_scaled_by_the_deviation_of_all_discounted_returns():
    random, state, seen, running = np.random.RandomState(0), (np.zeros(2), np.zeros(3)), [], [0, 0]
    for _ in range(3):
        rewards, ends = random.normal(3, 2, (2, 20)), random.rand(2, 20) < 0.2
        scaled, *state = advantages.scaled_rewards(rewards, ends, 0.9, *state)
        for environment, step in np.ndindex(2, 20):
            seen.append(0.9 * running[environment] + rewards[environment, step])
            running[environment] = 0 if ends[environment, step] else seen[-1]
        assert_allclose(scaled, rewards / np.std(seen))


@pytest.mark.parametrize("shape", [*ARCHITECTURES.values(), reference.ODD], ids=str)
def test_weights_convert_to_a_snapshots_layout_and_back(shape):
    model, buffers = (
        ConvolutionalActorCritic(shape, 6, True),
        {"virtual_batch": reference.virtual_batch("Qbert")},
    )
    weights = model.initial_weights(1) + 0.2 * reference.parameters(1, model.size)
    for part in model.split(weights)[0:2]:
        part[..., 0] = 0  # a dead channel has no deviation
    observations = reference.virtual_batch("Seaquest")[::16]
    expected = loaded(model, weights).outputs(model.inputs(observations, buffers))[0]
    assert expected.std() > 0.01

    policy = NumpyPolicy(shape, 6, "relu", buffers["virtual_batch"])
    policy.load(parameters := model.to_parameters(weights, buffers))
    assert_allclose([policy.outputs(each) for each in observations], expected, atol=1e-3)
    back = model.with_parameters(model.initial_weights(2), parameters, buffers)
    assert_allclose(
        loaded(model, back).outputs(model.inputs(observations, buffers))[0], expected, atol=1e-3
    )
