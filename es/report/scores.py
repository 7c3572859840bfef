"""What a run measured up to a budget: its curves, and the one score that stands for it."""

import math
import operator
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from es.core.arrays import Scores
from es.core.text import counted
from es.core.units import format_count
from es.envs.task import STANDARD_STICKINESS
from es.report.protocols import episode_changes
from es.storage.history import History

TOTALS = ["iteration", "frames", "seconds", "core_hours"]
TIMERS = ("emulator", "network", "virtual_batch", "update", "checking", "waiting")
CURVES = ("eval", "train", "snapshots", "sticky")
METRIC = "metric "  # before the name of a logged one, which may be that of a curve
TOLERANCE = 0.1  # the share by which frames may differ and still count as one budget
_EARLIEST = 0.5  # the share of a budget before which an evaluation cannot stand for it
_LAST_ITERATIONS = 10  # averaged when a run has no evaluated snapshot
_LAST_EPISODES = 100  # the same in a monitor.csv, as Stable-Baselines3 itself reports

Record = dict[str, Any]


class Measurements:
    def __init__(self, history: History, at: int | None, needs_known_start: bool) -> None:
        """They end with the iteration that passes `at` frames, as a run with that budget does.

        Frames include those of the snapshot that the run began from.
        """
        self._history, self._at = history, at
        self._inherited = inherited = history.inherited_frames or 0
        self.late_start = ""  # why nothing of the run is known to be within the budget
        if at and inherited >= at:
            self.late_start = f"it began at {format_count(inherited)} frames"
        elif at and needs_known_start and history.inherited_frames is None:
            self.late_start = "it began from a snapshot whose frames are unknown"
        absent = np.full_like(history.curves["frames"], np.nan)
        log = dict.fromkeys(("eval_mean", "ranks"), absent) | history.curves
        log["frames"] = log["frames"] + inherited
        # Iteration by iteration, since a run may be resumed on other ranks. A rank has one core.
        log["core_hours"] = np.cumsum(log["ranks"] * np.diff(log["seconds"], prepend=0) / 3600)
        count = log["frames"].searchsorted(at or math.inf) + 1
        self._log = {key: curve[:count] for key, curve in log.items()}
        self._end = {key: self._log[key][-1] for key in TOTALS}
        self.is_short = bool(
            at and not self.late_start and log["frames"][-1] < (1 - TOLERANCE) * at
        )

        played = _evaluations(history, log)
        own = history.protocol.sticky_actions if history.protocol else 0
        # Iteration 0 is the start.
        self._is_evaluated = any(e["iteration"] and e["sticky_actions"] == own for e in played)
        if count < len(absent):
            played = [each for each in played if each["iteration"] <= self._end["iteration"]]
        self._snapshots = [each for each in played if each["sticky_actions"] == own]
        self._sticky = [each for each in played if each["sticky_actions"] == STANDARD_STICKINESS]

    def curves(self, metrics: Sequence[str]) -> list[Scores]:
        """For each of the CURVES and metrics, a row for each point: its TOTALS, then its value."""
        log, totals = self._log, np.column_stack([self._log[key] for key in TOTALS])
        # An iteration's evaluation precedes its update. After a gap, the log does not tell when.
        before = np.vstack([0 * totals[:1], totals[:-1]])
        before[0, TOTALS.index("frames")] = self._inherited
        before[totals[:, 0] != before[:, 0] + 1] = np.nan
        point = operator.itemgetter(*TOTALS, "score")
        curves = [
            np.column_stack([log["iteration"], before[:, 1:], log["eval_mean"]]),
            np.column_stack([totals, log["train_mean"]]),  # NaN where none of PPO's episodes ended
            np.reshape(list(map(point, self._snapshots)), (-1, 5)),
            np.reshape(list(map(point, self._sticky)), (-1, 5)),
            *(np.column_stack([totals, log.get(name, np.nan * totals[:, 0])]) for name in metrics),
        ]
        return [each[:0] if self.late_start else each[~np.isnan(each[:, -1])] for each in curves]

    def timers(self) -> Record:
        """The seconds of each of the TIMERS and of whole iterations; NaN if they are not logged."""
        names = [f"{timer}_seconds" for timer in (*TIMERS, "iteration")]
        return {k: np.nansum(self._log[k]) if k in self._log else math.nan for k in names}

    def score(self, sticky: bool) -> Record:
        """Its `source`, the same in words as `measured`, and the TOTALS at which it was taken."""
        at, played = self._at or 0, self._sticky if sticky else self._snapshots
        if self.late_start:
            score = _no_score(self.late_start)
        elif self.is_short:
            score = _no_score(f"short of {format_count(at)} frames")
        elif played and played[-1]["iteration"] and played[-1]["frames"] >= _EARLIEST * at:
            score = self._of_snapshot(played[-1])
        elif not (sticky or self._is_evaluated):
            score = self._of_iterations()
        else:
            lack = "no evaluation with sticky actions" if sticky else "no evaluated snapshot"
            span = f" from {format_count(_EARLIEST * at)} to {format_count(at)} frames"
            score = _no_score(lack + span if at else lack)
        details = ("std", "episodes", "sticky_score", "sticky_episodes")
        score = self._end | dict.fromkeys(details, math.nan) | {"is_cut_off": False} | score
        distance = score["frames"] / at - 1 if at and score["source"] != "none" else 0
        if is_far := abs(distance) > TOLERANCE:
            side = "beyond" if distance > 0 else "before"
            score["measured"] += f"; {abs(distance):.0%} {side} the budget"
        return {**score, "is_far": is_far}

    def _of_snapshot(self, played: Record) -> Record:
        state, last = self._history.state, self._history.curves["iteration"][-1]
        iteration, scores = played["iteration"], played["scores"]
        is_final = iteration >= last and state in ("finished", None)
        parts = [
            "final snapshot" if is_final else f"snapshot {iteration}",
            counted(len(scores), "episode"),
        ]
        if (distinct := played["distinct_episodes"]) and distinct < len(scores):
            parts.append(f"{distinct} distinct")
        parts += [f"{played[k]} {k.replace('_', ' ')}" for k in ("cut_off", "wrapped") if played[k]]
        progress = f"; {state or 'logged'} at iteration {max(last, iteration):.0f}"
        sticky = next((each for each in self._sticky if each["iteration"] == iteration), None)
        return {key: float(played[key]) for key in (*TOTALS, "score")} | {
            "source": "final" if is_final else "snapshot",
            "measured": ", ".join(parts) + ("" if is_final or self._at else progress),
            "std": statistics.stdev(scores) if len(scores) > 1 else math.nan,
            "episodes": len(scores),
            "is_cut_off": played["cut_off"] > len(scores) / 2,
            "sticky_score": sticky["score"] if sticky else math.nan,
            "sticky_episodes": len(sticky["scores"]) if sticky else math.nan,
        }

    def _of_iterations(self) -> Record:
        recent, source = self._log["eval_mean"][-_LAST_ITERATIONS:], "evaluation"
        is_monitor = self._history.monitor_protocol
        if np.isnan(recent).any():
            if episode_changes(self._history):
                return _no_score("no episode under the protocol")
            count = _LAST_EPISODES if is_monitor else _LAST_ITERATIONS
            means = self._log["train_mean"]
            recent, source = means[~np.isnan(means)][-count:], "training"
        if not recent.size:
            return _no_score("no episode has ended")
        measured = f"{source} mean of the last {counted(len(recent), 'iteration')}, no snapshot"
        if is_monitor:
            measured = f"mean of the last {counted(len(recent), 'training episode')}"
        return {"score": recent.mean(), "source": source, "measured": measured}


def are_unequal(frames: pd.Series) -> bool:
    return bool(frames.max() > (1 + TOLERANCE) * frames.min())


def _evaluations(history: History, log: dict[str, Scores]) -> list[Record]:
    """By ascending iteration. Of a snapshot that was evaluated again, the later counts."""
    latest = {(each.iteration, each.sticky_actions): each for each in history.evaluations}
    played = [latest[key] for key in sorted(latest)]
    iterations, logged = [each.iteration for each in played], log["core_hours"]
    hours = np.interp(iterations, log["iteration"], logged, left=0 * logged[0])
    return [
        vars(each)
        | {
            "score": statistics.fmean(each.scores),
            "core_hours": spent,
            "frames": each.frames + (history.inherited_frames or 0),
        }
        for each, spent in zip(played, hours, strict=True)
    ]


def _no_score(reason: str) -> Record:
    return {"score": math.nan, "source": "none", "measured": f"no score: {reason}"}
