"""The ranks of a job. `World` is one process alone; `MpiWorld` extends it to many."""

import contextlib
import functools
import json
import operator
import socket
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from es.cluster import launcher
from es.core.arrays import Vector
from es.core.errors import LastingError, RunError, UsageError, abridged

T = TypeVar("T")
_TICK_SECONDS = 0.1
_ARRAY = "\0array"  # a key that no configuration or state has


class Stopped(Exception):
    """A stop was requested, and the work was left unfinished."""


class World:
    """All ranks call the collective methods in the same order."""

    def __init__(self, library: str | None = None) -> None:
        self.library = library  # None if no MPI library is loaded
        self.warning: str | None = None  # if the job has fewer ranks than its user may think
        self.rank, self.size = 0, 1
        self.node_rank, self.node_size = 0, 1  # among the ranks that share memory
        self.hosts = [socket.gethostname()]  # by rank
        self.stop_reason: str | None = None
        self.silence_limit = 600.0  # seconds after which a silent rank ends the job
        self.waited = 0.0  # seconds spent waiting for other ranks
        # Called in place of a sleep of so many seconds. It returns whether it had work to do.
        self.idle_work: Callable[[float], bool] | None = None
        self.worked_while_waiting = 0.0  # the part of `waited` that went to `idle_work`
        self.on_tick: Callable[[], None] = lambda: None
        self.agreed_error: Exception | None = None
        self.next_tick = 0.0  # it moves on for as long as this rank polls
        self._failure: UsageError | RunError | None = None  # of this rank's abandoned work
        self._round = 0
        self._tickets: dict[int, int] = {}  # on rank 0: by round, how many were taken

    def poll(self) -> None:
        """Answer other ranks and show that this one is alive. Call it often; it is cheap."""
        if (now := time.monotonic()) >= self.next_tick:
            self.next_tick = now + _TICK_SECONDS
            self._tick(now)

    def poll_or_stop(self) -> None:
        """`poll`, for work that a stop request should abandon."""
        self.poll()
        if self.stop_reason:
            raise Stopped

    def request_stop(self, reason: str) -> None:
        """Ask all ranks to stop. A signal handler may call this."""
        self.stop_reason = self.stop_reason or reason

    @contextlib.contextmanager
    def abandonable(self) -> Iterator[None]:
        """Work that may be stopped, or fail, on this rank alone. `stop_together` must follow."""
        try:
            yield
        except Stopped:
            pass
        except (UsageError, RunError) as error:
            self._failure = error
            self.request_stop("a failure")

    @contextlib.contextmanager
    def timing(self, timers: object, name: str) -> Iterator[None]:
        """Add the seconds within to `timers.name`, but for waits."""
        began = time.perf_counter() - self.waited
        yield
        vars(timers)[name] += time.perf_counter() - self.waited - began

    def next_round(self) -> int:
        """A number for a round of tickets. All ranks count alike."""
        self._round += 1
        return self._round

    def take_ticket(self, round_number: int) -> int:
        """0, 1, 2, ... in the order in which ranks ask, starting again in each round."""
        self._tickets.pop(round_number - 2, None)
        ticket = self.tickets_taken(round_number)
        self._tickets[round_number] = ticket + 1
        return ticket

    def tickets_taken(self, round_number: int) -> int:
        return self._tickets.get(round_number, 0)

    # Collectives

    def broadcast(self, array: NDArray[Any]) -> None:
        """Overwrite `array` with rank 0's."""

    def allgather_rows(self, row: NDArray[Any]) -> NDArray[Any]:
        """(ranks, n), from rows of one length and type."""
        return row[None]

    def allgather_bytes(self, data: bytes) -> list[bytes]:
        return [data]

    def sum_in_order(self, own: Sequence[Vector], count: int, size: int) -> Vector:
        """The sum of `count` vectors, from the first to the last. Rank i % ranks has vector i."""
        total = np.zeros(size, np.float32)
        for vector in own:
            total += vector
        return total

    def node_barrier(self) -> None:
        """Wait for the ranks that share this one's memory."""

    def node_broadcast(self, text: str) -> str:
        """The text of this node's first rank."""
        return text

    def allgather(self, value: Any) -> list[Any]:
        """Every rank's value, sent as JSON."""
        return [json.loads(data) for data in self.allgather_bytes(json.dumps(value).encode())]

    def stop_together(self) -> None:
        """Raise on every rank: any rank's failure, or Stopped if any has been asked to stop."""
        if any(self.allgather(self.stop_reason)):
            self._raise_on_all(self._failure)
            raise Stopped

    def agree(self, action: Callable[[], T]) -> T:
        """Run `action` on every rank. If it is refused on any, raise that error on all."""
        try:
            result = action()
        except (UsageError, RunError) as error:
            self._raise_on_all(error)
        self._raise_on_all(None)
        return result

    def all_have_failed(self) -> bool:
        """For a rank that has: whether the others do so too, within a few seconds."""
        return True

    def on_root(self, action: Callable[[], Any]) -> Any:
        """Run `action` on rank 0. Every rank gets its error, or its result: JSON, with arrays."""
        arrays: list[NDArray[Any]] = []

        def outline(array: NDArray[Any]) -> dict[str, Any]:
            arrays.append(np.asarray(array, order="C"))
            return {_ARRAY: [array.shape, array.dtype.str]}

        def receive(value: dict[str, Any]) -> Any:
            if _ARRAY not in value:
                return value
            array = arrays.pop(0) if self.rank == 0 else np.empty(*value[_ARRAY])
            self.broadcast(array.reshape(-1).view(np.uint8))
            return array

        text = json.dumps(self.agree(action if self.rank == 0 else lambda: None), default=outline)
        return json.loads(self.allgather_bytes(text.encode())[0], object_hook=receive)

    def require_equal(self, checksums: NDArray[np.int64], complain: Callable[[str], str]) -> None:
        """Given every rank's: raise if any is not rank 0's. `complain` is told whose."""
        if mismatched := np.flatnonzero(checksums != checksums[0]).tolist():
            self.agreed_error = RunError(complain(self.names(mismatched)))
            raise self.agreed_error

    def cores_here(self) -> int:
        """How many cores the ranks of this host may use between them."""
        masks = self.allgather(launcher.core_mask())
        shared = functools.reduce(operator.or_, (masks[rank] for rank in self.neighbours()))
        return launcher.usable_cores(shared)

    def neighbours(self) -> list[int]:
        """The ranks on this host, with this one."""
        return [rank for rank, host in enumerate(self.hosts) if host == self.hosts[self.rank]]

    def name(self, rank: int) -> str:
        return f"rank {rank} ({self.hosts[rank]})"

    def names(self, ranks: list[int]) -> str:
        return abridged([self.name(rank) for rank in ranks], shown=4)

    def abort(self, message: str, status: int) -> None:
        """End the whole job from this rank alone."""
        print(message, file=sys.stderr, flush=True)
        raise SystemExit(status)

    def close(self) -> None:
        """Collective: leave no message in flight."""

    def _raise_on_all(self, own: UsageError | RunError | None) -> None:
        """Collective. The error of the first rank that has one."""
        kinds = (UsageError, LastingError, RunError)
        problem = own and [[isinstance(own, kind) for kind in kinds].index(True), str(own)]
        for rank, found in enumerate(self.allgather(problem)):
            if found:
                where = f"On {self.name(rank)}: " if rank else ""
                self.agreed_error = kinds[found[0]](where + found[1])
                raise self.agreed_error from (own.__cause__ if own else None)

    def _tick(self, now: float) -> None:
        self.on_tick()
