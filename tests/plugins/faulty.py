"""Optimizers that misbehave on one rank, in their second iteration."""

import gc
import os
import signal
import time

from mpi4py import MPI

from es.optimizers.canonical import CanonicalESOptimizer
from es.storage.writer import FolderWriter


def finish_writing():
    """Rank 0 writes in the background. On a slow disk it would freeze with no checkpoint yet."""
    for writer in [each for each in gc.get_objects() if type(each) is FolderWriter]:
        writer.flush()


class Faulty(CanonicalESOptimizer):
    def iterate(self):
        figures = yield from super().iterate()
        if self.iteration == 1 and MPI.COMM_WORLD.rank == int(os.environ.get("FAULTY_RANK", -1)):
            match os.environ["FAULT"]:
                case "raise":
                    raise ZeroDivisionError("on purpose")
                case "drift":
                    self.parameters = self.parameters + 1e-6
                case "hang":
                    time.sleep(1000)
                case "freeze":
                    finish_writing()
                    os.kill(os.getpid(), signal.SIGSTOP)
        return figures
