"""Filling a new run's folder from the run that it continues."""

import os
from pathlib import Path

from es.config import Config
from es.storage import atomic, logs, replay_files
from es.storage.archive import write_json
from es.storage.checkpoints import Checkpoint, write_checkpoint
from es.storage.folder import CONFIG, DIFFERENCE
from es.storage.identity import Identity, write_identity
from es.storage.snapshots import BEST, snapshot_path


def write_fork(
    parent: Path, folder: Path, config: Config, identity: Identity, checkpoint: Checkpoint
) -> None:
    """The parent may be running: what it logged after `checkpoint` goes as a kill's lost work does.

    The identity comes first and the checkpoint last, so an unfinished copy is known as one.
    """
    write_identity(folder, identity)
    write_json(folder / CONFIG, config.stored())
    progress = checkpoint.progress
    iterations = [progress.iteration, *([progress.best.iteration] if progress.best else [])]
    snapshots = [snapshot_path(parent, iteration).name for iteration in iterations]
    for name in (*logs.NAMES, BEST, *snapshots, DIFFERENCE):
        if os.path.exists(parent / name):
            atomic.copy(parent / name, folder / name)
    for name in map(replay_files.name, replay_files.needed(checkpoint.state)):
        (folder / name).parent.mkdir(exist_ok=True)
        atomic.copy(parent / name, folder / name)
    if config.training.shapes_rewards:
        logs.add_fitness_column(folder)
    write_checkpoint(folder, checkpoint)
