"""Rank 0's extra duties: the run folder, the display and the clock."""

import math
import time

from es.cluster import launcher
from es.core.errors import LastingError, Remarks
from es.core.records import Evaluation, Iteration, Progress
from es.envs.audit import Diverged
from es.learners.base import Job, Learner
from es.storage.checkpoints import Checkpoint
from es.storage.folder import FolderLock
from es.storage.snapshots import Snapshot
from es.storage.writer import FolderWriter
from es.training import announcements
from es.training.diagnosis import Diagnosis
from es.training.display import Display


class Recorder:
    """The events of a run. This one ignores them, as every rank but 0 does."""

    def tick(self) -> None:
        """Ten times a second, whatever the rank is doing."""

    def begin(self, learner: Learner, origin: Checkpoint) -> None: ...
    def iteration(self, result: Iteration, progress: Progress) -> None: ...
    def evaluating(self) -> None: ...
    def evaluated(self, evaluations: list[Evaluation], progress: Progress) -> None: ...
    def go_back(self, diverged: Diverged) -> None: ...
    def end(self, progress: Progress, stop_reason: str | None, checked: str | None) -> None: ...
    def rescue(self, error: BaseException) -> None: ...
    def close(self) -> None: ...


class RootRecorder(Recorder):
    def __init__(
        self,
        job: Job,
        origin: Checkpoint,
        remarks: Remarks,
        lock: FolderLock,
        display: Display,
        launched: float,
    ) -> None:
        self._job, self._config, self._world = job, job.config, job.world
        self._remarks, self._display = remarks, display
        self._progress, self._is_resumed = origin.progress, bool(origin.state)
        self._writer = FolderWriter(job.folder, job.config, job.identity, lock)
        self._learner: Learner | None = None
        self._tally = announcements.Tally()
        self._diagnosis = Diagnosis(job.config.shared_start, job.config.descriptor is None)
        self._activity: str | None = "setting up"  # None during iterations
        self._deadline = launcher.deadline(launched, job.config.time_limit)
        display.say(announcements.greeting(job, origin))
        display.remark(remarks)

    def tick(self) -> None:
        if reason := self._deadline.passed():
            self._world.request_stop(reason)
        activity = self._activity or f"iteration {self._progress.iteration + 1}"
        if self._learner:
            self._writer.tick()
            if self._writer.failure:
                self._world.request_stop("a failure to write")
            activity += " [{}/{}]".format(*self._learner.progress())
        self._display.remark(self._remarks)
        self._display.activity(activity, self._seconds_left())

    def begin(self, learner: Learner, origin: Checkpoint) -> None:
        self._learner, self._initial_parameters = learner, origin.initial_parameters
        self._progress, self._activity = origin.progress, None
        self._remarks.warnings += self._writer.open(origin, learner.buffers)
        self._display.remark(self._remarks)
        self._writer.labelled(announcements.log_header(self._job, learner, origin, self._remarks))
        if not origin.state:
            self._stage_checkpoint(origin.progress)
            self._writer.save()

    def iteration(self, result: Iteration, progress: Progress) -> None:
        steps = progress.steps - self._progress.steps
        frames = progress.frames - self._progress.frames
        self._tally.add(result, frames)
        self._writer.iteration(result, steps)
        if self._learner and self._learner.new_replay:
            self._writer.replay(result.iteration, self._learner.new_replay)
        self._stage_checkpoint(progress)
        self._display.iteration(result, frames / result.iteration_seconds)
        if self._tally.iterations == 3 and (advice := self._advice()):
            self._display.warn(advice)  # early, while there are core-hours left to save
        for warning in self._diagnosis.warnings(result):
            self._display.warn(warning)

    def evaluating(self) -> None:
        self._activity = f"evaluating iteration {self._progress.iteration}"
        self._save_snapshot()

    def evaluated(self, evaluations: list[Evaluation], progress: Progress) -> None:
        self._activity = None
        for evaluation in evaluations:
            sticky = evaluation is progress.sticky
            self._writer.evaluation(evaluation, f"{'Sticky' if sticky else 'Snapshot'}MeanReward")
            if evaluation is progress.best:
                self._writer.best(self._snapshot())
            if not sticky:
                self._display.say(announcements.evaluated(evaluation, self._job))
        self._stage_checkpoint(progress)

    def go_back(self, diverged: Diverged) -> None:
        self._learner, self._activity = None, "going back to a checkpoint"
        self._writer.go_back(diverged.iteration, diverged.evidence)

    def end(self, progress: Progress, stop_reason: str | None, checked: str | None) -> None:
        job, writer, display = self._job, self._writer, self._display
        breakdown = self._tally.breakdown()
        display.close()
        if self._learner:
            totals = [("CheckedOnAle", checked), ("TimeBreakdown", breakdown)]
            writer.labelled([(label, text) for label, text in totals if text])
            self._stage_checkpoint(progress)
            writer.save()  # first, for a launcher may allow only a second
            if progress.evaluated < progress.iteration:
                self._save_snapshot()
        elif self._is_resumed:
            self._remarks.warnings += writer.leave_as_saved(progress)
            if job.accepted:
                writer.identity()
        else:  # stopped while setting up
            writer.config()
        display.remark(self._remarks)
        writer.status("stopped" if stop_reason else "finished", progress)
        writer.flush()
        display.say(announcements.ending(progress, job, stop_reason, bool(self._learner)))
        display.say(announcements.farewell(progress, job, breakdown, self._advice(), checked))

    def rescue(self, error: BaseException) -> None:
        """Save the last whole iteration."""
        if self._learner:
            self._writer.save()
            state = "failed" if isinstance(error, LastingError) else "stopped"
            self._writer.status(state, self._progress)

    def close(self) -> None:
        self._display.close()
        self._writer.close()

    def _advice(self) -> str | None:
        remedy = self._learner.waiting_remedy if self._learner else None
        folder = None if self._job.node_noise else self._job.folder  # a sweep shares its noise
        return self._tally.advice(self._world.size, remedy, folder)

    def _stage_checkpoint(self, progress: Progress) -> None:
        self._progress, learner = progress, self._learner
        assert learner
        search, initial = self._config.search(), self._initial_parameters
        self._writer.stage_checkpoint(
            Checkpoint(
                search, learner.fingerprint, learner.buffers, initial, learner.state(), progress
            )
        )

    def _save_snapshot(self) -> None:
        if iteration := self._progress.iteration:
            self._writer.snapshot(self._snapshot(), iteration)

    def _snapshot(self) -> Snapshot:
        assert self._learner
        learner, job, progress = self._learner, self._job, self._progress
        totals = progress.iteration, progress.frames, job.identity.inherited_frames
        return Snapshot(learner.parameters, learner.buffers, job.task, job.network, *totals)

    def _seconds_left(self) -> float | None:
        """Until the nearest budget, at this launch's pace."""
        config, progress, tally = self._config, self._progress, self._tally
        estimates = [self._deadline.when - time.monotonic()]
        if config.iterations and tally.iterations:
            to_go = config.iterations - progress.iteration
            estimates.append(to_go * tally.seconds / tally.iterations)
        if config.frames and tally.frames:
            estimates.append((config.frames - progress.frames) * tally.seconds / tally.frames)
        return min(estimates) if min(estimates) < math.inf else None
