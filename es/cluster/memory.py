"""Whether a run fits in a node's memory."""

import itertools
import resource
from collections.abc import Sequence
from typing import NamedTuple

import psutil

from es.cluster import cgroups
from es.core.errors import UsageError, quoted
from es.core.units import format_bytes

_LEAST_BYTES_A_RANK = 50_000_000  # a built-in network's buffers, and the virtual batch
_BYTES_AN_EPISODE = 1_000  # each rank lists an iteration's tasks and results
_BYTES_AN_INTERPRETER = 60_000_000  # with its imports and emulators


class Need(NamedTuple):
    """What a learner takes: a noise table on each node, and the rest in each rank."""

    noise_size: int = 0  # floats
    vector_floats: int = 0
    episodes: int = 0  # whose records are held at once
    policy_bytes: int = 0
    replay_bytes: int = 0

    def rank_bytes(self) -> tuple[int, int, int]:
        """For the network, the optimizer with any replay buffer, and the episodes."""
        policy = max(_LEAST_BYTES_A_RANK, self.policy_bytes)
        return policy, 4 * self.vector_floats + self.replay_bytes, _BYTES_AN_EPISODE * self.episodes

    def process_bytes(self) -> int:
        """For a rank that has yet to be started."""
        return sum(self.rank_bytes()) + _BYTES_AN_INTERPRETER

    def require(self, ranks: int) -> None:
        """Refuse it, unless this node can hold it for so many ranks."""
        table, rank = 4 * self.noise_size, sum(self.rank_bytes())
        if (needed := table + ranks * rank) > (available := available_bytes()):
            raise UsageError(
                f"This run needs {format_bytes(needed)} on a node that has"
                f" {format_bytes(available)} available: {self._explain(ranks)}; or put fewer ranks"
                " on a node, or ask for more memory."
            )
        limit, _ = resource.getrlimit(resource.RLIMIT_AS)
        room = max(limit - psutil.Process().memory_info().vms, 0)
        if limit != resource.RLIM_INFINITY and table + rank > room:  # each maps the whole table
            raise UsageError(
                f"This run needs {format_bytes(table + rank)} of address space, and `ulimit -v`"
                f" leaves {format_bytes(room)}: {self._explain(1)}; or raise that limit."
            )

    def _explain(self, ranks: int) -> str:
        table, (policy, vectors, records) = 4 * self.noise_size, self.rank_bytes()
        if table > ranks * (policy + vectors + records):
            remedy = "Lower noise_size"
        elif self.replay_bytes > policy:
            remedy = "Lower settings.buffer_size"
        elif records > max(policy, vectors):
            remedy = "Lower the population, or the keys and settings that count episodes"
        elif vectors > policy:
            remedy = "Choose a smaller network, or keep fewer parents"
        else:
            remedy = "Choose a smaller network"
        return (
            f"{format_bytes(table)} for the noise table, and in each of {ranks} rank(s)"
            f" {format_bytes(policy)} for the network, {format_bytes(vectors)} for the optimizer"
            f" and {format_bytes(records)} for an iteration's episodes. {remedy}"
        )


def available_bytes() -> int:
    """Free memory, or less if a container or a batch system sets a limit."""
    return int(min(psutil.virtual_memory().available, cgroups.free_bytes()))


def runs_that_fit(needs: Sequence[Need]) -> int:
    """How many of these can go side by side with one table, whichever of them meet."""
    room = available_bytes() - 4 * max((need.noise_size for need in needs), default=0)
    sizes = sorted((need.process_bytes() for need in needs), reverse=True)
    return sum(total <= room for total in itertools.accumulate(sizes))


def require_room_for_round(ranks: int, episodes: int) -> None:
    """For an optimizer that asks for more episodes than it declared."""
    needed = ranks * _BYTES_AN_EPISODE * episodes
    if needed > ranks * _LEAST_BYTES_A_RANK and needed > (available := available_bytes()):
        raise UsageError(
            f"The optimizer asks for {quoted(episodes)} episodes at once, whose records need"
            f" {format_bytes(needed)} on a node that has {format_bytes(available)} available. Lower"
            " the population, or the settings that count episodes."
        )


def require_room_for_players(processes: int, policy_bytes: int) -> None:
    """Refuse more copies of a policy than this machine can hold."""
    each = max(_LEAST_BYTES_A_RANK, policy_bytes)
    if processes * each > (available := available_bytes()):
        raise UsageError(
            f"Playing needs {format_bytes(each)} in each of {processes:,} process(es), and"
            f" {format_bytes(available)} is available. Lower --jobs, or ask for more memory."
        )
