"""What the gradient learners share: shards, the sum of their gradients, and the snapshot."""

import abc
import math
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from es import exact
from es.cluster.queue import WorkQueue
from es.core.arrays import Arrays, Vector
from es.core.errors import Remarks
from es.core.records import Episode, mean
from es.envs.rollout import Outcome, Start, Timers
from es.learners.base import Experience, Job, Learner
from es.learners.fingerprint import GRADIENT, take_fingerprint
from es.learners.gradient import requirements
from es.learners.gradient.sampling import Sample, Sampler, no_episodes
from es.learners.gradient.trainer import Trainer, Weights
from es.learners.results import episode_rows
from es.optimizers.base import State
from es.storage.checkpoints import Checkpoint

_RECENT_GAMES = 100
_UPDATES_BETWEEN_STOPS = 32


class GradientLearner(Learner):
    """Every rank holds the same weights. `parameters` are their actor, in a snapshot's layout."""

    libraries = ("tensorflow",)
    waiting_remedy = "Give each rank a core of its own, and an equal share of settings.shards."
    trainer_class: ClassVar[type[Trainer]]

    def __init__(self, job: Job, buffers: Arrays) -> None:
        self._job, self._world, self.buffers = job, job.world, buffers
        self._settings = settings = requirements.settings_of(job)
        self._shards: int = settings.shards
        self._model = job.network.actor_critic(self.trainer_class.critic)
        self._trainer = self.trainer_class(self._model, settings)
        self._sampler = Sampler(job, settings)
        self._queue = WorkQueue(job.world)
        self._state: dict[str, Any] = {}  # replaced whole, once an iteration is complete
        self._updates_begun: tuple[int, int] | None = None  # and of how many, during an iteration

    def evaluate(self, starts: Sequence[Start]) -> list[Outcome]:
        return list(map(Outcome.from_bytes, self._play(starts, Timers())))

    @property
    def parameters(self) -> Vector:
        parameters: Vector = self._state["parameters"]
        return parameters

    def state(self) -> State:
        return dict(self._state)

    def progress(self) -> tuple[int, int]:
        return self._updates_begun or self._queue.started()

    @classmethod
    def restore(cls, job: Job, origin: Checkpoint, remarks: Remarks) -> Self:
        world, buffers = job.world, origin.buffers
        if not buffers and world.rank == 0:
            with world.abandonable():
                buffers = job.initial_buffers()
        world.stop_together()
        learner = cls(job, origin.buffers or world.on_root(lambda: buffers))
        remarks.warnings += requirements.warnings(job)
        learner._take_fingerprint(origin.initial_parameters)
        state: dict[str, Any] = dict(origin.state or learner._first_state(origin))
        learner._load(state)
        if not learner._sampler.restore(state, state["iteration"] + 1):
            remarks.warnings.append(
                "An episode in progress came out otherwise than when it was saved, so the run is"
                " not exact. The environment has changed, or rounds otherwise on this machine."
            )
        return learner

    @abc.abstractmethod
    def _own_first_state(self, weights: Vector) -> State: ...

    def _load(self, state: dict[str, Any]) -> None:
        self._trainer.load(Weights(*(state[name] for name in Weights._fields)))
        self._share(state, state.get("parameters"))

    def _next_state(self) -> dict[str, Any]:
        return self._state | {"iteration": self._state["iteration"] + 1}

    def _update(
        self, batches: Iterable[Sequence[Any]], rate: float, state: dict[str, Any], of: int
    ) -> list[float]:
        """Descend the shards' mean gradient, given this rank's batches. Returns the metrics.

        It is one `of` so many in the iteration.
        """
        world, shards, size, own = self._world, self._shards, self._model.size, []
        state["updates"] += 1
        self._updates_begun = (number := state["updates"] - self._state["updates"]), of
        for batch in batches:
            own.append(self._trainer.gradient(*batch))
            world.poll()
        if number % _UPDATES_BETWEEN_STOPS == 0:
            world.stop_together()
        total = world.sum_in_order(own, shards, size + len(self._trainer.metrics))
        norm = self._trainer.apply(total[:size], 1 / shards, rate, state["updates"])
        return [*(total[size:] / shards).tolist(), norm]

    def _means(self, updates: list[list[float]]) -> dict[str, float]:
        names = [*self._trainer.metrics, "gradient_norm"]
        means = np.mean(updates, 0).tolist() if updates else [math.nan] * len(names)
        return dict(zip(names, means, strict=True))

    def _synchronise(self, sample: Sample, state: dict[str, Any], timers: Timers) -> None:
        """The players take the new weights, and the iteration is complete."""
        self._updates_begun = None
        with self._world.timing(timers, "virtual_batch"):
            if (network := self._job.network).has_running_buffers:
                self.buffers = network.updated_buffers(self.buffers, sample.measurements())
            state |= sample.episodes_in_progress(state)
            self._share(state | self._trainer.state()._asdict())

    def _share(self, state: dict[str, Any], parameters: Vector | None = None) -> None:
        """Rank 0 converts the weights, unless a checkpoint has them converted."""
        world, weights = self._world, state["weights"]
        world.require_equal(
            world.allgather_rows(np.array([exact.checksum(weights)])),
            lambda ranks: (
                f"The weights of {ranks} differ from those of rank 0. That iteration was not saved."
                " Use the same TensorFlow and the same kind of processor on every node."
            ),
        )
        if parameters is None:
            parameters = np.empty(self._job.network.size, np.float32)
            if world.rank == 0:
                with np.errstate(all="ignore"):  # the run reports a divergence
                    parameters = self._model.to_parameters(weights, self.buffers)
            world.broadcast(parameters)
        parameters.flags.writeable = False
        if self._job.network.has_running_buffers:
            self._policy.use_buffers(self.buffers)
        self._policy.load(parameters)
        self._state = state | {"parameters": parameters}

    def _experience(
        self, sample: Sample, evaluations: list[Episode], metrics: dict[str, float]
    ) -> Experience:
        games = sample.games()
        rows = [Episode(i, None, g.noops, g.score, g.steps, g.cut_off, g.wrapped) for i, g in games]
        recent = np.append(self._state["recent_scores"], [row.score for row in rows])
        self._state["recent_scores"] = recent = recent[-_RECENT_GAMES:]
        metrics["recent_mean"] = mean(recent.tolist()) if recent.size else math.nan
        fitness: list[float | None] | None = None
        if self._job.config.training.shapes_rewards:
            fitness = [*[None] * len(evaluations), *(game.fitness for _, game in games)]
        return Experience(evaluations + rows, sample["rewards"].size, metrics, fitness)

    def _evaluation_rows(self, timers: Timers) -> list[Episode]:
        job, iteration = self._job, self._state["iteration"]
        seeds = (
            exact.draw(job.config.seed, "episode", iteration, "solution", episode)
            for episode in range(job.config.eval_episodes)
        )
        played = self._play(list(map(job.config.protocol.start, seeds)), timers)
        return episode_rows(Outcome.columns(played))

    def _play(self, starts: Sequence[Start], timers: Timers) -> list[bytes]:
        """With the most likely action, as a snapshot does."""
        play, hook = self._job.environment.play, self._world.poll_or_stop
        return self._queue.run(
            len(starts), lambda index: play(self._policy, starts[index], hook, timers).to_bytes()
        )

    def _first_state(self, origin: Checkpoint) -> State:
        job, model = self._job, self._model

        def draw() -> Vector:
            weights = model.initial_weights(job.config.seed)
            if job.config.init_from:
                return model.with_parameters(weights, origin.initial_parameters, self.buffers)
            return weights

        weights = self._world.on_root(draw)
        zeros = np.zeros_like(weights)
        return {
            **Weights(weights, zeros, zeros)._asdict(),
            **no_episodes(job),
            **self._own_first_state(weights),
            "iteration": 0,
            "updates": 0,
            "recent_scores": np.zeros(0),
        }

    def _take_fingerprint(self, parameters: Vector) -> None:
        """Under fixed weights and buffers. It also makes the policy."""
        job, network = self._job, self._job.network
        fixed = job.initial_buffers() if network.has_running_buffers else self.buffers
        self._policy = self._world.agree(lambda: network.policy(fixed, job.config.backend))
        self._policy.load(parameters)
        weights = np.resize(parameters, self._model.size)
        self._trainer.load(Weights(weights, weights, weights))
        outputs = self._trainer.outputs(self._model.inputs(np.array(job.probe), fixed))
        self.fingerprint = take_fingerprint(job, self._policy) | {
            GRADIENT: exact.checksum(*outputs)
        }
