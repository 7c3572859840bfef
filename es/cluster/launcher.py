"""What the environment says about how this process was started. Needs no MPI."""

import os
import sys
import time
from typing import NamedTuple


class Launch(NamedTuple):
    launcher: str
    rank: int
    size: int


# Innermost first: mpirun inside a Slurm job inherits the variables of the step that started it.
_VARIABLES = (
    ("Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MPICH's mpirun", "PMI_RANK", "PMI_SIZE"),
    ("srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)


def detect() -> Launch | None:
    for launcher, *names in _VARIABLES:
        rank, size = (os.environ.get(name, "") for name in names)
        if rank.isdecimal() and size.isdecimal():
            if names[0] == "PMI_RANK" and "MPI_LOCALNRANKS" not in os.environ:
                launcher = "srun --mpi=pmi2" if "SLURM_PROCID" in os.environ else "a PMI launcher"
            return Launch(launcher, int(rank), int(size))
    return None


def mismatch(mpi_size: int, library: str | None) -> str | None:
    """If the launcher started several programs that MPI does not join: the cause and remedy."""
    launch = detect()
    if launch is None or launch.size == 1 or mpi_size > 1:
        return None
    started = f"{launch.launcher} started {launch.size} processes, but"
    if library is None:
        return f"{started} no MPI library can be loaded. {HOW_TO_GET_MPI}"
    if launch.launcher.startswith("srun"):
        option = "pmix" if "Open MPI" in library else "pmi2"
        remedy = f"Use `srun --mpi={option}` (`srun --mpi=list` shows the choices), or mpirun."
    else:
        remedy = (
            "Use the mpirun of that library. To use the cluster's MPI, load its module and run"
            " `pip uninstall mpich`."
        )
    return f"{started} {library} sees each as rank 0 of 1, so each would train alone. {remedy}"


HOW_TO_GET_MPI = "Load your cluster's MPI module, or run `pip install mpich`; then use mpirun."


def say_once(message: str) -> None:
    """Print what every rank has found, from the first alone."""
    launch = detect()
    if launch is None or launch.rank == 0:
        print(message, file=sys.stderr, flush=True)
    elif "mpi4py.MPI" not in sys.modules:
        # A launcher ends the job when one rank fails, perhaps before the first has spoken. With
        # MPI loaded, finalising it holds the ranks together instead.
        time.sleep(2)


def slurm_job_name() -> str | None:
    """A name that a job keeps when it is requeued."""
    if (task := os.environ.get("SLURM_ARRAY_TASK_ID")) and "SLURM_ARRAY_JOB_ID" in os.environ:
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{task}"
    return os.environ.get("SLURM_JOB_ID")
