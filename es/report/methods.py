"""Which runs are one method, and what it is called. Nothing that a run names is imported."""

import contextlib
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from es.config import SEARCH_KEYS
from es.config.migrations import migrated
from es.core.errors import UsageError
from es.optimizers import OPTIMIZERS
from es.report import protocols
from es.report.finding import FoundRun
from es.report.formats import printable
from es.report.reference import PUBLISHED
from es.storage.history import History

# Back ends round differently, which changes a run no more than another seed does.
_TASK_AND_CHANCE = {"game", "env_kwargs", "objective", "dimension", "seed", "backend"}
_SCALING = "scale_actions"
_MAX_LABEL_KEYS = 3


class _Variant(NamedTuple):
    """One of the things that a legend must tell apart."""

    search: dict[str, Any]
    sweep_label: str | None
    run_name: str  # of one of its runs


def method_names(runs: Sequence[FoundRun], is_grouped: bool) -> list[str]:
    """Each run's. A method is the runs that share a label, or differ only by task and chance."""
    keys = []
    firsts: dict[object, tuple[str | None, _Variant]] = {}
    # A task's bounds set this key, so it makes a method only where runs of one task differ in it.
    scalings = {(task_name(run.history), bool(run.history.config.get(_SCALING))) for run in runs}
    is_scaling_varied = len(scalings) > len({task for task, _ in scalings})
    for run, skip in zip(runs, protocols.frame_skips([run.history for run in runs]), strict=True):
        settings = search(run.history) | ({"protocol.frame_skip": skip} if skip else {})
        if not is_scaling_varied:
            settings.pop(_SCALING, None)
        key: object = ("run", run.name)
        if is_grouped and run.label:
            key = ("label", run.label)
        elif is_grouped and run.history.config.get("seed") is not None:
            key = json.dumps(settings, sort_keys=True)
        keys.append(key)
        firsts.setdefault(key, (run.label, _Variant(settings, run.history.sweep_label, run.name)))

    telling_name = _namer([variant for label, variant in firsts.values() if not label])
    published = {each.label for each in PUBLISHED.values()}
    taken = {*published, *(run.label for run in runs if is_grouped)}
    names = {}
    for key, (label, variant) in firsts.items():
        name = label or printable(telling_name(variant) if is_grouped else "")
        name = name or variant.run_name
        if name in published or (name in taken and key != ("label", name)):
            name += f", as {variant.run_name}"
        names[key] = name
        taken.add(name)
    return [names[key] for key in keys]


def configuration(history: History) -> dict[str, Any]:
    """With nested keys as `settings.sigma`. Those that are newer than the run are filled in."""
    if "optimizer" not in history.config or history.seed_is_assumed:  # not a config.json of es
        return _flat(history.config)
    stored = history.config | migrated(history.config)  # in the file's order
    stored["settings"] = _settings(history.config)
    if history.protocol:
        stored["protocol"] = history.protocol.model_dump(mode="json")
    return _flat(stored | _fork(history))


def _fork(history: History) -> dict[str, str]:
    """A run whose settings changed on the way is another method than one that always had them."""
    stages = [
        ", ".join(f"{key.rpartition('.')[2]} {value}" for key, value in fork.earlier.items())
        for fork in (history.identity.forks if history.identity else [])
        if fork.earlier
    ]
    return {"fork": f"of {', then '.join(stages)}"} if stages else {}


def search(history: History) -> dict[str, Any]:
    """What decides a run, apart from its task and chance."""
    keys = {*SEARCH_KEYS, "fork"} - _TASK_AND_CHANCE
    flat = configuration(history).items()
    return {key: value for key, value in flat if key.split(".")[0] in keys and value is not None}


def task_name(history: History) -> str:
    """The game, with the keys that make it another problem. Empty if it is not known."""
    keys = history.config.get("env_kwargs")
    keys = dict(sorted(keys.items())) if isinstance(keys, dict) else {}
    if dimension := history.config.get("dimension"):
        keys["dimension"] = dimension
    details = ", ".join(f"{key}={value!r}" for key, value in keys.items())
    return f"{history.game} ({details})" if details else history.game or ""


def _namer(variants: Sequence[_Variant]) -> Callable[[_Variant], str]:
    """A name is the optimizer, and the keys that differ among the variants which share it."""
    has_files = len({each.sweep_label for each in variants}) > 1

    @functools.cache  # or the time would grow with the square of the methods
    def among(file: str | None, optimizer: str, preset: str) -> tuple[bool, set[str]]:
        """Whether the file has other optimizers, and which keys vary under this one."""
        peers = [each.search for each in variants if not file or each.sweep_label == file]
        rivals = [peer for peer in peers if str(peer.get("optimizer", "")) == optimizer]
        same_preset = [rival for rival in rivals if str(rival.get("protocol.preset")) == preset]
        # The keys that a preset brings go without saying.
        brought = {k for k in _varying(rivals) if k.startswith("protocol.")} - {"protocol.preset"}
        return len(rivals) < len(peers), _varying(rivals) - brought | _varying(same_preset)

    def name(own: _Variant) -> str:
        file, optimizer = own.sweep_label if has_files else None, own.search.get("optimizer", "")
        has_others, keys = among(file, str(optimizer), str(own.search.get("protocol.preset")))
        differences = [
            f"{key.removeprefix('settings.').removeprefix('protocol.')} {value}"
            for key, value in own.search.items()
            if key in keys
        ]
        if len(differences) > _MAX_LABEL_KEYS:
            differences = [f"as {own.run_name}"]
        shown = str(optimizer).removesuffix("Optimizer") if has_others or not file else ""
        return ", ".join(filter(None, [file, shown, *differences]))

    return name


def _varying(searches: Sequence[dict[str, Any]]) -> set[str]:
    first, *others = searches
    return {key for each in others for key in first | each if first.get(key) != each.get(key)}


def _settings(config: Mapping[str, Any]) -> object:
    settings, method = config.get("settings", {}), OPTIMIZERS.get(str(config["optimizer"]))
    if method is None or not isinstance(settings, dict):
        return settings
    defaults = method.Settings()
    if isinstance(population := config.get("population"), int):
        with contextlib.suppress(UsageError):  # some defaults follow from the other settings
            _, defaults = method.configure(population, settings)
    return defaults.model_dump(mode="json") | settings


def _flat(config: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": setting for inner, setting in value.items()}
        else:
            flat[key] = value
    return flat
