"""Rank 0's writing of a run folder.

A second thread does the writing, in order, so that a slow disk never delays the queue. It makes no
MPI call, and is handed read-only data. After one failure it writes nothing more, so a checkpoint
never vouches for logs that are incomplete.
"""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from es.config import Config
from es.core.arrays import Arrays
from es.core.errors import RunError
from es.core.records import Evaluation, Iteration, Progress
from es.storage import replay_files, snapshots
from es.storage.archive import write_json
from es.storage.atomic import replacing
from es.storage.checkpoints import Checkpoint, write_checkpoint
from es.storage.folder import BATCH, CONFIG, DIFFERENCE, STATUS, FolderLock
from es.storage.identity import Identity, write_identity
from es.storage.logs import Logs
from es.storage.retention import SnapshotKeeper
from es.storage.rewind import drop_lost_work, rewind

if TYPE_CHECKING:
    from es.storage.tensorboard import Events

_MOST_PENDING = 32


class FolderWriter:
    def __init__(self, folder: Path, config: Config, identity: Identity, lock: FolderLock) -> None:
        self.failure: RunError | None = None
        self._shown_folder, self._folder = folder, lock.fenced
        self._config, self._identity, self._lock = config, identity, lock
        self._thread = ThreadPoolExecutor(1, "es-writer")
        self._pending: deque[Future[None]] = deque()
        self._events: Events | None = None
        self._unsaved: Checkpoint | None = None
        self._saved_at = time.monotonic()
        self._keep_previous = True
        self._saving: Future[None] | None = None

    def open(self, origin: Checkpoint, buffers: Arrays) -> list[str]:
        """Bring the folder to the checkpoint's state, to go on from there. Returns warnings."""
        self._keep_previous = not origin.latest_is_damaged  # or the only whole one would go
        self._replay_kept = replay_files.needed(origin.state)  # for the checkpoint last saved

        def write() -> None:
            if "virtual_batch" in buffers and not (self._folder / BATCH).exists():
                with replacing(self._folder / BATCH) as file:
                    np.save(file, buffers["virtual_batch"])
            self._logs = Logs(self._folder, self._config.training.shapes_rewards)

        self.config()
        self.identity()
        warnings = self.tidy(origin.progress)
        self._submit(write)
        self.flush()
        if self._config.tensorboard:
            self._submit(lambda: self._open_events(origin.progress.iteration))
        self.status("running", origin.progress)
        return warnings

    def tidy(self, progress: Progress) -> list[str]:
        """Remove what a killed job wrote after its checkpoint. Returns warnings."""
        warnings: list[str] = []
        self._snapshots = SnapshotKeeper(self._folder, self._config.keep_snapshots, progress)
        self._submit(lambda: warnings.extend(drop_lost_work(self._folder, progress)))
        self._submit(lambda: self._snapshots.checkpoint_saved(progress))
        self.flush()
        return warnings

    def leave_as_saved(self, progress: Progress) -> list[str]:
        """For a resumed launch that does not train. Returns warnings."""
        warnings = self.tidy(progress)

        def hide_lost_events() -> None:
            from es.storage.tensorboard import last_step

            if last_step(self._folder) > progress.iteration:
                self._open_events(progress.iteration)

        if self._config.tensorboard:
            self._submit(hide_lost_events)
        return warnings

    def config(self) -> None:
        self._submit(lambda: write_json(self._folder / CONFIG, self._config.stored()))

    def identity(self) -> None:
        self._submit(lambda: write_identity(self._folder, self._identity))

    def labelled(self, pairs: Iterable[tuple[str, object]]) -> None:
        self._submit(lambda: self._logs.labelled(pairs))

    def iteration(self, result: Iteration, steps: int) -> None:
        self._submit(lambda: self._logs.iteration(result, steps))
        self._mirror(lambda events: events.iteration(result.metrics()))

    def replay(self, iteration: int, arrays: Arrays) -> None:
        self._submit(lambda: replay_files.write(self._folder, iteration, arrays))

    def evaluation(self, evaluation: Evaluation, label: str) -> None:
        self._submit(lambda: self._logs.evaluation(evaluation, label))
        self._mirror(lambda events: events.evaluation(vars(evaluation)))

    def snapshot(self, snapshot: snapshots.Snapshot, iteration: int) -> None:
        self._submit(lambda: self._snapshots.add(snapshot, iteration))

    def best(self, snapshot: snapshots.Snapshot) -> None:
        self._submit(lambda: self._snapshots.replace_best(snapshot))

    def status(self, state: str, progress: Progress) -> None:
        status = {"state": state, "iteration": progress.iteration, "frames": progress.frames}
        self._submit(lambda: write_json(self._folder / STATUS, status))

    def stage_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Take the state that matches all that was logged so far. `tick` saves it in time."""
        self._unsaved = checkpoint
        self.tick()

    def tick(self) -> None:
        # Checked during iterations too, so that a long one does not put those before it at risk.
        is_due = time.monotonic() - self._saved_at >= self._config.checkpoint_every
        if is_due and (self._saving is None or self._saving.done()):  # none pile up on a slow disk
            self.save()
        if self._lock.is_lost and not self.failure:
            self.failure = self._lock.loss()

    def save(self) -> None:
        """Write the state last staged, unless that has been done."""
        if (checkpoint := self._unsaved) is None:
            return
        self._unsaved, self._saved_at = None, time.monotonic()
        keep_previous, self._keep_previous = self._keep_previous, True

        def write() -> None:
            self._logs.sync()
            write_checkpoint(self._folder, checkpoint, keep_previous)
            self._snapshots.checkpoint_saved(checkpoint.progress)
            if self._replay_kept:  # that is now the previous one
                replay_files.remove_before(self._folder, self._replay_kept.start)
            self._replay_kept = replay_files.needed(checkpoint.state)

        self._submit(write)
        self._saving = self._pending[-1]
        self.status("running", checkpoint.progress)

    def go_back(self, iteration: int, difference: dict[str, Any]) -> None:
        """Record why, and rewind the folder to before `iteration`. `open` must follow."""
        self._unsaved = None
        self.config()
        self._submit(lambda: write_json(self._folder / DIFFERENCE, difference))
        self._submit(lambda: rewind(self._folder, iteration))
        self.flush()

    def flush(self) -> None:
        """Wait for the writing, and raise if any failed."""
        while self._pending:
            self._pending.popleft().result()
        if self.failure:
            raise self.failure

    def close(self) -> None:
        self._thread.shutdown()
        if self._events:
            with contextlib.suppress(OSError):  # every event was flushed, or its failure reported
                self._events.close()

    def _open_events(self, iteration: int) -> None:
        from es.storage.tensorboard import Events

        if self._events:
            self._events.close()
        self._events = Events(self._folder, iteration)

    def _mirror(self, add: Callable[["Events"], None]) -> None:
        self._submit(lambda: add(self._events) if self._events else None)

    def _submit(self, write: Callable[[], object]) -> None:
        while self._pending and (self._pending[0].done() or len(self._pending) > _MOST_PENDING):
            self._pending.popleft().result()
        self._pending.append(self._thread.submit(self._attempt, write))

    def _attempt(self, write: Callable[[], object]) -> None:
        if self.failure:
            return
        try:
            if self._lock.is_held():
                write()
                return
            self.failure = self._lock.loss()
        except Exception as error:
            self.failure = self._explain(error)

    def _explain(self, error: Exception) -> RunError:
        with contextlib.suppress(OSError):
            if not self._lock.is_held():
                return self._lock.loss()
        if isinstance(error, OSError):
            cause, remedy = error.strerror or error, "Free some space or fix the disk"
        else:
            cause = f"{type(error).__name__}: {error}"[:200]
            remedy = "Check what any plug-in reports and keeps, or else report this fault"
        failure = RunError(
            f"Cannot write to {self._shown_folder}: {cause}. The run has stopped, and its last"
            f" checkpoint is whole. {remedy}; the same command then resumes it."
        )
        failure.__cause__ = error
        return failure
