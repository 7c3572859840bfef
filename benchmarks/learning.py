"""The learning experiments of docs/results.md: trains what is missing, then tabulates and draws.

Finished runs are recorded in benchmarks/data/learning.jsonl, and are not trained again: name
another --records file to repeat them. Interrupt it at any time; the same command resumes.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import make_parser
from learning_records import Records
from learning_reports import REPORTS
from learning_trials import EXPERIMENTS, ROOT

from es.cluster.launcher import usable_cores


def train(trial, root):
    keys = [f"--set={key}={json.dumps(value)}" for key, value in trial.config().items()]
    folder = trial.folder(root)
    print(f"Training {folder} to {trial.frames:,} frames", flush=True)
    command = [sys.executable, "-m", "es.main", f"--run-dir={folder}", "--progress=none", *keys]
    return subprocess.run(command, check=False).returncode == 0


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
                sys.exit("A run stopped or failed. The same command resumes.")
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
        train_missing(trials, records, arguments.folder, arguments.jobs)
        found = [record for trial in trials if (record := records.find(trial))]
        print(f"\n{name}: {len(found)} of {len(trials)} results\n")
        if found:
            REPORTS[name](found, records, arguments)


if __name__ == "__main__":
    main()
