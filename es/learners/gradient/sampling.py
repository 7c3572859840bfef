"""An iteration's steps: each rank plays its shards, and all learn what came of every one."""

import io
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from es import exact
from es.cluster.world import World
from es.core.arrays import Arrays
from es.envs.rollout import Timers
from es.learners.base import Job
from es.learners.gradient.actor import Actor, Draw, FinishedEpisode, Rollout
from es.optimizers.base import State
from es.policy.base import Policy

_MEASURED = "measured "  # before the names of a policy's measurements


@dataclass
class Sample:
    """What all ranks learn of the steps."""

    records: list[Arrays]  # by environment

    def __getitem__(self, name: str) -> NDArray[Any]:
        """(environments, steps): actions, rewards, ends, or what the learner added."""
        return np.array([record[name] for record in self.records])

    def games(self) -> list[tuple[int, FinishedEpisode]]:
        """With their environments, in the order in which they ended."""
        found = []
        for index, record in enumerate(self.records):
            for last, noops, score, steps, cut_off, wrapped, fitness in record["games"].tolist():
                ending = int(steps), bool(cut_off), bool(wrapped), fitness
                found.append((index, FinishedEpisode(int(last), int(noops), score, *ending)))
        return sorted(found, key=lambda pair: pair[1].last_step)

    def measurements(self) -> list[Arrays]:
        return [
            {k.removeprefix(_MEASURED): v for k, v in record.items() if k.startswith(_MEASURED)}
            for record in self.records
        ]

    def episodes_in_progress(self, before: State) -> State:
        """For each environment: its episode's number, actions and last observation's checksum."""
        histories = []
        for record, history in zip(self.records, _arrays(before, "actions"), strict=True):
            games, actions = record["games"], record["actions"]
            if len(games):
                history, actions = history[:0], actions[int(games[-1, 0]) + 1 :]
            histories.append(np.concatenate([history, actions.astype(history.dtype)]))
        ended = np.array([len(record["games"]) for record in self.records])
        numbers = np.asarray(before["episodes"]) + ended
        return {"actions": histories, "episodes": numbers, "checksums": self["checksum"]}


def no_episodes(job: Job) -> State:
    """`episodes_in_progress`, at a run's start."""
    space, count = job.environment.spaces[1], job.config.population
    none = np.zeros(0, np.int32) if space.choices else np.zeros((0, space.size), np.float32)
    zeros = np.zeros(count, np.int64)
    return {"actions": [none] * count, "episodes": zeros, "checksums": zeros}


class Sampler:
    """Shard s belongs to rank s % ranks, and has consecutive environments."""

    def __init__(self, job: Job, settings: Any) -> None:
        self._job, self._steps, shards = job, settings.rollout_steps, settings.shards
        size = job.config.population // shards
        own = range(job.world.rank, shards, job.world.size)
        self.shards = {shard: range(shard * size, (shard + 1) * size) for shard in own}
        self._actors: dict[int, Actor] = {}

    def restore(self, state: State, iteration: int) -> bool:
        """Collective. Returns whether every episode in progress came out as it was saved."""
        world, are_same = self._job.world, []
        numbers, checksums = (
            np.asarray(state[name]).tolist() for name in ("episodes", "checksums")
        )
        with world.abandonable():
            for index in (index for own in self.shards.values() for index in own):
                self._actors[index] = actor = Actor(self._job, index, numbers[index], iteration)
                actions = _arrays(state, "actions")[index]
                with actor.playing():
                    are_same.append(actor.catch_up(actions, checksums[index]))
        world.stop_together()
        return all(world.allgather(all(are_same)))

    def sample(
        self,
        policy: Policy,
        explore: Callable[[np.random.RandomState], Draw],
        describe: Callable[[int, Rollout], Arrays],
        iteration: int,
        timers: Timers,
    ) -> Sample:
        """Collective. `describe` adds to an environment's record, on the rank that played it."""
        job, records = self._job, dict[int, Arrays]()
        with job.world.abandonable():
            for index, actor in self._actors.items():
                draw = explore(exact.stream(job.config.seed, "actions", iteration, index))
                policy.take_measurements()  # of any evaluation
                with actor.playing():
                    rollout = actor.sample(policy, draw, self._steps, iteration, timers)
                began = time.perf_counter()
                games = np.array(rollout.games, float).reshape(-1, len(FinishedEpisode._fields))
                records[index] = {
                    **{name: getattr(rollout, name) for name in ("actions", "rewards", "ends")},
                    **{_MEASURED + k: v for k, v in policy.take_measurements().items()},
                    **describe(index, rollout),
                    "games": games,
                    "checksum": np.array(actor.checksum()),
                }
                timers.network += time.perf_counter() - began
        job.world.stop_together()
        return Sample(_gathered(job.world, records))


def _gathered(world: World, own: dict[int, Arrays]) -> list[Arrays]:
    named: dict[str, Any] = {f"{i}/{k}": v for i, record in own.items() for k, v in record.items()}
    np.savez(file := io.BytesIO(), **named)
    records: dict[int, dict[str, NDArray[Any]]] = {}
    for data in world.allgather_bytes(file.getvalue()):
        for key, array in np.load(io.BytesIO(data)).items():
            index, _, name = key.partition("/")
            records.setdefault(int(index), {})[name] = array
    return [records[index] for index in sorted(records)]


def _arrays(state: State, name: str) -> list[NDArray[Any]]:
    value = state[name]
    assert isinstance(value, list)
    return value
