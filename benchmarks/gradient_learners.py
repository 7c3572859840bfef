"""Steps a second of PPO, DQN and SAC: one rank, two ranks, and Stable-Baselines3 on two cores.

All have es's default settings without a warm-up, and the same layers. They take turns, an iteration
each, while the others are suspended, so a machine whose speed drifts slows all of them alike. The
first two iterations are not timed. Stable-Baselines3 has two set-ups, of which the faster counts.
"""

import contextlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from common import Job, make_parser, print_table, processor, rank_arguments, report, started

WARM_UP = 2
CASES = ["PPO,Qbert,Nature", "PPO,Qbert,Small", "DQN,Qbert,Small"]
CASES += ["DQN,CartPole-v1,MLP", "SAC,HalfCheetah-v5,MLP"]
# Its vector environment and its threads.
SET_UPS_FOR_PIXELS = ("DummyVecEnv", 2), ("SubprocVecEnv", 2)
SET_UPS_FOR_CONTROL = ("DummyVecEnv", 2), ("DummyVecEnv", 1)
# It runs in a Python that has PyTorch, and answers each line with an iteration's steps a second.
RIVAL_PROGRAM = """
import json, sys, time
import ale_py, torch
import stable_baselines3 as sb3
from stable_baselines3.common import env_util, torch_layers, vec_env
from torch import nn

config, (convolutions, hidden), (kind, threads) = json.loads(sys.argv[1])
torch.set_num_threads(threads)

class Layers(torch_layers.BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, hidden)
        layers, inputs, side = [], 4, 84
        for channels, kernel, stride in convolutions:
            layers += [nn.Conv2d(inputs, channels, kernel, stride), nn.ReLU()]
            inputs, side = channels, (side - kernel) // stride + 1
        dense = nn.Linear(inputs * side**2, hidden)
        self.layers = nn.Sequential(*layers, nn.Flatten(), dense, nn.ReLU())

    def forward(self, pixels):
        return self.layers(pixels)

game, count, ours = config["game"], config["population"], config["settings"]
keys = {"seed": 1, "vec_env_cls": getattr(vec_env, kind)}
if convolutions:
    envs = env_util.make_atari_env(f"ale_py:{game}NoFrameskip-v4", count, **keys)
    envs, policy = vec_env.VecFrameStack(envs, 4), "CnnPolicy"
    layers = {"features_extractor_class": Layers}
else:
    envs, policy = env_util.make_vec_env(game, count, **keys), "MlpPolicy"
    layers = {"net_arch": hidden}
each = ours["rollout_steps"]
if config["optimizer"] == "PPO":
    keys = {"n_steps": each, "n_epochs": ours["epochs"], "ent_coef": ours["entropy_weight"]}
else:
    keys = {"train_freq": each, "gradient_steps": int(each * count * ours["updates_per_step"])}
    keys |= {"buffer_size": ours["buffer_size"], "learning_starts": 0}
model = getattr(sb3, config["optimizer"])(
    policy, envs, ours["learning_rate"], batch_size=ours["minibatch_size"], policy_kwargs=layers,
    seed=1, **keys,
)
for _ in sys.stdin:
    steps, began = model.num_timesteps, time.perf_counter()
    model.learn(1, reset_num_timesteps=False)
    print("report:", (model.num_timesteps - steps) / (time.perf_counter() - began), flush=True)
envs.close()
"""


def train(optimizer, game, network, folder):
    """On each rank."""
    import es

    config = {"game": game, "network": network, "optimizer": optimizer, "seed": 1}
    config["settings"] = {} if optimizer == "PPO" else {"warmup_steps": 0}
    with es.Run(config | {"snapshot_episodes": 0}, run_dir=folder, progress="none") as run:
        steps = 0
        while run._world.on_root(sys.stdin.readline):
            began, result = time.perf_counter(), run.step()
            if run.rank == 0:
                report((result.steps - steps) / (time.perf_counter() - began))
            steps = result.steps


def start_rival(python, config, set_up):
    from es.policy.convolutional.architecture import ARCHITECTURES

    shape = ARCHITECTURES.get(config["network"])
    layers = (shape.convolutions, shape.hidden) if shape else (None, config["hidden"])
    words = [python, "-c", RIVAL_PROGRAM, json.dumps([config, layers, set_up])]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(words, text=True, **pipes)


def each_process(job, action):
    root = psutil.Process(job.process.pid)
    for process in (root, *root.children(recursive=True)):
        action(process)


def turn(job):
    each_process(job, psutil.Process.resume)
    print(file=job.process.stdin, flush=True)
    rate = job.next_report()
    each_process(job, psutil.Process.suspend)
    return rate


def race(arguments, optimizer, game, network):
    """For each round, the steps a second of one rank, two ranks, and any rivals."""
    with contextlib.ExitStack() as stack:
        jobs = []
        for ranks in (1, 2):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            keys = {"optimizer": optimizer, "game": game, "network": network, "folder": folder}
            jobs.append(stack.enter_context(started(__file__, ranks, **keys)))
            turn(jobs[-1])  # so that its config.json is there
        config = json.loads(Path(folder, "config.json").read_text())
        set_ups = SET_UPS_FOR_CONTROL if config["hidden"] else SET_UPS_FOR_PIXELS
        for set_up in set_ups if arguments.sb3_python else ():
            jobs.append(Job(stack.enter_context(start_rival(arguments.sb3_python, config, set_up))))
            stack.callback(each_process, jobs[-1], psutil.Process.resume)
        return [[*map(turn, jobs)] for _ in range(WARM_UP + arguments.iterations)][WARM_UP:]


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--cases", nargs="+", default=CASES, metavar="LEARNER,GAME,NETWORK")
    parser.add_argument("--iterations", type=int, default=5, help="medians are over these")
    parser.add_argument("--sb3-python", help="one that has it, ale-py, OpenCV and MuJoCo; optional")
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print(f"{processor()}. Median steps a second.\n", flush=True)
    rows = []
    for case in (each.split(",") for each in arguments.cases):
        rounds = [(a, b, max(rivals, default=math.nan)) for a, b, *rivals in race(arguments, *case)]
        rates = [f"{statistics.median(column):,.0f}" for column in zip(*rounds, strict=True)]
        ratios = [statistics.median(each[1] / each[other] for each in rounds) for other in (0, 2)]
        rows.append([*case, *rates, *(f"{ratio:.2f}" for ratio in ratios)])
        print(*rows[-1], file=sys.stderr)  # a case takes minutes
    names = ["1 rank", "2 ranks", "SB3", "2 ranks / 1 rank", "2 ranks / SB3"]
    print_table(["learner", "task", "network", *names], rows)


if __name__ == "__main__":
    train(**given) if (given := rank_arguments()) else main()
