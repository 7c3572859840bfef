"""The flags that name a saved agent, for every command that opens one."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from es.cluster import launcher
from es.core.units import format_count

if TYPE_CHECKING:
    from es.storage.snapshots import Snapshot


def add_snapshot_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path",
        metavar="PATH",
        help="a run folder or one snapshot, written by es or by the published program; or an"
        " agent that ships with es, such as pretrained:Qbert",
    )
    group = parser.add_argument_group("which agent")
    group.add_argument(
        "--snapshot",
        default="latest",
        metavar="WHICH",
        help="the snapshot of a folder: latest (default), best, an iteration (21), a frame count"
        " (10M, '1B frames') or a training time (30min, '1 hour')",
    )
    group.add_argument(
        "-g", "--game", help="the game, if the run does not record it, or to try another"
    )
    group.add_argument(
        "--nonlinearity",
        metavar="NAME",
        help="for the published program's runs, which do not record it: elu (default), relu,"
        " tanh or sigmoid",
    )
    group.add_argument(
        "--allow-import",
        action="store_true",
        help="import the Python module that a snapshot names, for its Keras network or its task",
    )


def open_from_arguments(arguments: argparse.Namespace) -> tuple[Path, Snapshot]:
    """Open the agent, and say on standard error which it is."""
    from es.storage.snapshot_choice import open_snapshot

    file, snapshot = open_snapshot(
        arguments.path, arguments.snapshot, game=arguments.game, nonlinearity=arguments.nonlinearity
    )
    network = (ready := snapshot.ready(arguments.allow_import)).network
    assumed = " (assumed)" if snapshot.nonlinearity_is_assumed else ""
    nonlinearity = f" with {network.nonlinearity}{assumed}" if network.has_nonlinearity else ""
    facts = [snapshot.task.name, f"{network.name}{nonlinearity}"]
    if snapshot.iteration is not None:
        facts.append(f"iteration {snapshot.iteration}")
    if snapshot.frames is not None:
        facts.append(f"after {format_count(snapshot.frames)} frames")
    message = f"Snapshot {file}: {', '.join(facts)}."
    if assumed:
        message += "\nThe file does not record its nonlinearity. Name another with --nonlinearity."
    if snapshot.trained_on:
        message += f"\nIt was trained on {snapshot.trained_on}, which has as many actions."
    if launcher.is_first_rank():
        print(message, file=sys.stderr)
    return file, ready
