"""From a request to a learner on every rank, with every check made before any work.

All but `claim_folder` are collective. Only `build_learner` is slow.
"""

import contextlib
import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from es import exact, kernel
from es.cluster.memory import Need
from es.cluster.shared_noise import NodeNoise
from es.cluster.world import World
from es.config import Config, ResolvedConfig
from es.config.resuming import require_same_search
from es.core.arrays import Arrays
from es.core.errors import LastingError, Remarks, RunError, UsageError
from es.core.records import Progress
from es.envs.audit import Audit
from es.envs.environment import Environment
from es.learners.base import Job, Learner
from es.learners.fingerprint import compare_fingerprints
from es.learners.registry import find_learner
from es.policy.registry import build_network
from es.storage.checkpoints import LATEST, PREVIOUS, Checkpoint, has_checkpoint, newest_checkpoint
from es.storage.folder import DIFFERENCE, FolderLock, require_no_results
from es.storage.forking import write_fork
from es.storage.identity import Identity
from es.storage.snapshots import Snapshot
from es.training.identifying import identify, require_equal_ranks, with_history
from es.training.plan import Request, initial_snapshot, make_plan, saved_config


def prepare_job(
    world: World, request: Request, remarks: Remarks, node_noise: NodeNoise | None = None
) -> tuple[Job, Need]:
    """Rank 0 plans the run, and every rank checks that it can serve. Nothing is written."""

    def plan() -> list[Any]:
        config, folder, is_new = make_plan(request, world.size, remarks)
        return [config.model_dump(mode="json"), str(folder), is_new]

    values, folder, is_new = world.on_root(plan)
    planned = world.agree(lambda: Config.parse(values))
    world.silence_limit = planned.rank_timeout
    environment, identity = world.agree(lambda: _checked_environment(planned))
    require_equal_ranks(world, identity)
    network = world.agree(lambda: build_network(planned.network_keys, *environment.spaces))
    backend = world.on_root(lambda: network.choose_backend(planned.backend))
    world.agree(lambda: network.choose_backend(backend))  # a job never mixes them
    config = ResolvedConfig.parse(values | {"backend": backend})
    job = Job(world, config, environment, network, Path(folder), is_new, node_noise, identity)
    need = world.agree(lambda: find_learner(config.optimizer).check(job))
    to_allocate = need._replace(noise_size=0) if node_noise else need
    world.agree(lambda: to_allocate.require(world.node_size))
    job = world.agree(lambda: job if world.rank or request.fork else _with_start(job))
    job = world.agree(lambda: job if world.rank else with_history(job, request, remarks))
    job = dataclasses.replace(job, is_vouched_for=world.on_root(lambda: job.is_vouched_for))
    remarks.warnings += [*environment.warnings(), *network.warnings()]
    if world.warning:
        remarks.warnings.append(world.warning)
    if backend == "numpy" and not network.runs_itself:
        why = kernel.why_missing() or 'the configuration says "backend": "numpy"'
        remarks.warnings.append(f"This run is on NumPy, which is much slower: {why}.")
    return job, need


def audited(job: Job, remarks: Remarks) -> tuple[Job, Audit]:
    """The job on its task's fastest simulation, and the audit of that."""
    evidence = job.folder / DIFFERENCE
    if job.parent and os.path.exists(inherited := job.parent.folder / DIFFERENCE):
        evidence = inherited  # it has yet to be copied
    options = job.config.emulator, evidence, remarks
    environment, audit = job.environment.audited(job.world, *options)
    return dataclasses.replace(job, environment=environment), audit


def claim_folder(job: Job, cleanup: contextlib.ExitStack) -> FolderLock:
    """For rank 0 alone. `cleanup` will release the lock."""
    lock = FolderLock(job.folder, job.world.poll)
    cleanup.callback(lock.release)
    if (saved_config(job.folder) is None) != job.is_new:
        raise UsageError(f"Another job has just used {job.folder}. Give the command again.")
    if parent := job.parent:
        try:
            write_fork(parent.folder, lock.fenced, job.config, job.identity, parent.checkpoint)
        except OSError as error:
            raise RunError(
                f"Cannot copy {parent.folder} to {job.folder}: {error.strerror or error}. Mend"
                " that, and give the command again."
            ) from None
    return lock


def read_origin(job: Job, remarks: Remarks) -> Checkpoint:
    """The newest checkpoint; failing that, the run's start, as one without state.

    It is sent rather than read by each rank, since only rank 0 need see the folder.
    """

    def read() -> dict[str, Any]:
        origin = _origin_in_folder(job, remarks)
        return vars(origin) | {"progress": origin.progress.to_json()}

    values = job.world.on_root(read)
    return Checkpoint(**values | {"progress": Progress.from_json(values["progress"])})


def build_learner(job: Job, origin: Checkpoint, remarks: Remarks) -> Learner:
    learner = find_learner(job.config.optimizer).restore(job, origin, remarks)
    remarks.warnings += compare_fingerprints(job, learner.fingerprint, origin.fingerprint)
    return learner


def _checked_environment(config: Config) -> tuple[Environment, Identity]:
    try:
        environment = config.task.open()
        environment.check()
        return environment, identify(config, environment)
    except LastingError as error:  # no work has begun
        raise UsageError(str(error)) from error.__cause__


def _with_start(job: Job) -> Job:
    if has_checkpoint(job.folder) or not job.config.init_from:
        return job
    return dataclasses.replace(job, start=_checked_initial_snapshot(job))


def _origin_in_folder(job: Job, remarks: Remarks) -> Checkpoint:
    config, network = job.config, job.network
    if saved := newest_checkpoint(job.folder):
        require_same_search(saved.search, config.search())
        if saved.latest_is_damaged:
            remarks.warnings.append(
                f"{LATEST} is damaged. Resuming from {PREVIOUS}, which reaches the same result."
            )
        return saved
    require_no_results(job.folder)
    buffers: Arrays = {}
    if config.init_from:
        snapshot = job.start or _checked_initial_snapshot(job)
        parameters = snapshot.parameters
        # The parameters were fitted to these, but other frames need their own virtual batch.
        looks_other = snapshot.trained_on or snapshot.task.protocol.crop != config.protocol.crop
        if network.has_running_buffers or not looks_other:
            buffers = snapshot.buffers
    else:
        mean, deviation = network.initial_distribution()
        draws = exact.stream(config.seed, "parameters").standard_normal(network.size)
        parameters = mean + deviation * draws.astype(np.float32)
    return Checkpoint(config.search(), {}, buffers, parameters, state={}, progress=Progress())


def _checked_initial_snapshot(job: Job) -> Snapshot:
    config, network = job.config, job.network
    snapshot = initial_snapshot(config)
    if (
        snapshot.network.describe() != network.describe()
        or snapshot.parameters.size != network.size
    ):
        raise UsageError(
            f"{config.init_from} holds {snapshot.parameters.size:,} parameters of the network"
            f" {snapshot.network.name}, but this run has {network.size:,} of {config.network} on"
            f" {config.task.name}. Use the snapshot's game and network, with the same hidden,"
            " normalize_observations, clip_observations and squash_actions."
        )
    return snapshot
