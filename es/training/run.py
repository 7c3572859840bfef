"""A training run from its start to its end: iterations, snapshots, budgets and stopping."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np

from es.cluster.joining import join
from es.cluster.shared_noise import NodeNoise
from es.cluster.signals import StopSignals
from es.cluster.watchdog import Watchdog
from es.cluster.world import Stopped, World
from es.config.objects import with_names
from es.config.reading import merge
from es.core.arrays import Vector
from es.core.errors import Remarks, UsageError
from es.core.records import Iteration
from es.core.schema import choose
from es.core.units import brief_score, format_count
from es.envs.audit import Diverged
from es.envs.task import STANDARD_STICKINESS
from es.learners.base import Learner
from es.storage.checkpoints import Checkpoint
from es.training import startup
from es.training.display import MODES, Display
from es.training.finiteness import Finiteness
from es.training.measuring import evaluate, measure_iteration
from es.training.plan import Request
from es.training.recorder import Recorder, RootRecorder


class HostedRun:
    """A run that is given its ranks, its display and its signals, as a command or a sweep does.

    It enters `ranks`, and leaves them when it is closed. Without `node_noise`, it makes its own.
    """

    def __init__(
        self,
        request: Request,
        ranks: contextlib.AbstractContextManager[World],
        display: Display,
        signals: StopSignals,
        node_noise: NodeNoise | None = None,
    ) -> None:
        launched = time.monotonic()
        self._signals = signals
        self._remarks = remarks = Remarks()
        self._learner: Learner | None = None
        self._parameters: Vector | None = None  # of a run that was already finished
        self._stop_reason: str | None = None
        self._failure: BaseException | None = None
        self._recorder = Recorder()
        with contextlib.ExitStack() as stack:
            stack.enter_context(signals.caught())
            self._world = world = stack.enter_context(ranks)
            self._watchdog = stack.enter_context(contextlib.closing(Watchdog(world)))
            with self._watchdog.watching():
                job = startup.prepare_job(world, request, remarks, node_noise)[0]
            job, self._audit = startup.audited(job, remarks)
            self._job = job
            lock = world.agree(lambda: None if world.rank else startup.claim_folder(job, stack))
            origin = startup.read_origin(job, remarks)
            if lock:
                self._recorder = RootRecorder(job, origin, remarks, lock, display, launched)
            stack.callback(self._recorder.close)
            self._progress = origin.progress
            self._epoch = launched - origin.progress.seconds
            world.on_tick = self._tick
            with self._watchdog.watching():
                self._set_up(origin)
            self._cleanup = stack.pop_all()
        self._open = True

    @property
    def folder(self) -> Path:
        """Where the run's files are."""
        return self._job.folder

    @property
    def rank(self) -> int:
        """This process's, from 0."""
        return self._world.rank

    @property
    def finished(self) -> bool:
        """Whether the budget is met, and the last snapshot saved and evaluated."""
        return self._budget_is_met() and self._progress.finalized == self._progress.iteration

    @property
    def score(self) -> float | None:
        """The present solution's mean over the evaluation starts, if it has been evaluated."""
        last = self._progress.last
        return last.mean if last and last.iteration == self._progress.iteration else None

    @property
    def stop_reason(self) -> str | None:
        """The signal or time limit that has stopped this launch, if any has."""
        return self._stop_reason

    @property
    def parameters(self) -> Vector:
        """The present solution, read-only."""
        if self._learner:
            return self._learner.parameters
        if self._parameters is None:
            raise UsageError("The run was stopped while setting up. Open it again with es.Run.")
        return self._parameters

    def step(self) -> Iteration | None:
        """One iteration, with its logs and any snapshot. None once finished or asked to stop.

        If the native console is found to differ from ale-py, the run goes back to a checkpoint, so
        the iteration may be one that was returned before.
        """
        if self.finished or self._stop_reason:
            return None
        if not self._open or self._failure or not self._learner:
            raise UsageError("This run is closed, or has failed. Open it again with es.Run.")
        try:
            with self._watchdog.watching():
                try:
                    return self._iterate(self._learner)
                except Diverged as diverged:
                    origin = self._go_back(diverged)
                self._build_learner(origin)
        except BaseException as error:
            self._failure = error  # the state is half updated, even if the caller carries on
            raise
        return self.step()

    def train(self, callback: Callable[[Iteration], object] | None = None) -> None:
        """Step to the end.

        Args:
            callback: Called on rank 0 alone, with each iteration. A result of True makes every
                rank return early, and the run can then go on.
        """
        while result := self.step():
            if callback and self._world.on_root(lambda: _is_true(callback(result))):
                return

    def close(self) -> None:
        """Save the state, and release the folder."""
        self.__exit__(None, None, None)

    def __fspath__(self) -> str:
        """A run stands for its folder, as in `es.load(run)`."""
        return str(self.folder)

    def __repr__(self) -> str:
        config, progress = self._job.config, self._progress
        state = "finished" if self.finished else "open" if self._open else "stopped"
        score = "" if self.score is None else f", score {brief_score(self.score)}"
        return (
            f"<es.Run {str(self.folder)!r}: {config.optimizer} on {config.task.name}, {state} at"
            f" iteration {progress.iteration}, {format_count(progress.frames)} frames{score}>"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if not self._open:
            return
        self._open = False
        if error := self._failure or error:
            self._recorder.rescue(error)
            self._cleanup.__exit__(type(error), error, error.__traceback__)
            return
        with self._cleanup:
            if self._learner:
                self._advance(seconds=self._seconds())
            reason = None if self.finished else self._stop_reason or "the program"
            checked = self._audit.summary()
            self._world.on_root(lambda: self._recorder.end(self._progress, reason, checked))

    def _set_up(self, origin: Checkpoint) -> None:
        if self.finished and origin.state:
            self._parameters = np.asarray(origin.state["parameters"], np.float32)
            self._parameters.flags.writeable = False
            return
        try:
            self._audit.probe(self._progress.iteration + 1)
        except Diverged as diverged:
            origin = self._go_back(diverged)
        self._build_learner(origin)

    def _build_learner(self, origin: Checkpoint) -> None:
        try:
            self._learner = learner = startup.build_learner(self._job, origin, self._remarks)
        except Stopped:
            self._stop_reason = self._world.stop_reason or "a signal"
            return
        if not origin.buffers and not origin.state:  # the learner has just made them
            self._advance(frames=self._job.network.frames_spent_on(learner.buffers))
            origin = dataclasses.replace(origin, progress=self._progress)
        self._world.on_root(lambda: self._recorder.begin(learner, origin))

    def _go_back(self, diverged: Diverged) -> Checkpoint:
        """To a checkpoint, as if the launch had been killed there."""
        self._learner = None
        self._world.on_root(lambda: self._recorder.go_back(diverged))
        origin = startup.read_origin(self._job, self._remarks)
        self._progress = origin.progress
        self._remarks.warnings.append(diverged.explain(origin.progress.iteration))
        return origin

    def _iterate(self, learner: Learner) -> Iteration | None:
        result, skip = None, self._job.task.frames_per_step
        try:
            self._evaluate_if_due(learner)  # the start, or a snapshot that was interrupted
            if not self.finished:
                iteration = self._progress.iteration + 1
                finiteness = None if self.rank else Finiteness(self._job, learner)
                with self._audit.watching(iteration):
                    result = measure_iteration(
                        self._world, learner, self._progress, skip, self._seconds, finiteness
                    )
                totals = ("iteration", "steps", "frames", "seconds")
                self._advance(**{name: getattr(result, name) for name in totals})
                self._recorder.iteration(result, self._progress)
                self._evaluate_if_due(learner)
        except Stopped:
            self._stop_reason = self._world.stop_reason or "a signal"
        return result

    def _evaluate_if_due(self, learner: Learner) -> None:
        """Save the present solution as a snapshot, and score it."""
        job, config, progress = self._job, self._job.config, self._progress
        iteration, is_last = progress.iteration, self._budget_is_met()
        is_periodic = iteration == 0 or (iteration - 1) % config.snapshot_every == 0
        if self.finished or not (is_last or (is_periodic and progress.evaluated < iteration)):
            return
        self._recorder.evaluating()
        count, sticky_count = config.evaluation_counts(is_last)
        with self._audit.watching(iteration, is_final=is_last):
            plain = evaluate(job, learner, progress, count, config.protocol.sticky_actions)
            sticky = evaluate(job, learner, progress, sticky_count, STANDARD_STICKINESS)

        self._advance(evaluated=iteration, last=plain or progress.last)
        if iteration == 0:
            self._advance(first=plain)
        elif plain and (progress.best is None or plain.mean > progress.best.mean):
            self._advance(best=plain)
        if is_last:
            self._advance(finalized=iteration, sticky=sticky)
        self._recorder.evaluated([e for e in (plain, sticky) if e], self._progress)

    def _budget_is_met(self) -> bool:
        return self._job.config.share_done(self._progress.iteration, self._progress.frames) == 1

    def _advance(self, **changes: Any) -> None:
        self._progress = dataclasses.replace(self._progress, **changes)

    def _seconds(self) -> float:
        return time.monotonic() - self._epoch

    def _tick(self) -> None:
        if self._signals.received:
            self._world.request_stop(self._signals.received)
        self._recorder.tick()


class Run(HostedRun):
    """A new run, or the one that its folder holds. Use it in a `with` block.

    Under mpirun every rank makes the same calls, and rank 0 writes the files.

    Args:
        config: A mapping of configuration keys, or the path of a file that holds them.
        overrides: Keys that win over those of `config`, at every depth.
        run_dir: The run's folder. If it holds a run, that one is resumed.
        run_name: In place of `run_dir`: the folder is logs/<game>/<optimizer>/<run_name>. With
            neither, the name is the Slurm job's, or else the time.
        progress: "live" for one line that is redrawn, "plain" for a line an iteration, "none" for
            warnings only, or "auto" for "live" in a terminal and "plain" elsewhere.
        accept_changes: Whether to resume a run whose plug-ins' code has been edited since.
        fork: A run that a new one goes on from, with the keys of `config` changed.

    Raises:
        UsageError: For a mistake in what was given. Everything is checked before any work.
        RunError: For a fault of the machines, a divergence, or a failure of the user's code.
    """

    def __init__(
        self,
        config: Mapping[str, Any] | str | os.PathLike[str],
        *,
        overrides: Mapping[str, Any] | None = None,
        run_dir: str | os.PathLike[str] | None = None,
        run_name: str | None = None,
        progress: str = "auto",
        accept_changes: bool = False,
        fork: str | os.PathLike[str] | None = None,
    ) -> None:
        display = Display(choose(progress, MODES, "progress mode"))
        file, values = (None, config) if isinstance(config, Mapping) else (Path(config), {})
        folder, parent = (None if path is None else Path(path) for path in (run_dir, fork))
        values = with_names(merge(values, overrides or {}))
        request = Request(file, values, run_name, folder, accept_changes, fork=parent)
        super().__init__(request, join(), display, StopSignals())


def _is_true(value: object) -> bool:
    """Not merely truthy: a callback that ends in `file.write(...)` returns a number."""
    return isinstance(value, bool | np.bool_) and bool(value)


def train(
    config: Mapping[str, Any] | str | os.PathLike[str],
    *,
    callback: Callable[[Iteration], object] | None = None,
    overrides: Mapping[str, Any] | None = None,
    run_dir: str | os.PathLike[str] | None = None,
    run_name: str | None = None,
    progress: str = "auto",
    accept_changes: bool = False,
    fork: str | os.PathLike[str] | None = None,
) -> Run:
    """Open a Run, train it to its end, and return it closed.

    Args:
        config: A mapping of configuration keys, or the path of a file that holds them.
        callback: Called on rank 0 with each iteration. A result of True stops the run.
        overrides, run_dir, run_name, progress, accept_changes, fork: As for `Run`.
    """
    with Run(
        config,
        overrides=overrides,
        run_dir=run_dir,
        run_name=run_name,
        progress=progress,
        accept_changes=accept_changes,
        fork=fork,
    ) as run:
        run.train(callback)
    return run
