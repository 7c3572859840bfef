"""The iteration of the learners that replay their experience: DQN and SAC."""

import abc
import functools
import math
from typing import Any

import numpy as np

from es import exact
from es.cluster.memory import Need
from es.core.arrays import Arrays, Vector
from es.core.vectors import aligned_copy, combine
from es.envs.rollout import Timers
from es.learners.base import Experience, Job
from es.learners.gradient import requirements
from es.learners.gradient.actor import Draw
from es.learners.gradient.buffer import ReplayBuffer, pack, split_frames
from es.learners.gradient.learner import GradientLearner
from es.learners.gradient.trainer import Trainer
from es.optimizers.base import State
from es.optimizers.replay import ReplaySettings
from es.policy.base import Policy
from es.storage import replay_files

_STORED = ("frames", "steps")


class ReplayTrainer(Trainer):
    """Its loss takes the target's flat weights, and then a batch of `ReplayBuffer.replay`."""

    target: Vector

    def move_target(self, rate: float) -> None:
        self.target = aligned_copy(combine(1 - rate, self.target, rate, self._state.weights))

    def gradient(self, *batch: Any) -> Vector:
        return super().gradient(self.target, *batch)


class ReplayLearner(GradientLearner):
    _trainer: ReplayTrainer
    _settings: ReplaySettings

    def step(self, timers: Timers) -> Experience:
        settings, trainer, world = self._settings, self._trainer, self._world
        state, evaluations, updates = self._next_state(), self._evaluation_rows(timers), []
        iteration, seed = state["iteration"], self._job.config.seed
        # 1. Sample: each rank plays its shards' environments.
        sample = self._sampler.sample(
            self._explorer, self._explore, lambda _, rollout: pack(rollout), iteration, timers
        )
        with world.timing(timers, "update"):
            # 2. Store: each shard's steps join its buffer, and rank 0 saves them all.
            records = enumerate(sample.records)
            self.new_replay = {f"{key}.{i}": each[key] for i, each in records for key in _STORED}
            self._store(iteration, self.new_replay)
            state[replay_files.OLDEST] = max(iteration - _iterations_held(self._job), 0) + 1
            streams = {s: exact.stream(seed, "replay", iteration, s) for s in self._replay_buffers}
            count = settings.updates(iteration, self._job.config.population)
            for _ in range(count):
                # 3. Replay: each shard draws its part of a minibatch.
                batches = [self._replay(shard, random) for shard, random in streams.items()]
                # 4. Learn: all ranks descend the mean of the shards' gradients.
                updates.append(self._update(batches, settings.learning_rate, state, count))
                # 5. Update the target.
                if state["updates"] % settings.target_interval == 0:
                    trainer.move_target(settings.target_rate)
        metrics = self._means(updates) | self._schedule()
        # 6. Synchronise.
        self._synchronise(sample, state | {"target": trainer.target}, timers)
        return self._experience(sample, evaluations, metrics)

    @classmethod
    def check(cls, job: Job) -> Need:
        need = requirements.check(job, cls.trainer_class.critic)
        settings, (frames, begins) = (
            requirements.settings_of(job),
            split_frames(np.array(job.probe)),
        )
        # A step of the probe's, and a twentieth more for the starts of episodes and rollouts.
        frames_a_step = np.diff(begins).max(initial=1)
        step_bytes = 1.05 * frames_a_step * frames[0].nbytes + 4 * (4 + job.network.actions.size)
        steps = _iterations_held(job) * job.config.population * settings.rollout_steps
        share = math.ceil(settings.shards / job.world.size) / settings.shards
        return need._replace(replay_bytes=int(share * steps * step_bytes))

    @abc.abstractmethod
    def _explore(self, random: np.random.RandomState) -> Draw: ...

    def _schedule(self) -> dict[str, float]:
        """The figures that follow `_steps_taken`."""
        return {}

    @property
    def _explorer(self) -> Policy:
        return self._policy

    @property
    def _steps_taken(self) -> int:
        """Before the present iteration."""
        each = self._job.config.population * self._settings.rollout_steps
        return int(self._state["iteration"] * each)

    def _replay(self, shard: int, random: np.random.RandomState) -> list[Any]:
        count = self._settings.minibatch_size // self._shards
        seen, *rest = self._replay_buffers[shard].replay(random, count)
        return [self._model.inputs(seen, self.buffers), *rest]

    def _store(self, iteration: int, arrays: Arrays) -> None:
        for shard, own in self._sampler.shards.items():
            for number, index in enumerate(own, (iteration - 1) * len(own)):
                self._replay_buffers[shard].add(number, *(arrays[f"{k}.{index}"] for k in _STORED))

    def _load(self, state: dict[str, Any]) -> None:
        super()._load(state)
        job, world = self._job, self._world
        self._trainer.target = aligned_copy(state["target"])
        self._replay_buffers = {
            shard: ReplayBuffer(_iterations_held(job) * len(own), job.network.observations.shape)
            for shard, own in self._sampler.shards.items()
        }
        for iteration in replay_files.needed(state):
            read = functools.partial(replay_files.read, job.folder, iteration)
            self._store(iteration, world.on_root(read))
            world.stop_together()

    def _own_first_state(self, weights: Vector) -> State:
        return {"target": weights, replay_files.OLDEST: 1}


def _iterations_held(job: Job) -> int:
    settings = job.config.settings
    return int(-(-settings["buffer_size"] // (job.config.population * settings["rollout_steps"])))
