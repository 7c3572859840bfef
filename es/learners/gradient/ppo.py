"""Proximal policy optimisation (Schulman and others, 2017), with gradients averaged over ranks."""

import math
from typing import Any

import numpy as np

from es import exact
from es.cluster.memory import Need
from es.core.arrays import Arrays, Observation, Scores, Vector
from es.core.errors import UsageError
from es.core.units import format_count
from es.envs.rollout import Timers
from es.learners.base import Experience, Job
from es.learners.gradient import advantages, requirements
from es.learners.gradient.actor import Draw, Rollout
from es.learners.gradient.learner import GradientLearner
from es.learners.gradient.ppo_loss import PPOTrainer
from es.learners.gradient.sampling import Sample
from es.optimizers.base import State
from es.optimizers.ppo import PPOSettings


class PPOLearner(GradientLearner):
    trainer_class = PPOTrainer
    _trainer: PPOTrainer
    _settings: PPOSettings

    def step(self, timers: Timers) -> Experience:
        state, evaluations = self._next_state(), self._evaluation_rows(timers)
        # 1. Sample: each rank plays its shards' environments.
        self._inputs: dict[int, Observation] = {}  # by environment. They stay on this rank
        sample = self._sampler.sample(
            self._policy, self._explore, self._record, state["iteration"], timers
        )
        # 2. Learn: each rank computes its shards' gradients, and all apply their mean.
        with self._world.timing(timers, "update"):
            metrics = self._learn(sample, state)
        # 3. Synchronise.
        self._synchronise(sample, state, timers)
        return self._experience(sample, evaluations, metrics)

    @classmethod
    def check(cls, job: Job) -> Need:
        config, settings = job.config, requirements.settings_of(job)
        need = requirements.check(job, PPOTrainer.critic)
        each = config.population * settings.rollout_steps * job.task.frames_per_step
        budget = min(filter(None, [config.frames, (config.iterations or 0) * each]), default=0)
        if (end := settings.decay_frames) and budget >= end + each:
            raise UsageError(
                f"The budget is {format_count(budget)} frames, but the learning rate reaches 0"
                f" after {format_count(end)}. Lower the budget, or in a new run add --set"
                f" settings.decay_frames={budget}."
            )
        return need

    def _explore(self, random: np.random.RandomState) -> Draw:
        """From a softmax of the outputs, or from a normal around them."""
        shape = self._settings.rollout_steps, self._job.network.actions.size
        if self._model.is_discrete:
            noise = iter(random.gumbel(size=shape).astype(np.float32))
            return lambda outputs: int((outputs + next(noise)).argmax())
        deviations = np.exp(self._model.split(self._state["weights"])[-1])
        noise = iter((deviations * random.normal(size=shape)).astype(np.float32))
        return lambda outputs: outputs + next(noise)

    def _record(self, environment: int, rollout: Rollout) -> Arrays:
        steps, inputs = len(rollout.ends), self._model.inputs(rollout.observations, self.buffers)
        self._inputs[environment], (outputs, values) = inputs[:steps], self._trainer.outputs(inputs)
        next_values = np.where(rollout.ends, 0, values[1 : steps + 1])
        next_values[rollout.cut_off] = values[steps + 1 :]
        return {
            # Not from the policy's outputs, which are rounded otherwise: a ratio starts at 1.
            "log_probabilities": self._trainer.log_probabilities(outputs[:steps], rollout.actions),
            "values": values[:steps],
            "next_values": next_values,
        }

    def _learn(self, sample: Sample, state: dict[str, Any]) -> dict[str, float]:
        settings, shards = self._settings, self._shards
        gains, values = self._advantages(sample, state), sample["values"]
        returns = (gains + values).astype(np.float32)
        *columns, gains = (  # (shards, steps of a shard, ...)
            array.reshape(shards, -1, *array.shape[2:])
            for array in (sample["actions"], sample["log_probabilities"], returns, gains)
        )
        own = {
            shard: [np.concatenate([*map(self._inputs.pop, envs)]), *(c[shard] for c in columns)]
            for shard, envs in self._sampler.shards.items()
        }
        skip = self._job.task.frames_per_step
        left = settings.share_left((state["iteration"] - 1) * gains.size * skip)
        rate, clip_range = left * settings.learning_rate, left * settings.clip_range

        minibatches, updates = self._minibatches(state["iteration"], gains.shape[1]), []
        for picks in minibatches:
            chosen = advantages.standardised(np.take_along_axis(gains, picks, 1)).astype(np.float32)
            batches = (
                [*(each[picks[shard]] for each in arrays), chosen[shard], np.float32(clip_range)]
                for shard, arrays in own.items()
            )
            updates.append(self._update(batches, rate, state, len(minibatches)))

        spread = float(returns.var())
        return self._means(updates) | {
            "explained_variance": 1 - float(gains.var()) / spread if spread else math.nan,
            "learning_rate": rate,
            "clip_range": clip_range,
        }

    def _advantages(self, sample: Sample, state: dict[str, Any]) -> Scores:
        settings, rewards, ends = self._settings, sample["rewards"], sample["ends"]
        if settings.normalize_rewards:
            rewards, state["returns"], state["return_sums"] = advantages.scaled_rewards(
                rewards, ends, settings.gamma, state["returns"], state["return_sums"]
            )
        values = sample["values"], sample["next_values"]
        return advantages.advantages(rewards, *values, ends, settings.gamma, settings.gae_lambda)

    def _minibatches(self, iteration: int, steps: int) -> list[Any]:
        """Each is (shards, its steps of each): a shard's `steps` never leave its rank."""
        random = exact.stream(self._job.config.seed, "minibatches", iteration)
        count, found = steps * self._shards // self._settings.minibatch_size, []
        for _ in range(self._settings.epochs):
            order = np.array([random.permutation(steps) for _ in range(self._shards)])
            found += np.split(order, count, axis=1)
        return found

    def _own_first_state(self, weights: Vector) -> State:
        return {"returns": np.zeros(self._job.config.population), "return_sums": np.zeros(3)}
