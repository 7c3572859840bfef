"""Every key of a configuration, with its default."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue

from es.config.migrations import FORMAT_VERSION
from es.core.errors import UsageError, quoted
from es.core.schema import Count, Schema, choose
from es.core.units import parse_duration
from es.envs.atari.emulators import EMULATORS
from es.envs.atari.protocol import Protocol
from es.envs.registry import make_task, task_name
from es.envs.shaping import DescriptorName, Training
from es.envs.task import Task
from es.optimizers import optimizer_name
from es.policy.base import BACKENDS, NONLINEARITIES, NetworkKeys
from es.policy.perceptron.architecture import Clip, Hidden
from es.policy.registry import network_name


def _readable_version(version: int) -> int:
    if version > FORMAT_VERSION:
        raise UsageError(
            f"The configuration has version {quoted(version)}, but this es reads up to"
            f" {FORMAT_VERSION}. Upgrade es if a newer one wrote it; otherwise remove the key."
        )
    return FORMAT_VERSION  # an older file needs only the defaults of the keys that it lacks


Seconds = Annotated[
    float, BeforeValidator(lambda x: parse_duration(x) if isinstance(x, str) else x)
]
PathText = Annotated[
    str, BeforeValidator(lambda x: os.fspath(x) if isinstance(x, os.PathLike) else x)
]
Nonlinearity = Annotated[str, AfterValidator(lambda x: choose(x, NONLINEARITIES, "nonlin_name"))]
Backend = Annotated[str, AfterValidator(lambda x: choose(x, BACKENDS, "backend"))]
EmulatorName = Annotated[str, AfterValidator(lambda x: choose(x, EMULATORS, "emulator"))]


class _Search(Schema):
    """The keys that decide the parameters a run reaches. A run keeps them for life."""

    version: Annotated[int, AfterValidator(_readable_version)] = Field(default=FORMAT_VERSION, ge=1)
    """Of this format."""

    game: Annotated[str, AfterValidator(task_name)] | None = None
    """An Atari game or a Gymnasium id. Required, but for an `objective` or `init_from`."""
    env_kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    """The arguments of a Gymnasium environment."""
    objective: str | None = Field(default=None, min_length=1)
    """In place of a game: "module:function" of a vector, which is maximised."""
    dimension: Count | None = Field(default=None, ge=1, le=10**9)
    """The size of that vector."""
    optimizer: Annotated[str, AfterValidator(optimizer_name)] = "CanonicalESOptimizer"
    """A built-in one, or a plug-in as "module:Class"."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """The optimizer's own, all with defaults."""
    network: Annotated[str, AfterValidator(network_name)] = "Nature"
    """Fovea, Nature, Small, Tiny, Linear, MLP, GRU, or a plug-in as "module:name"."""
    hidden: Hidden | None = None
    """The widths of the hidden layers. None: 64 and 64 in an MLP, and 32 in a GRU."""
    normalize_observations: bool | None = None
    """Whether Linear, MLP and GRU standardise their inputs. None does so for a Box."""
    scale_actions: bool = False
    """Whether outputs of -1 and 1 mean a Box's bounds. A task whose Box has others sets it."""
    squash_actions: bool | None = None
    """Whether the outputs of Linear and MLP pass through tanh before that, as SAC's do."""
    clip_observations: Clip | None = None
    """The bound on those standardised inputs. None sets none."""
    nonlin_name: Nonlinearity = "elu"
    """The hidden layers' nonlinearity."""
    frozen_layers: int = Field(default=0, ge=0)
    """How many layers, from the input on, keep the parameters that they start with."""
    backend: Backend | None = None
    """What runs the network. None takes the fastest that can."""
    population: Count | None = Field(default=None, ge=1)
    """Candidates an iteration. None follows the ranks, or takes the optimizer's default."""
    ep_per_cpu: Count | None = Field(default=None, ge=1)
    """Unless it is given, a new run's population is (ranks - 1) times this."""
    seed: int | None = Field(default=None, ge=0, lt=2**63)
    """None draws one, and records it."""
    protocol: Protocol = Protocol()
    """The rules under which episodes are played."""
    training: Training = Training()
    """What differs in training episodes."""
    descriptor: DescriptorName | None = None
    """What an optimizer is told of an episode's end: ram, observation, position or a plug-in."""
    shared_start: bool = False
    """Whether candidates that are compared play the same starts."""
    noise_size: Count = Field(default=250_000_000, ge=1)
    """Floats in the noise table, which each node holds once."""
    virtual_batch_probability: float = Field(default=0.01, ge=0.0001, le=1)
    """The chance that a step of random play joins the virtual batch."""
    init_from: PathText | None = Field(default=None, min_length=1)
    """A snapshot or run folder whose parameters a new run starts from."""


# These two only say how to read the others.
SEARCH_KEYS = tuple(key for key in _Search.model_fields if key not in ("version", "ep_per_cpu"))


class Config(_Search):
    """What the user gave. ResolvedConfig has filled in the values that depend on the job."""

    iterations: Count | None = Field(default=None, ge=1)
    """A budget, over all launches."""
    frames: Count | None = Field(default=None, ge=1)
    """A budget of training frames. The iteration that passes it is completed."""
    time_limit: Seconds | None = Field(default=None, gt=0)
    """For this launch. It leaves the run stopped rather than finished."""

    eval_episodes: Count | None = Field(default=None, ge=0)
    """Episodes of the solution in each iteration. None: `ep_per_cpu`, or 1."""
    snapshot_every: Count = Field(default=20, ge=1)
    """Iterations between snapshots. The first and the last iteration have one too."""
    keep_snapshots: Count | None = Field(default=None, ge=1)
    """How many of the newest are kept, beside the best. None keeps all."""
    snapshot_episodes: Count = Field(default=30, ge=0)
    """Episodes that score the untrained start and each snapshot."""
    final_episodes: Count | None = Field(default=None, ge=0)
    """The same for the last snapshot. None: `snapshot_episodes`."""
    sticky_episodes: Count | None = Field(default=None, ge=0)
    """Further episodes of the last snapshot, with sticky actions. None: `final_episodes`."""

    emulator: EmulatorName = "auto"
    """The native console or ale-py, which give the same results. auto prefers the console."""
    checkpoint_every: Seconds = Field(default=30.0, ge=0)
    """The time between checkpoints. 0 saves every iteration."""
    rank_timeout: Seconds = Field(default=600.0, ge=2)
    """For how long a rank may be silent before the job ends."""
    tensorboard: bool = True
    """Whether TensorBoard events are written."""

    @classmethod
    def parse(cls, values: Mapping[str, Any], prefix: str = "") -> Self:
        if 2 * len(values.keys() - cls.model_fields.keys()) > len(values):
            # Another program's file, whose version says nothing about es.
            values = {key: value for key, value in values.items() if key != "version"}
        return super().parse(values, prefix)

    @property
    def task(self) -> Task:
        name = self.objective or self.game or ""
        return make_task(name, self.protocol, self.env_kwargs, self.dimension)

    @property
    def network_keys(self) -> NetworkKeys:
        return NetworkKeys._make(getattr(self, key) for key in NetworkKeys._fields)

    def share_done(self, iteration: int, frames: int) -> float:
        """Of the nearest budget, up to 1. Without a budget, 0."""
        if not iteration:  # a calibration may have passed it, but there is no snapshot yet
            return 0
        budgets = ((self.iterations, iteration), (self.frames, frames))
        return max((min(spent / budget, 1) for budget, spent in budgets if budget), default=0)

    def evaluation_counts(self, is_last: bool) -> tuple[int, int]:
        """How many episodes a snapshot plays under the protocol, and with sticky actions."""
        if not is_last:
            return self.snapshot_episodes, 0
        final = self.snapshot_episodes if self.final_episodes is None else self.final_episodes
        # Where training has seen them, they would test nothing new.
        if self.protocol.sticky_actions or not self.task.has_sticky_actions:
            return final, 0
        return final, final if self.sticky_episodes is None else self.sticky_episodes

    def stored(self) -> dict[str, Any]:
        """config.json. The time limit belongs to a launch, not to the run."""
        return self.model_dump(mode="json", exclude={"time_limit", "ep_per_cpu"})

    def search(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(SEARCH_KEYS))


class ResolvedConfig(Config):
    """A run's configuration, with every value chosen."""

    backend: str
    population: int
    seed: int
    eval_episodes: int
