"""One of a learner's environments, whose episode goes on from one iteration to the next."""

import contextlib
from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from es import exact
from es.core.arrays import Observation, Scores, Vector
from es.envs.rollout import STEPS_PER_HOOK, Timers
from es.learners.base import Job
from es.policy.base import Policy, require_numbers

Draw: TypeAlias = Callable[[Vector], Any]  # from a policy's outputs to an exploring action


class FinishedEpisode(NamedTuple):
    """A whole episode, with all its lives."""

    last_step: int  # within the rollout
    noops: int
    score: float
    steps: int
    cut_off: bool
    wrapped: bool
    fitness: float


class Rollout(NamedTuple):
    """An environment's steps in one iteration."""

    observations: Observation  # before each step, after the last, and after each that is `cut_off`
    actions: NDArray[Any]  # as drawn: an index, or numbers that may lie outside the Box
    rewards: Scores  # as training shapes them
    ends: NDArray[np.bool_]  # of an episode, or of a life if that counts as one
    cut_off: NDArray[np.bool_]  # the ends that only a limit caused
    games: list[FinishedEpisode]


class Actor:
    """An episode depends on its start and its actions alone, so those are all its state."""

    def __init__(self, job: Job, index: int, episode: int, iteration: int) -> None:
        config, environment = job.config, job.environment
        self._job, self._index, self._iteration = job, index, iteration
        self._simulation = environment.new_simulation()
        self._for_training = config.training.starts()
        self._step_fitness = config.training.step_fitness()
        self._space = space = environment.spaces[1]
        choose = job.network.chooser()
        self._to_action = (lambda index: space.first + index) if space.choices else choose
        with self.playing():
            self._begin(episode)

    def playing(self) -> contextlib.AbstractContextManager[None]:
        """`catch_up` and `sample` belong within this."""
        return self._simulation.playing()

    def catch_up(self, actions: NDArray[Any], checksum: int) -> bool:
        """Play a checkpoint's actions again. Returns whether they led to the same observation."""
        for action in actions.tolist() if self._space.choices else actions:
            self._job.world.poll_or_stop()
            self._take(action)
            if self._is_over():  # only on a machine that rounds otherwise
                self._begin(self._episode + 1)
                break
        return not len(actions) or checksum == self.checksum()

    def checksum(self) -> int:
        return exact.checksum(np.asarray(self._simulation.observation))

    def sample(
        self, policy: Policy, draw: Draw, steps: int, iteration: int, timers: Timers
    ) -> Rollout:
        job, simulation = self._job, self._simulation
        ends_with_life = job.config.training.end_on_life_loss
        self._iteration = iteration

        observations, last_observations, actions, games = [], [], [], []
        rewards, (ends, cut_off) = np.zeros(steps), np.zeros((2, steps), bool)
        job.environment.check_some(job.world.poll_or_stop, timers)
        for step in range(steps):
            if step % STEPS_PER_HOOK == 0:
                job.world.poll_or_stop()
            began = perf_counter()
            observations.append(np.array(simulation.observation))
            outputs = policy.outputs(simulation.observation)
            actions.append(draw(require_numbers(outputs, simulation.observation)))
            decided, lives = perf_counter(), simulation.lives
            rewards[step] = self._take(actions[-1])
            ends[step] = ends_with_life and simulation.lives < lives
            self._seconds += perf_counter() - began
            if self._is_over():
                cut_off[step], ends[step] = not (simulation.ended or ends[step]), True
                if cut_off[step]:
                    last_observations.append(np.array(simulation.observation))
                games.append(self._finish(step))
            timers.network += decided - began
            timers.emulator += perf_counter() - decided
        seen = np.array([*observations, simulation.observation, *last_observations])
        return Rollout(seen, np.array(actions), rewards, ends, cut_off, games)

    def _begin(self, episode: int) -> None:
        seed = exact.draw(self._job.config.seed, "episode", self._index, episode)
        self._start = start = self._for_training(self._job.config.protocol.start(seed))
        self._simulation.reset(start)
        self._episode, self._first_iteration = episode, self._iteration
        self._steps, self._score, self._fitness, self._seconds = 0, 0.0, 0.0, 0.0

    def _take(self, action: Any) -> float:
        reward = self._simulation.step(self._to_action(action))
        fitness = self._step_fitness(reward)
        self._steps += 1
        self._score += reward
        self._fitness += fitness
        return fitness

    def _is_over(self) -> bool:
        return self._simulation.over or self._steps >= self._start.max_steps

    def _finish(self, step: int) -> FinishedEpisode:
        simulation, noops = self._simulation, self._start.noops
        marks = not simulation.ended, simulation.wrapped
        game = FinishedEpisode(step, noops, self._score, self._steps, *marks, self._fitness)
        self._job.environment.offer_for_checking(simulation, self._seconds, self._first_iteration)
        self._begin(self._episode + 1)
        return game
