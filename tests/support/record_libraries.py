"""Record what other libraries compute, so that the tests need neither them nor PyTorch.

pip install stable-baselines3 sb3-contrib evotorch rliable 'pandas<3' ale-py opencv-python-headless
python tests/support/record_libraries.py
"""

import json
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import ale_py
import evotorch
import gymnasium
import numpy as np
import torch
from evotorch.algorithms import PGPE
from rliable import library, metrics
from sb3_contrib import ARS
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.monitor import load_results
from torch.optim.optimizer import register_optimizer_step_pre_hook

DATA = Path(__file__).parents[1] / "data"
ITERATIONS, PAIRS = 6, 5


def hill(vectors):
    return -((vectors - 1) ** 2 * torch.arange(1, vectors.shape[-1] + 1)).sum(-1)


def ars():
    settings = {"sigma": 0.5, "learning_rate": 0.2, "top_pairs": 3}
    model = ARS(
        "LinearPolicy",
        "CartPole-v1",
        n_delta=PAIRS,
        n_top=settings["top_pairs"],
        learning_rate=settings["learning_rate"],
        delta_std=settings["sigma"],
        seed=1,
    )
    model.set_logger(Logger(None, []))
    steps = []

    def evaluate(vectors, *_):
        scores = hill(vectors)
        noise = (vectors[:PAIRS] - model.weights) / settings["sigma"]
        steps.append({"noise": noise, "scores": scores.reshape(2, -1).T.flatten()})
        return scores

    model.evaluate_candidates = evaluate
    for _ in range(ITERATIONS):
        model._do_one_update(None, None)
        steps[-1]["parameters"] = model.weights
    return {"settings": settings, "steps": steps}


def pgpe():
    settings = {"sigma": 0.5, "learning_rate": 0.1, "sigma_learning_rate": 0.6}
    problem = evotorch.Problem(
        "max", hill, solution_length=8, initial_bounds=(-1, 1), vectorized=True, seed=1
    )
    searcher = PGPE(
        problem,
        popsize=2 * PAIRS,
        center_init=torch.zeros(8),
        stdev_init=settings["sigma"],
        center_learning_rate=settings["learning_rate"],
        stdev_learning_rate=settings["sigma_learning_rate"],
    )
    searcher.step()  # the first only samples
    steps = []
    for _ in range(ITERATIONS):
        status, population = searcher.status, searcher.population
        noise = (population.values[0::2] - status["center"]) / status["stdev"]
        step = {"noise": noise, "scores": population.evals[:, 0].clone()}
        searcher.step()
        status = searcher.status
        steps.append(step | {"parameters": status["center"], "sigmas": status["stdev"]})
    return {"settings": settings, "steps": steps}


class Steps(BaseCallback):
    """Each step's own reward, and the value of the observation after it."""

    def __init__(self):
        super().__init__()
        self.rows = []

    def _on_step(self):
        seen, infos = self.locals["new_obs"], self.locals["infos"]
        after = [info.get("terminal_observation", o) for o, info in zip(seen, infos, strict=True)]
        with torch.no_grad():
            values = self.model.policy.predict_values(torch.tensor(np.array(after)))[:, 0].numpy()
        ends, cut_off = self.locals["dones"], [info["TimeLimit.truncated"] for info in infos]
        self.rows.append((self.locals["rewards"].copy(), ends, values * (~ends | cut_off), cut_off))
        return True


def flat_weights(policy):
    """In the order of es: the actor's layers, the critic's, and any log deviations."""
    hidden = policy.mlp_extractor
    layers = hidden.policy_net[0], policy.action_net, hidden.value_net[0], policy.value_net
    parts = [part for layer in layers for part in (layer.weight.T, layer.bias)]
    parts += [policy.log_std] if hasattr(policy, "log_std") else []
    return torch.cat([part.detach().flatten() for part in parts])


def ppo(task):
    """One rollout, and two updates on the whole of it."""
    envs = make_vec_env(lambda: gymnasium.make(task, max_episode_steps=14), 2, seed=1)
    model = PPO(
        "MlpPolicy",
        envs,
        n_steps=32,
        batch_size=64,
        n_epochs=1,
        learning_rate=0.01,
        clip_range=0.1,
        ent_coef=0.01,
        policy_kwargs={"net_arch": [8]},
        seed=1,
    )
    _, steps = model._setup_learn(64, Steps())
    model.collect_rollouts(envs, steps, buffer := model.rollout_buffer, 32)
    columns = map(np.array, zip(*steps.rows, strict=True))
    batch = dict(zip(("rewards", "ends", "next_values", "cut_off"), columns, strict=True))
    for name in ("observations", "actions", "log_probs", "values", "advantages", "returns"):
        batch[name] = getattr(buffer, name).copy()
    with torch.no_grad():  # so that some ratios are clipped
        for weights in model.policy.parameters():
            weights += 0.4 * torch.randn_like(weights)
    first, updates = flat_weights(model.policy), []
    for _ in range(2):
        model.train()
        logged = {k.removeprefix("train/"): v for k, v in model.logger.name_to_value.items()}
        updates.append(logged | {"weights": flat_weights(model.policy)})
    by_environment = {name: array.swapaxes(0, 1) for name, array in batch.items()}
    return by_environment | {"weights": first, "updates": updates}


def replay_batch(method, task, loss_name, layers_of, **settings):
    """One update at a rate of 0, so that each of its steps sees the same weights."""
    env = gymnasium.make(task, max_episode_steps=14)
    settings |= {"learning_starts": 1000, "policy_kwargs": {"net_arch": [8]}, "seed": 1}
    model = method("MlpPolicy", env, 0.0, **settings).learn(200)
    with torch.no_grad():  # so that the target network differs
        for weights in model.policy.parameters():
            weights += 0.1 * torch.randn_like(weights)
    batch, gradients, noise = model.replay_buffer.sample(32), {}, []
    case = {name: getattr(batch, name) for name in batch._fields[:5]}

    def flat(is_target, of=torch.detach):
        """In the order of es. The layers of a group lie side by side."""
        parts = [
            torch.cat([of(getattr(layer, name)).t() for layer in group], -1)
            for group in layers_of(model, is_target)
            for name in ("weight", "bias")
        ]
        parts += [of(model.log_ent_coef)] if method is SAC else []
        return torch.cat([part.flatten() for part in parts])

    def keep_gradients(optimizer, *_):
        gradients.update({w: w.grad.clone() for w in optimizer.param_groups[0]["params"]})

    def normals(shape, **_):
        noise.append(torch.randn(shape))
        return noise[-1]

    case |= {"weights": flat(False), "target": flat(True)}
    functions = torch.nn.functional
    with (
        register_optimizer_step_pre_hook(keep_gradients),
        mock.patch.object(model.replay_buffer, "sample", return_value=batch),
        mock.patch.object(functions, loss_name, wraps=getattr(functions, loss_name)) as loss,
        mock.patch("torch.distributions.normal._standard_normal", normals),
    ):
        model.train(1, 32)
    logged = {k.removeprefix("train/"): v for k, v in model.logger.name_to_value.items()}
    case |= {"targets": loss.call_args.args[1], "gradient": flat(False, gradients.get)}
    if method is SAC:
        case |= {"noise": torch.cat(noise), "next_target": flat(True)}
    return case | logged


def dqn():
    def layers(model, is_target):
        return [[layer] for layer in (model.q_net_target if is_target else model.q_net).q_net[::2]]

    return replay_batch(DQN, "CartPole-v1", "smooth_l1_loss", layers, max_grad_norm=1e9)


def sac():
    def layers(model, is_target):
        actor, critics = model.actor, model.critic_target if is_target else model.critic
        own = [[layer] for critic in critics.q_networks for layer in critic[::2]]
        return [[actor.latent_pi[0]], [actor.mu, actor.log_std], *own]

    return replay_batch(SAC, "Pendulum-v1", "mse_loss", layers, ent_coef="auto_0.3")


def statistics():
    """Of two methods, with (runs, games) scores each, some of them equal."""
    own, rival = np.random.RandomState(1).lognormal([[[0]], [[-0.3]]], 1, (2, 5, 7)).round(1)
    functions = {
        "Mean": metrics.aggregate_mean,
        "Median": metrics.aggregate_median,
        "IQM": metrics.aggregate_iqm,
    }
    case = {"own": own, "rival": rival, "thresholds": [0.5, 1, 2]}
    for name, function in functions.items():
        value, ends = library.get_interval_estimates(
            {0: own}, lambda x, f=function: np.array([f(x)])
        )
        case[name] = [value[0][0], *ends[0][:, 0]]
    value, ends = library.get_interval_estimates(
        {0: (own, rival)}, metrics.probability_of_improvement, reps=2000
    )
    case["improvement"] = [value[0], *ends[0][:, 0]]
    shares, ends = library.create_performance_profile({0: own}, case["thresholds"])
    return case | {"profile": [shares[0], *ends[0]]}


def monitors():
    """Random play in two environments, and what the library reads from their files."""
    gymnasium.register_envs(ale_py)
    folder = str(DATA / "sb3_monitor")
    envs = make_atari_env("QbertNoFrameskip-v4", 2, seed=1, monitor_dir=folder)
    envs.reset()
    for actions in np.random.RandomState(1).randint(6, size=(2000, 2)):
        envs.step(actions)
    envs.close()
    games = load_results(folder)
    return {"scores": games.r.to_numpy(), "frames": games.l.cumsum().to_numpy()}


def write(name, package, case):
    def plain(array):
        array = np.asarray(array)
        return array.astype(str).astype(float).tolist() if array.dtype == "f4" else array.tolist()

    text = json.dumps({"source": f"{package} {version(package)}"} | case, default=plain)
    (DATA / f"{name}.json").write_text(text + "\n")


if __name__ == "__main__":
    write("ars_updates", "sb3-contrib", ars())
    write("pgpe_updates", "evotorch", pgpe())
    tasks = ("CartPole-v1", "Pendulum-v1")
    write("ppo_batches", "stable-baselines3", {task: ppo(task) for task in tasks})
    write("replay_batches", "stable-baselines3", {"DQN": dqn(), "SAC": sac()})
    write("statistics", "rliable", statistics())
    write("sb3_monitor", "stable-baselines3", monitors())
