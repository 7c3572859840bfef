"""Evolution strategies: an ask/tell optimizer, whose candidates the ranks play."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np

from es import exact
from es.cluster.memory import Need, require_room_for_round
from es.cluster.queue import WorkQueue
from es.cluster.shared_noise import SHARED_MEMORY
from es.cluster.world import Stopped, World
from es.core.arrays import Arrays, Vector
from es.core.errors import Remarks, UsageError
from es.core.noise import NoiseTable
from es.core.records import Episode, mean
from es.core.user_code import guarded
from es.envs.rollout import Hook, Outcome, Start, Timers
from es.learners.base import Experience, Job, Learner
from es.learners.fingerprint import take_fingerprint
from es.learners.player import CandidatePlayer
from es.learners.results import Round, diagnostics, episode_rows
from es.optimizers import find_optimizer
from es.optimizers.base import Candidate, Distribution, Optimizer, State, forked_state
from es.storage.checkpoints import Checkpoint

# One episode: the unit of work, so that a candidate's episodes spread over idle ranks. It has the
# candidate's number within the iteration (None for the solution), the candidate, and which of its
# episodes this is. Every rank lists all tasks, so they are plain tuples, the cheapest to make.
Assignment: TypeAlias = tuple[int | None, Candidate, int]


@dataclass
class Evolution(Learner):
    """Every rank holds the same optimizer, so no candidate crosses the network."""

    world: World
    optimizer: Optimizer
    play: Callable[[Candidate, Start, Hook, Timers], Outcome]
    start_from_seed: Callable[[int], Start]
    eval_episodes: int = 1
    shared_start: bool = False
    buffers: Arrays = field(default_factory=dict)
    fingerprint: dict[str, int] = field(default_factory=dict)
    for_training: Callable[[Start], Start] = lambda start: start
    shapes_rewards: bool = False
    update_buffers: Callable[[list[Outcome]], Arrays] | None = None  # if they are running ones
    # The frozen layers' parameters. The optimizer's vector is the rest.
    frozen: Vector = field(default_factory=lambda: np.zeros(0, np.float32))

    def __post_init__(self) -> None:
        self._queue, self._name = WorkQueue(self.world), type(self.optimizer).__name__

    def step(self, timers: Timers) -> Experience:
        # 1. Every rank has the same parameters: rank 0 broadcast them when the launch began.
        optimizer, before = self.optimizer, self.optimizer.state()
        rounds: list[Round] = []
        rows: list[Episode] = []
        most_scores: list[float] = []
        # The solution's evaluation comes first in the queue, so it falls to rank 0.
        tasks = _tasks([(None, Candidate(optimizer.parameters, episodes=self.eval_episodes))])
        asked, complete = 0, False
        while not complete:  # some optimizers ask for several rounds
            # 2. Ask for candidates: offsets into the noise table.
            with self.world.timing(timers, "update"):
                candidates = guarded(self._name, optimizer.ask)()
            episodes = [candidate.episodes for candidate in candidates]
            require_room_for_round(self.world.node_size, sum(episodes))
            tasks += _tasks(enumerate(candidates, asked))
            # 3. Ranks pull episodes from the queue and play them. 4. All gather every outcome.
            try:
                played = Round(self._play_round(tasks, asked, timers), episodes)
            except Stopped:
                optimizer.restore(before)
                raise
            # 5. Every rank tells its optimizer the scores, and so makes the same update.
            with self.world.timing(timers, "update"):
                scores = played.candidate_means(self.shapes_rewards)
                complete = guarded(self._name, optimizer.tell)(scores, played)
            rounds.append(played)
            numbers, played_by, _ = zip(*tasks, strict=True)
            rows += episode_rows(played.columns, numbers, [each.offset for each in played_by])
            most_scores = max(most_scores, scores, key=len)
            tasks, asked = [], asked + len(candidates)
        if self.update_buffers:
            with self.world.timing(timers, "update"):
                outcomes = [each for played in rounds for each in played.training_outcomes()]
                self.buffers = self.update_buffers(outcomes)
        return self._experience(rounds, rows, most_scores)

    def evaluate(self, starts: Sequence[Start]) -> list[Outcome]:
        solution = Candidate(self.optimizer.parameters)
        played = self._play_all(len(starts), lambda index: (solution, starts[index]), Timers())
        return list(map(Outcome.from_bytes, played))

    @property
    def parameters(self) -> Vector:
        if not self.frozen.size:
            return self.optimizer.parameters
        whole = np.concatenate([self.frozen, self.optimizer.parameters])
        whole.flags.writeable = False
        return whole

    @property
    def searched_size(self) -> int:
        return self.optimizer.parameters.size

    def state(self) -> State:
        return self.optimizer.state() | {"parameters": self.parameters}

    def progress(self) -> tuple[int, int]:
        return self._queue.started()

    @classmethod
    def check(cls, job: Job) -> Need:
        config, size = job.config, job.network.size
        if config.frozen_layers >= (layers := len(job.network.layer_sizes())):
            most = f"{layers - 1} or less" if layers > 1 else "0"
            raise UsageError(
                f"frozen_layers is {config.frozen_layers}, which leaves nothing of the network"
                f" {config.network} to train. Lower it to {most}."
            )
        if config.noise_size < 2 * size:
            raise UsageError(
                f"noise_size is {config.noise_size:,}, too small for {size:,} parameters. Raise it"
                f" to {2 * size:,} at the very least."
            )
        optimizer = find_optimizer(config.optimizer)
        configured = optimizer.configure(config.population, config.settings)
        floats = size * optimizer.vectors_held(*configured)
        counts = (config.snapshot_episodes, config.final_episodes, config.sticky_episodes)
        evaluations = config.eval_episodes + max(count or 0 for count in counts)
        episodes = optimizer.episodes_held(*configured) + evaluations
        return Need(config.noise_size, floats, episodes, job.network.policy_bytes(config.backend))

    @classmethod
    def fork(cls, job: Job, parent: Checkpoint) -> State:
        config, shapes = job.config, _searched_shapes(job)
        whole = np.asarray(parent.state["parameters"])
        searched = whole[-sum(map(math.prod, shapes.values())) :]
        make = guarded(config.optimizer, find_optimizer(config.optimizer))
        # No rank has the run's table yet, and starting an optimizer takes no noise.
        same: dict[str, Any] = {"noise": NoiseTable.build(1), "parameter_shapes": shapes}
        known = {k: v for k, v in parent.search["settings"].items() if k in config.settings}
        old = make(searched, parent.search["population"], known, **same)
        new = make(searched, config.population, config.settings, **same)
        return forked_state(parent.state, old, new) | {"parameters": whole}

    @classmethod
    def restore(cls, job: Job, origin: Checkpoint, remarks: Remarks) -> Self:
        world, config, network, noise = job.world, job.config, job.network, job.noise
        if (folder := noise.node_noise.folder) != SHARED_MEMORY:
            remarks.notes.append(
                f"Shared memory is too small, so the noise table is a file in {folder}."
            )
        buffers, table_checksum = _buffers_and_table(job, origin.buffers)
        # Running buffers would change the fingerprint, so that is taken under the first ones.
        fixed = job.initial_buffers() if network.has_running_buffers else buffers
        policy = world.agree(lambda: network.policy(fixed, config.backend))
        first = sum(network.layer_sizes()[: config.frozen_layers])  # of the searched parameters
        frozen, searched = np.split(origin.initial_parameters, [first])
        player = CandidatePlayer(job.environment, network, policy, noise, frozen)
        initial = Distribution(*(part[first:] for part in network.initial_distribution()))
        player.load(Candidate(initial.mean, 0, initial.deviation))
        fingerprint = {"noise table": table_checksum} | take_fingerprint(job, policy)
        if network.has_running_buffers:
            player.use_buffers(buffers)

        starts_at_zero = not (initial.mean.any() or np.any(initial.deviation))
        optimizer = world.agree(
            lambda: guarded(config.optimizer, find_optimizer(config.optimizer))(
                searched,
                config.population,
                config.settings,
                seed=config.seed,
                noise=noise,
                initial=None if config.init_from or starts_at_zero else initial,
                parameter_shapes=_searched_shapes(job),
            )
        )
        if origin.state:
            saved = np.asarray(origin.state["parameters"])
            optimizer.restore(origin.state | {"parameters": saved[first:]})
        return cls(
            world,
            optimizer,
            player.play,
            config.protocol.start,
            config.eval_episodes,
            config.shared_start,
            buffers,
            fingerprint,
            config.training.starts(config.descriptor),
            config.training.shapes_rewards,
            player.update_buffers if network.has_running_buffers else None,
            frozen,
        )

    def _play_round(self, tasks: list[Assignment], first: int, timers: Timers) -> list[bytes]:
        """Its candidates are numbered from `first`."""
        optimizer = self.optimizer
        draw = functools.partial(exact.draw, optimizer.seed, "episode", optimizer.iteration)

        def describe(index: int) -> tuple[Candidate, Start]:
            number, candidate, episode = tasks[index]
            if number is None:
                return candidate, self.start_from_seed(draw("solution", episode))
            # Shared starts are consecutive, so that a candidate meets none twice.
            seed = draw("shared", first) + episode if self.shared_start else draw(number, episode)
            start = self.for_training(self.start_from_seed(seed))
            cap = min(start.max_steps, candidate.max_steps or start.max_steps)
            return candidate, start._replace(max_steps=cap)

        return self._play_all(len(tasks), describe, timers)

    def _experience(
        self, rounds: list[Round], episodes: list[Episode], scores: list[float]
    ) -> Experience:
        steps = sum(played.training_total("steps") for played in rounds)
        signs = diagnostics(scores, rounds, steps)
        if not self.shapes_rewards:
            return Experience(episodes, steps, self.optimizer.figures, None, signs)
        fitness = [outcome.fitness for played in rounds for outcome in played.outcomes]
        told = [value for value in fitness if value is not None]
        metrics = self.optimizer.figures | {"fitness_mean": mean(told), "fitness_max": max(told)}
        return Experience(episodes, steps, metrics, fitness, signs)

    def _play_all(
        self, count: int, describe: Callable[[int], tuple[Candidate, Start]], timers: Timers
    ) -> list[bytes]:
        def work(index: int) -> bytes:
            return self.play(*describe(index), self.world.poll_or_stop, timers).to_bytes()

        return self._queue.run(count, work)


def _searched_shapes(job: Job) -> dict[str, tuple[int, ...]]:
    shapes = job.network.shapes()
    layers = [*dict.fromkeys(name.partition(".")[0] for name in shapes)][job.config.frozen_layers :]
    return {name: shape for name, shape in shapes.items() if name.partition(".")[0] in layers}


def _buffers_and_table(job: Job, saved: Arrays) -> tuple[Arrays, int]:
    """Rank 0 makes the policy's buffers while the others build the table, which has a checksum."""
    world, buffers = job.world, saved
    if not saved and world.rank == 0:
        with world.abandonable():
            buffers = job.initial_buffers()
    table_checksum = job.noise.fill()
    world.stop_together()
    return saved or world.on_root(lambda: buffers), table_checksum


def _tasks(numbered: Iterable[tuple[int | None, Candidate]]) -> list[Assignment]:
    return [(number, each, i) for number, each in numbered for i in range(each.episodes)]
