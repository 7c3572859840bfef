"""The results of learning trials: a JSON line each, small enough to keep in the repository."""

import json
import statistics
import threading

import numpy as np
from common import read_evaluations, read_metrics

_CURVE_POINTS = 20


class Records:
    def __init__(self, path):
        self._path, self._lock = path, threading.Lock()
        lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
        self._records = [json.loads(line) for line in lines]

    def find(self, trial):
        """A record counts only for the very keys that it was trained with."""
        wanted = trial._asdict().items()
        return next((record for record in self._records if wanted <= record.items()), None)

    def collect(self, trial, root):
        """Whether the trial is recorded, now that its folder under `root` has been looked at."""
        if self.find(trial):
            return True
        if not (record := summarise(trial, trial.folder(root))):
            return False
        self.add(record)
        return True

    def add(self, record):
        with self._lock, self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record, separators=(",", ":")) + "\n")
            self._records.append(record)


def summarise(trial, folder):
    """None unless the folder holds this trial's run, evaluated where it passed the budget."""
    if not (folder / "evaluations.jsonl").exists() or not trial.is_run_of(folder):
        return None
    metrics = read_metrics(folder)
    last = next((line for line in metrics if line["frames"] >= trial.frames), None)
    scores = {
        (line["iteration"], bool(line["sticky_actions"])): round(line["mean"], 1)
        for line in read_evaluations(folder)
    }
    is_sticky = trial.config().get("sticky_episodes") != 0  # the evaluation that comes last
    if last is None or (last["iteration"], is_sticky) not in scores:
        return None
    metrics = metrics[: last["iteration"]]
    return trial._asdict() | {
        "start": scores.get((0, False)),
        "score": scores[last["iteration"], False],
        "sticky": scores.get((last["iteration"], True)),
        "population": round(statistics.mean(line["train_mean"] for line in metrics[-5:]), 1),
        "iterations": last["iteration"],
        "trained_frames": last["frames"],
        "curves": _curves(metrics),
    }


def _curves(metrics):
    """Means over equal numbers of iterations."""
    keys = [key for key in ("frames", "train_mean", "eval_mean") if metrics[0][key] is not None]
    table = np.array([[line[key] for key in keys] for line in metrics])
    parts = np.array_split(table, min(_CURVE_POINTS, len(table)))
    means = np.rint([part.mean(axis=0) for part in parts]).astype(int)
    return dict(zip(keys, means.T.tolist(), strict=True))
