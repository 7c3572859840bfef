"""What a gradient learner needs of a job, and what it has to say about one."""

import math
from collections.abc import Iterator
from typing import Any

from es.cluster.memory import Need
from es.core.tensorflow import prepare_environment, require_tensorflow
from es.learners.base import Job
from es.optimizers import find_method
from es.policy.actor_critic import Critic

_TENSORFLOW_BYTES = 600_000_000  # the library, and a minibatch's activations
_VECTORS = 14  # the weights and moments in TensorFlow and in two states, the parameters, a sum


def settings_of(job: Job) -> Any:
    return find_method(job.config.optimizer).Settings.parse(job.config.settings)


def check(job: Job, critic: Critic) -> Need:
    prepare_environment(trains=True)
    config, model, settings = job.config, job.network.actor_critic(critic), settings_of(job)
    require_tensorflow()
    own_shards = math.ceil(settings.shards / job.world.size)
    # The rank's own steps, and one shard's twice more while they are put together.
    steps = (own_shards + 2) * config.population // settings.shards * settings.rollout_steps
    kilobytes = steps * (job.network.observations.size * model.input_bytes + 1000) // 1000
    policy = job.network.policy_bytes(config.backend) + _TENSORFLOW_BYTES
    return Need(0, (_VECTORS + own_shards) * model.size, kilobytes, policy)


def warnings(job: Job) -> Iterator[str]:
    ranks, shards = job.world.size, settings_of(job).shards
    if shards % ranks:
        enough = math.ceil(shards / math.ceil(shards / ranks))
        yield (
            f"{job.config.optimizer}'s {shards} shard(s) do not divide evenly among {ranks} ranks,"
            " so some will idle. Use a number of ranks that divides settings.shards"
            + (f"; {enough} would be as fast." if enough < ranks else ".")
        )
