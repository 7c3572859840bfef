"""One episode. Training, evaluation and replay all play through `rollout`."""

import abc
import contextlib
import marshal
import struct
import sys
import typing
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from es.core.arrays import Arrays, Observation
from es.core.records import Episode

Hook: TypeAlias = Callable[[], None]
STEPS_PER_HOOK = 16  # two or three milliseconds on the console
_NUMBERS = struct.Struct("<qdq??q")  # an Outcome without its extras
_COLUMNS = np.dtype({"names": [*Episode._fields[2:], "commonest_steps"], "formats": [*"qdq??q"]})
DESCRIPTOR = "descriptor"  # among an Outcome's arrays
_TRACE = "actions' checksum"  # likewise


class Rules(NamedTuple):
    """What a training episode does beyond the protocol."""

    step_fitness: Callable[[float], float] | None = None  # of a step's reward
    end_on_life_loss: bool = False
    describe: Callable[["Simulation"], Observation] | None = None  # at the end
    patience: int | None = None  # steps without a reward, after which it is cut off


class Start(NamedTuple):
    """All that decides an episode, apart from the policy. A task reads the fields that it has."""

    seed: int = 0  # of whatever is random in the episode
    max_steps: int = sys.maxsize
    noops: int = 0
    sticky_actions: float = 0.0
    rules: Rules = Rules()
    is_traced: bool = False  # whether the outcome is to serve `count_distinct`


class Outcome(NamedTuple):
    """An episode's result. It travels between ranks as bytes."""

    score: float
    steps: int
    cut_off: bool = False  # by the cap on steps or frames
    wrapped: bool = False  # the score counter went round
    noops: int = 0
    arrays: Arrays | None = None  # whatever else an environment measures
    fitness: float | None = None  # what training made of the rewards, if it shaped them
    commonest_steps: int = 0  # how many took its commonest action; 0 if actions are continuous

    def to_bytes(self) -> bytes:
        numbers = _NUMBERS.pack(self.noops, *self[:4], self.commonest_steps)
        if not self.arrays and self.fitness is None:
            return numbers
        # An .npz would take as long as a short episode.
        named = (self.arrays or {}).items()
        arrays = [(name, array.dtype.str, array.shape, array.tobytes()) for name, array in named]
        return numbers + marshal.dumps((self.fitness, arrays))

    @staticmethod
    def from_bytes(data: bytes) -> "Outcome":
        noops, score, steps, cut_off, wrapped, commonest = _NUMBERS.unpack_from(data)
        extras = data[_NUMBERS.size :]
        fitness, parts = marshal.loads(extras) if extras else (None, [])
        arrays = {name: np.ndarray(shape, dtype, raw) for name, dtype, shape, raw in parts}
        return Outcome(score, steps, cut_off, wrapped, noops, arrays or None, fitness, commonest)

    @staticmethod
    def columns(packed: Iterable[bytes]) -> NDArray[np.void]:
        """Their numbers, by name. Every rank reads every episode's, so it must be quick."""
        size = _NUMBERS.size
        return np.frombuffer(b"".join([data[:size] for data in packed]), _COLUMNS)


@dataclass
class Timers:
    """Where a rank's seconds went."""

    emulator: float = 0.0  # with resets, and turning screens into observations
    network: float = 0.0
    virtual_batch: float = 0.0  # with making the candidate's parameters
    update: float = 0.0
    checking: float = 0.0  # playing episodes again on a reference
    waiting: float = 0.0  # for other ranks, or serving them


class Simulation(abc.ABC):
    """What `rollout` steps. An episode depends on its start and its actions alone."""

    observation: Observation  # a step may overwrite it
    over = True  # it has ended, or has reached a limit of its own
    ended = False  # it is over by its rules, rather than cut off
    wrapped = False  # the score counter went round in this episode
    lives = 0

    @abc.abstractmethod
    def reset(self, start: Start) -> None: ...

    @abc.abstractmethod
    def step(self, action: Any) -> float:
        """Take one decision, and return its reward."""

    def playing(self) -> contextlib.AbstractContextManager[None]:
        """Its resets and steps belong within this, and no other simulation's do."""
        return contextlib.nullcontext()

    def info(self) -> dict[str, Any]:
        """What else is known of the present state, as in Gymnasium."""
        return {}


class Player(typing.Protocol):
    """What `rollout` needs of a policy."""

    def reset(self) -> None: ...

    def act(self, observation: Observation) -> Any: ...


def rollout(
    simulation: Simulation,
    policy: Player,
    start: Start,
    hook: Hook = lambda: None,
    timers: Timers | None = None,
    steps_per_hook: int = STEPS_PER_HOOK,
) -> Outcome:
    """Play an episode, calling `hook` every few steps. The hook may raise to abandon it."""
    timers = timers or Timers()
    act, step = policy.act, simulation.step
    step_fitness, end_on_life_loss, describe, patience = start.rules
    score, fitness, steps, counts = 0.0, 0.0, 0, defaultdict[int, int](int)
    began = perf_counter()
    with simulation.playing():
        simulation.reset(start)
        policy.reset()
        network = serving = 0.0
        lives, has_died = simulation.lives, False
        is_traced, trace = start.is_traced, 0
        patience = patience or start.max_steps
        last_step = min(patience, start.max_steps)
        while not simulation.over and steps < last_step:
            if steps % steps_per_hook == 0:
                before = perf_counter()
                hook()
                serving += perf_counter() - before
            before = perf_counter()
            action = act(simulation.observation)
            network += perf_counter() - before
            if type(action) is int:
                counts[action] += 1
            if is_traced:
                trace = zlib.crc32(np.asarray(action).tobytes(), trace)
            score += (reward := step(action))
            steps += 1
            if reward:
                last_step = min(steps + patience, start.max_steps)
            if step_fitness:
                fitness += step_fitness(reward)
            if end_on_life_loss:
                if has_died := simulation.lives < lives:
                    break
                lives = simulation.lives
        arrays = {DESCRIPTOR: describe(simulation)} if describe else None
    if is_traced:
        arrays = {**(arrays or {}), _TRACE: np.array(trace)}
    timers.emulator += perf_counter() - began - network - serving
    timers.network += network
    timers.waiting += serving
    cut_off, shaped = not (simulation.ended or has_died), fitness if step_fitness else None
    measured = arrays, shaped, max(counts.values(), default=0)
    return Outcome(float(score), steps, cut_off, simulation.wrapped, start.noops, *measured)


def traced(starts: Iterable[Start]) -> list[Start]:
    return [start._replace(is_traced=True) for start in starts]


def count_distinct(outcomes: Iterable[Outcome]) -> int:
    """Episodes from `traced` starts are the same if the agent's actions and the score are."""
    return len({(o.score, o.steps, int((o.arrays or {}).get(_TRACE, 0))) for o in outcomes})
