"""Where a run lives, and making sure that one job alone writes there."""

import contextlib
import os
import re
import socket
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from es.cluster import launcher
from es.core.errors import RunError, UsageError
from es.storage import atomic, logs
from es.storage.fence import Fence

CONFIG, STATUS, BATCH, LOCK = "config.json", "status.json", "vb.npy", "lock"
DIFFERENCE = "difference.json"  # between the emulators; while it is there, the run stays on ale-py
EVENTS = "events.out.tfevents.*.es"
_ARCHIVES = ("parameters_*", "best.npz", "checkpoint*.npz", "replay/*.npz")
_RUN_FILES = (STATUS, BATCH, *logs.NAMES, *_ARCHIVES, EVENTS)
_LEASE_SECONDS = 20


def default_folder(game: str, optimizer: str, name: str | None) -> Path:
    parent = Path("logs", *(re.sub("[:/]", ".", name) for name in (game, optimizer)))
    if name := name or launcher.slurm_job_name():
        return parent / name
    # To the millisecond, so that runs started together get a folder each.
    return parent / datetime.now().strftime("%Y-%m-%d_%H-%M-%S.%f")[:-3]


def require_unused(folder: Path) -> None:
    """Refuse a folder with files that a new run would overwrite."""
    try:
        found = [path.name for pattern in _RUN_FILES for path in folder.glob(pattern)]
    except OSError as error:
        raise _unwritable(folder, error) from None
    if found:
        raise UsageError(
            f"{folder} holds {found[0]}, but no {CONFIG} of a run that es can resume. Choose"
            " another folder with -r or --run-dir; --init-from starts from the parameters there."
        )


def require_no_results(folder: Path) -> None:
    """Refuse to start again from nothing in a run that has come some way."""
    stat = folder / "stat.txt"
    if any(folder.glob("parameters_*")) or (stat.exists() and stat.stat().st_size):
        raise UsageError(
            f"{folder} holds results but no checkpoint, so it cannot be resumed. Choose another"
            " folder with -r or --run-dir; --init-from starts from the parameters there."
        )


class FolderLock:
    """A lease that its holder renews. Unlike flock it works on NFS and Lustre, and a dead job's
    runs out: at once on the same host, and after _LEASE_SECONDS from another.

    Whatever changes the folder must name it as `fenced`, which leads nowhere after a takeover.
    """

    def __init__(self, folder: Path, hook: Callable[[], None]) -> None:
        import filelock

        self._folder, path = folder, folder / LOCK
        self._lease = filelock.SoftFileLease(
            path, lease_duration=_LEASE_SECONDS, heartbeat_interval=1, thread_local=False
        )
        renewals: set[tuple[int, int]] = set()

        def is_renewed() -> bool:
            hook()
            try:
                with path.open() as file:  # opening makes NFS refresh the file's attributes
                    status = os.fstat(file.fileno())
                renewals.add((status.st_ino, status.st_mtime_ns))
            except FileNotFoundError:
                pass
            return len(renewals) > 2

        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lease.acquire(timeout=2 * _LEASE_SECONDS, cancel_check=is_renewed)
        except filelock.Timeout:
            owner = self._lease.owner
            who = f" (process {owner.pid} on {owner.hostname})" if owner else ""
            raise UsageError(
                f"Another job{who} is running in {folder}. Stop it first, or choose another name"
                " with -r or --run-dir."
            ) from None
        except OSError as error:
            raise _unwritable(folder, error) from None
        with contextlib.ExitStack() as undo:
            undo.callback(self._lease.release)
            try:
                self._fence = Fence(folder)
                undo.callback(self._fence.close)
                self.fenced = self._fence.folder
                # Only now: a successor from before the fence was made could not close it.
                if not (self._lease.owner and self.is_held()):
                    raise self.loss()
                self._fence.shut_out_others(self._detach_open_files)
            except OSError as error:
                raise _unwritable(folder, error) if self._owns_lease() else self.loss() from None
            self._undo = undo.pop_all()

    @property
    def is_lost(self) -> bool:
        """Whether renewing has shown that another job took the folder. It touches no disk."""
        return self._lease.compromise is not None

    def is_held(self) -> bool:
        """Asks the disk. Opening the lock makes NFS ask its server, too."""
        return self._owns_lease() and self._fence.is_open

    def loss(self) -> RunError:
        return RunError(
            f"This job lost its lock on {self._folder}, so it writes nothing more there. Unless"
            " another job has taken the run over, the same command resumes it."
        )

    def release(self) -> None:
        self._undo.close()

    def _owns_lease(self) -> bool:
        if self.is_lost:
            return False
        if owner := self._lease.owner:
            return owner.token == self._lease.token
        return (self._folder / LOCK).exists()  # a backup's hard link makes it unreadable

    def _detach_open_files(self) -> None:
        """Put copies in place of the files that an earlier job may still have open to append."""
        newest_events = sorted(self.fenced.glob(EVENTS))[-1:]
        for path in (*(self.fenced / name for name in logs.NAMES), *newest_events):
            if path.is_file() and not path.is_symlink():
                atomic.copy(path, path)


def _unwritable(folder: Path, error: OSError) -> UsageError:
    return UsageError(
        f"Cannot write to {folder} on {socket.gethostname()}: {error.strerror}. Choose another"
        " folder with --run-dir."
    )
