"""Learning experiments on Seaquest: trains what is missing, then tabulates and draws.

Runs go to logs/learning, one process each, as many at a time as there are cores. Interrupt it at
any time; the same command resumes. A score is the final solution's mean over the 30 starts.
"""

import argparse
import json
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import print_table

from es.cluster.launcher import usable_cores
from es.optimizers import OPTIMIZERS

ROOT = Path(__file__).parent.parent
EXPERIMENTS = {
    "reproduction": {
        "population40": {"population": 40, "settings": {"mu": 5, "sigma": 0.01}, "frames": "4M"}
    },
    "defaults": {name: {"optimizer": name, "frames": "2M"} for name in OPTIMIZERS},
}
COMMON = {"game": "Seaquest", "snapshot_every": 1_000_000, "tensorboard": False}


def train(folder, config):
    settings = [f"--set={key}={json.dumps(value)}" for key, value in config.items()]
    command = [sys.executable, "-m", "es.main", "--run-dir", folder, "--progress=none", *settings]
    subprocess.run(command, check=True)


def summary(folder):
    """None if the run is not finished."""
    status = folder / "status.json"
    if not status.exists() or json.loads(status.read_text())["state"] != "finished":
        return None
    metrics, evaluations = (
        [json.loads(line) for line in (folder / name).read_text().splitlines()]
        for name in ("metrics.jsonl", "evaluations.jsonl")
    )
    return {
        "start": evaluations[0]["mean"],
        "score": evaluations[-2]["mean"],
        "sticky": evaluations[-1]["mean"],
        "population": statistics.mean(line["train_mean"] for line in metrics[-5:]),
        "frames": metrics[-1]["frames"],
    }


def report(name, runs, folders):
    """runs: by variant and seed, their summaries."""
    rows = []
    for variant, by_seed in runs.items():
        columns = [
            [run[key] for run in by_seed.values()]
            for key in ("start", "score", "sticky", "population")
        ]
        cells = [
            f"{statistics.median(c):.0f} ({', '.join(f'{x:.0f}' for x in c)})" for c in columns
        ]
        rows.append([variant, ", ".join(map(str, by_seed)), *cells])
    print(f"{name}: median (each seed)\n")
    print_table(["", "seeds", "start", "score", "sticky actions", "population, last 5"], rows)
    (ROOT / f"benchmarks/data/{name}.json").write_text(json.dumps(runs, indent=1) + "\n")
    figure = ROOT / f"docs/images/{name}.png"
    command = [sys.executable, "-m", "es", "report", *folders, "-o", figure, "--force"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--only", nargs="+", metavar="VARIANT", help="train just these")
    parser.add_argument("--jobs", type=int, default=usable_cores(), help="0 only reports")
    parser.add_argument("--folder", type=Path, default=ROOT / "logs/learning")
    arguments = parser.parse_args()
    name = arguments.experiment
    jobs = {
        (variant, seed): (
            arguments.folder / name / variant / str(seed),
            COMMON | keys | {"seed": seed},
        )
        for seed in arguments.seeds
        for variant, keys in EXPERIMENTS[name].items()
    }
    if arguments.jobs:
        with ThreadPoolExecutor(arguments.jobs) as pool:
            wanted = [job for (v, _), job in jobs.items() if v in (arguments.only or [v])]
            list(pool.map(lambda job: train(*job), wanted))
    runs, folders = {}, []
    for (variant, seed), (folder, _) in jobs.items():
        if finished := summary(folder):
            runs.setdefault(variant, {})[seed] = finished
            folders.append(folder)
    if not runs:
        sys.exit("No run has finished yet.")
    report(name, runs, folders)


if __name__ == "__main__":
    main()
