"""Ranks, the work queue, launch checks and signals. Nothing else in es imports mpi4py."""
