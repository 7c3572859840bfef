"""Checksums of all that decides a run apart from its configuration."""

from collections.abc import Mapping

from es import exact
from es.core.errors import RunError, UsageError
from es.learners.base import Job
from es.policy.base import Policy

_PROBE, _NETWORK = "probe episode", "network arithmetic"
GRADIENT = "arithmetic of TensorFlow"  # for a learner that follows gradients


def take_fingerprint(job: Job, policy: Policy) -> dict[str, int]:
    """`policy` holds fixed parameters. It does not steer the probe, so the parts are told apart."""
    return job.environment.fingerprint() | {
        _PROBE: exact.checksum(*job.probe),
        "network's fixed weights": job.network.fingerprint,
        _NETWORK: exact.checksum(policy.batch_outputs(job.probe)),
    }


def compare_fingerprints(job: Job, own: Mapping[str, int], saved: Mapping[str, int]) -> list[str]:
    """Collective. Refuse ranks that differ from rank 0, or from the install that began the run.

    NumPy's and TensorFlow's arithmetic differs between processors, and so may that of a task,
    so those only cause a warning.
    """
    world, software = job.world, " and ".join(["es", *job.environment.libraries])
    by_rank, warnings = world.allgather(own), []

    def check() -> None:
        for part, checksum in by_rank[0].items():
            error: Exception
            mismatched = [rank for rank, other in enumerate(by_rank) if other[part] != checksum]
            if mismatched:
                cause = f"The {part} of {world.names(mismatched)} differs from that of rank 0."
                error = RunError(f"{cause} Use the same install of {software} on every node.")
            elif saved.get(part, checksum) != checksum:
                cause = f"The {part} differs from the one that this run began with."
                error = UsageError(
                    f"{cause} Install the versions that its log.txt lists, or start a new run from"
                    " its last snapshot with --init-from."
                )
            else:
                continue
            if part in (_PROBE, _NETWORK) and not job.environment.is_portable:
                if not (job.is_vouched_for or mismatched):
                    raise UsageError(
                        f"{cause} If {job.environment.name} has not changed, and only rounds"
                        " otherwise on this machine, add --accept-changes. If it has, start a new"
                        " run with --init-from."
                    )
                warnings.append(
                    f"{cause} {job.environment.name} rounds otherwise on this machine, so the run"
                    " will not repeat bit for bit."
                )
            elif part == GRADIENT:
                name = job.config.optimizer
                warnings.append(f"{cause} {name} is exact only on identical machines and installs.")
            elif part == _NETWORK and job.config.backend != "native":
                warnings.append(f"{cause} Only the native back end is exact on every processor.")
            else:
                raise error

    world.agree(check)
    return warnings
