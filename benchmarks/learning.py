"""The learning experiments of docs/results.md: trains what is missing, then tabulates and draws.

Finished runs are recorded in benchmarks/data/learning.jsonl, and are not trained again: name
another --records file to repeat them. Interrupt it at any time; the same command resumes.
"""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import MPI_ENVIRONMENT, launcher, make_parser, processor, read_metrics
from learning_records import Records, summarise
from learning_reports import REPORTS
from learning_trials import EXPERIMENTS, ROOT, TimedTrial

from es.cluster.launcher import usable_cores

_STOPPED = "A run stopped or failed. The same command resumes."


def launch(config, folder, ranks=1):
    keys = [f"--set={key}={json.dumps(value)}" for key, value in config.items()]
    words = [sys.executable, "-m", "es.main", f"--run-dir={folder}", "--progress=none", *keys]
    return subprocess.call([*launcher(ranks), *words], env=os.environ | MPI_ENVIRONMENT) == 0


def train(trial, root):
    print(f"Training {trial.folder(root)} to {trial.frames:,} frames", flush=True)
    return launch(trial.config(), trial.folder(root))


def train_for_a_time(trial, records, root):
    folder = trial.folder(root)

    def reached():
        metrics = read_metrics(folder) if (folder / "metrics.jsonl").exists() else []
        return metrics[-1] if metrics else {"seconds": 0, "frames": 0}

    if (left := trial.seconds - reached()["seconds"]) > 0:
        print(f"Training {folder} for {left:,.0f} s on {trial.ranks} ranks", flush=True)
        end = time.monotonic() + left
        config = trial.until(10**15).config() | {"time_limit": left}
        if not launch(config, folder, trial.ranks) or time.monotonic() < end:
            sys.exit(_STOPPED)
    # A run is scored when it meets its budget, so what it reached becomes the budget.
    whole = trial.until(reached()["frames"])
    if not (launch(whole.config(), folder, trial.ranks) and (record := summarise(whole, folder))):
        sys.exit(_STOPPED)
    records.add(record | trial._asdict() | {"processor": processor()})


def train_missing(trials, records, root, jobs):
    """One process a run. Trials that differ only in budget are stages of one run."""
    stages = {}
    for trial in sorted(trials, key=lambda trial: trial.frames):
        if not records.collect(trial, root):
            stages.setdefault(trial.folder(root), []).append(trial)

    def work(run):
        return all(train(trial, root) and records.collect(trial, root) for trial in run)

    if jobs:
        pool = ThreadPoolExecutor(jobs)
        try:
            if not all(pool.map(work, stages.values())):
                sys.exit(_STOPPED)
        finally:  # after Ctrl-C too, which the runs also receive
            pool.shutdown(cancel_futures=True)


def main():
    parser = make_parser(__doc__)
    parser.add_argument("experiments", nargs="*", help=f"of {', '.join(EXPERIMENTS)}; none is all")
    parser.add_argument("--jobs", type=int, default=usable_cores(), help="0 trains nothing")
    parser.add_argument("--folder", type=Path, default=ROOT / "logs/learning", help="for the runs")
    parser.add_argument(
        "--records", type=Path, default=ROOT / "benchmarks/data/learning.jsonl", help="of results"
    )
    parser.add_argument("--images", type=Path, default=ROOT / "docs/images", help="for figures")
    parser.add_argument("--public", type=Path, help="a stat.txt to draw beside the reproduction")
    arguments = parser.parse_args()
    if unknown := set(arguments.experiments) - set(EXPERIMENTS):
        parser.error(f"no experiment is named {min(unknown)}; choose from {', '.join(EXPERIMENTS)}")
    records = Records(arguments.records)
    for name in arguments.experiments or EXPERIMENTS:
        trials = EXPERIMENTS[name]
        if not isinstance(trials[0], TimedTrial):
            train_missing(trials, records, arguments.folder, arguments.jobs)
        elif arguments.jobs and not records.find(trials[0]):
            train_for_a_time(trials[0], records, arguments.folder)
        found = [record for trial in trials if (record := records.find(trial))]
        print(f"\n{name}: {len(found)} of {len(trials)} results\n")
        if found:
            REPORTS[name](found, records, arguments)


if __name__ == "__main__":
    main()
