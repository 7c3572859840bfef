"""Rank 0's decision on what to run and where: a new run, or the one that the folder holds."""

import contextlib
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from es.config import Config
from es.config.migrations import migrated
from es.config.reading import merge, read_file
from es.config.resolving import Layers, resolve
from es.core import plugins
from es.core.errors import Remarks, UsageError
from es.core.text import shell_word
from es.storage.checkpoints import has_checkpoint
from es.storage.folder import CONFIG, STATUS, default_folder, require_unused
from es.storage.identity import Identity, read_identity
from es.storage.pretrained import is_pretrained
from es.storage.snapshot_choice import open_snapshot
from es.storage.snapshots import Snapshot


@dataclass(frozen=True)
class Request:
    """What the user asked for. `values` win over the file's."""

    file: Path | None = None
    values: Mapping[str, Any] = field(default_factory=dict)
    run_name: str | None = None
    run_dir: Path | None = None
    accepts_changes: bool = False  # of the user's code, since the run began
    identity: Identity | None = None  # which it must have, as that of a sweep's other seeds
    fork: Path | None = None  # the run that a new one goes on from

    def __post_init__(self) -> None:
        if (name := self.run_name) is None:
            return
        if self.run_dir is not None:
            raise UsageError("Both a run name and a run folder are given. Keep one.")
        if not name.strip() or os.path.isabs(name) or {".", ".."} & set(name.split("/")):
            raise UsageError(
                f"{name!r} cannot be a run's name. Give a plain name, or a path with --run-dir."
            )


class Plan(NamedTuple):
    config: Config
    folder: Path
    is_new: bool  # the folder holds no run


def make_plan(request: Request, ranks: int, remarks: Remarks) -> Plan:
    """Reads files, and writes none."""
    file = read_file(request.file) if request.file else None
    config = Config.parse(merge(file or {}, request.values))
    is_resumed = request.run_dir and has_checkpoint(request.run_dir)  # its parent may be gone
    parent = _parent_config(request.fork) if request.fork and not is_resumed else None
    if parent:
        config = Config.parse(parent)

    folder = request.run_dir
    if folder is None:
        game = config.task.name or (config.init_from and initial_snapshot(config).task.name)
        if not game:
            raise UsageError("No game is named. Add -g, such as -g Qbert.")
        folder = default_folder(game, config.optimizer, request.run_name)
    if (saved := saved_config(folder)) is None:
        require_unused(folder)
        if request.run_name is None and request.run_dir is None and not parent:
            remarks.notes += _note_on_stopped_run(folder.parent)
    elif request.fork:
        _require_fork_of(request.fork, folder)
    is_fork = bool(parent) and not has_checkpoint(folder)  # after that, it resumes
    layers = gather_layers(file, request.values, parent if is_fork else saved, remarks)
    resolution = resolve(layers, ranks, is_fork)
    remarks.add(resolution.remarks)
    return Plan(resolution.config, folder, saved is None)


def gather_layers(
    file: Mapping[str, Any] | None,
    flags: Mapping[str, Any],
    saved: Mapping[str, Any] | None,
    remarks: Remarks,
) -> Layers:
    """With what depends on the moment: a drawn seed, the working folder and a snapshot's keys."""
    config, inherited = Config.parse(merge(file or {}, flags)), None
    if config.init_from:
        if not is_pretrained(config.init_from):  # whose name holds on every machine
            flags = {**flags, "init_from": os.path.abspath(config.init_from)}
        inherited = _inherited(config, remarks) if saved is None else None
    return Layers(secrets.randbits(31), inherited, saved, file, flags)


def saved_config(folder: Path) -> dict[str, Any] | None:
    if not os.path.exists(folder / CONFIG):
        return None
    saved = read_file(folder / CONFIG)
    if any(saved.get(key) is None for key in ("version", "seed", "backend", "population")):
        raise UsageError(
            f"{folder / CONFIG} was not written by es, and a run there would overwrite it. Rename"
            " it, or choose another folder."
        )
    return migrated(saved)


def initial_snapshot(config: Config) -> Snapshot:
    """The snapshot that `init_from` names."""
    nonlinearity = config.nonlin_name if "nonlin_name" in config.model_fields_set else None
    return open_snapshot(str(config.init_from), game=config.game, nonlinearity=nonlinearity)[1]


def _parent_config(folder: Path) -> dict[str, Any]:
    if not (has_checkpoint(folder) and (config := saved_config(folder))):
        raise UsageError(
            f"{folder} is not the folder of a run with a checkpoint, so it cannot be forked. Name"
            " one, or start from a snapshot with --init-from. To resume a fork, give its --run-dir."
        )
    return config


def _require_fork_of(parent: Path, folder: Path) -> None:
    forks = (read_identity(folder) or Identity()).forks
    if not forks or forks[-1].parent != os.path.realpath(parent):
        raise UsageError(
            f"{folder} holds a run that is not a fork of {parent}. Give the fork a new name with -r"
            " or --run-dir; to resume the run there, leave out --fork."
        )


def _note_on_stopped_run(parent: Path) -> list[str]:
    """For a user who repeats a command that names no run, and expects it to resume."""
    with contextlib.suppress(OSError, ValueError):  # no runs, or a status that cannot be read
        latest = max(parent.glob(f"*/{STATUS}"), key=os.path.getmtime)
        if read_file(latest).get("state") == "stopped":
            return [
                "This is a new run, since none is named. To resume the one that was stopped:"
                f" --run-dir {shell_word(latest.parent)}"
            ]
    return []


def _inherited(config: Config, remarks: Remarks) -> dict[str, Any]:
    snapshot = initial_snapshot(config)
    task, network = snapshot.task, snapshot.network
    if snapshot.nonlinearity_is_assumed:
        remarks.warnings.append(
            f"{config.init_from} does not record its nonlinearity, so {network.nonlinearity} is"
            " assumed. If it had another, add --set nonlin_name=NAME."
        )
    if plugins.is_plugin(network.name) and "network" not in config.model_fields_set:
        raise UsageError(
            f"The network of {config.init_from} is built by the Python code {network.name!r}."
            " If you trust that module, name it yourself: --set network=MODULE:FUNCTION."
        )
    if task.names_a_module and not config.task.name:
        flag = "--set objective=" if task.dimension else "-g "
        raise UsageError(
            f"The task of {config.init_from} is the Python code {task.name!r}. If you trust"
            f" that module, name it yourself: {flag}MODULE:NAME."
        )
    keys = network.keys._asdict()
    if task.dimension:
        return keys | {"dimension": task.dimension}
    protocol = task.protocol.model_dump(
        include={"observation", "full_action_space", "crop"} if snapshot.trained_on else None
    )
    return keys | {"game": task.name, "env_kwargs": task.env_kwargs, "protocol": protocol}
