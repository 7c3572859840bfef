"""What a run needs of a way to learn, and what it gives one to start from."""

import abc
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

from es.cluster.memory import Need
from es.cluster.shared_noise import NodeNoise, SharedNoiseTable
from es.cluster.world import World
from es.config import ResolvedConfig
from es.core.arrays import Arrays, Observation, Vector
from es.core.errors import Remarks
from es.core.records import Episode
from es.envs.environment import Environment
from es.envs.rollout import Outcome, Start, Timers
from es.envs.task import Task
from es.optimizers.base import State
from es.policy.base import Network
from es.storage.checkpoints import Checkpoint
from es.storage.identity import Identity
from es.storage.snapshots import Snapshot


class Parent(NamedTuple):
    folder: Path
    checkpoint: Checkpoint


@dataclass(frozen=True)
class Job:
    """What holds for a whole launch. Every rank has checked it."""

    world: World
    config: ResolvedConfig
    environment: Environment
    network: Network
    folder: Path
    is_new: bool  # the folder held no run
    node_noise: NodeNoise | None  # if other runs share it
    identity: Identity
    start: Snapshot | None = None  # on rank 0: that of `init_from`, if the run has yet to begin
    parent: Parent | None = None  # on rank 0: the run that it forks, if it has yet to do so
    accepted: Sequence[str] = ()  # the edits of code that this launch was told to accept
    is_vouched_for: bool = True  # by its identity or its user, so its task can differ only in bits

    @functools.cached_property
    def noise(self) -> SharedNoiseTable:
        """Collective. Mapped on first use, so only ES pays for it; it outlasts a rewind."""
        sizes = self.config.noise_size, self.network.size
        return SharedNoiseTable(self.world, *sizes, self.node_noise)

    @functools.cached_property
    def task(self) -> Task:
        return self.config.task

    @functools.cached_property
    def probe(self) -> list[Observation]:
        """Played once, for the fingerprint: later it could disturb an episode under check."""
        return self.environment.probe()

    def initial_buffers(self) -> Arrays:
        """This may play for seconds, and raise Stopped on this rank alone."""
        config, hook = self.config, self.world.poll_or_stop
        arguments = self.environment, config.seed, config.virtual_batch_probability, hook
        return self.network.initial_buffers(*arguments)


class Experience(NamedTuple):
    """What an iteration played and learnt."""

    episodes: list[Episode]
    steps: int  # of training
    metrics: dict[str, float]  # the learner's own, for the logs
    fitness: list[float | None] | None = None  # of each episode, where training shapes rewards
    diagnostics: dict[str, float] | None = None  # of a population: see results.diagnostics


class Learner(abc.ABC):
    """All ranks hold the same one, and call `restore`, `step` and `evaluate` together.

    A stop request raises Stopped from those three on every rank, and leaves the state as it was.
    """

    buffers: Arrays  # the policy's, which snapshots and checkpoints hold beside the parameters
    fingerprint: dict[str, int]  # must be equal on all ranks, and in every launch of a run
    new_replay: Arrays | None = None  # what the last step added to a replay buffer, for its file
    libraries: ClassVar[tuple[str, ...]] = ()  # the distributions whose versions log.txt records
    waiting_remedy: ClassVar[str | None] = None  # for idle ranks, unless more episodes would help

    @property
    def searched_size(self) -> int:
        """How many of the parameters it changes."""
        return self.parameters.size

    @classmethod
    def check(cls, job: Job) -> Need:
        """The memory that the job takes, or UsageError if it is unsuitable. Nothing is written."""
        return Need()

    @classmethod
    def fork(cls, job: Job, parent: Checkpoint) -> State:
        """For rank 0. The parent's state, as it goes on under the job's configuration."""
        return parent.state

    @classmethod
    @abc.abstractmethod
    def restore(cls, job: Job, origin: Checkpoint, remarks: Remarks) -> Self:
        """A learner that stands at `origin`, which all ranks have. This may be slow.

        At a run's start `origin` has no state, and has buffers only if a snapshot brought them.
        """

    @property
    @abc.abstractmethod
    def parameters(self) -> Vector:
        """The present solution, read-only."""

    @abc.abstractmethod
    def step(self, timers: Timers) -> Experience:
        """One iteration. It adds this rank's time to `timers`, but for waits within the world."""

    @abc.abstractmethod
    def evaluate(self, starts: Sequence[Start]) -> list[Outcome]:
        """The solution's episode from each start."""

    @abc.abstractmethod
    def state(self) -> State:
        """All that changes, with "parameters". It is saved later, so no step may alter it."""

    @abc.abstractmethod
    def progress(self) -> tuple[int, int]:
        """On rank 0: how many pieces of the present work have begun, and of how many."""
