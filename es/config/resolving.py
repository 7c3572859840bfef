"""From the layers of a configuration, and the ranks, to a configuration with nothing left open."""

import operator
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from es.config.keys import Config
from es.config.migrations import earlier_defaults
from es.config.reading import merge
from es.config.resuming import forked_values, require_equal, require_same_search
from es.core.errors import Remarks, UsageError
from es.envs.atari.protocol import Protocol
from es.envs.registry import TASKS, task_kind
from es.optimizers import OPTIMIZERS, find_method
from es.optimizers.method import Method
from es.policy.registry import network_kind

_BUDGETS = ("iterations", "frames")
_CHOSEN_IF_NULL = ("seed", "population", "backend", "eval_episodes")


class Layers(NamedTuple):
    """All that a configuration is made from. Each layer wins over those before it."""

    seed: int  # serves if no layer has one
    snapshot: Mapping[str, Any] | None = None  # what a new run inherits from `init_from`
    saved: Mapping[str, Any] | None = None  # the config.json of the run that is resumed
    file: Mapping[str, Any] | None = None
    flags: Mapping[str, Any] = {}


class Resolution(NamedTuple):
    config: Config  # only the back end stays open, for it depends on the install
    # By dotted key, unless it has its default: a field of Layers; or "task", "network" or
    # "optimizer" for what suits those; or "ranks".
    sources: dict[str, str]
    remarks: Remarks


def resolve(layers: Layers, ranks: int | None, is_fork: bool = False) -> Resolution:
    """It reads no file and draws nothing. With `ranks` None, it holds for any number of them.

    A fork may differ from the saved run, where a resume may not.
    """
    remarks, given = Remarks(), merge(layers.file or {}, layers.flags)
    asked = Config.parse(given)
    values = _over_stored(layers, given, asked, is_fork)
    suited = _suited_keys(Config.parse(values))
    config = Config.parse(
        merge({"seed": layers.seed}, *suited.values(), earlier_defaults(given), values)
    )
    _refuse_other_tasks_keys(config)

    method = find_method(config.optimizer)
    settings = _used_settings(method, config.settings, remarks)
    population, follows_ranks = config.population, False
    if population is None and (layers.file is not None or config.ep_per_cpu):
        population, follows_ranks = _population_on(ranks or 1, config, settings)
        if follows_ranks and not (ranks or config.ep_per_cpu):
            raise UsageError(
                "The configuration has no population, so it would follow the number of ranks. A"
                " sweep's runs must not depend on how they are launched: add --population."
            )
    task, evaluations = config.task.resolved(), config.eval_episodes
    config = config.model_copy(
        update={
            **_network_keys(config, remarks),
            **_method_keys(method, population, settings, remarks),
            "protocol": task.protocol,
            "descriptor": config.descriptor
            or (task.default_descriptor() if method.needs_descriptor else None),
            "eval_episodes": (config.ep_per_cpu or 1) if evaluations is None else evaluations,
            "ep_per_cpu": None,
        }
    )
    if config.iterations is None and config.frames is None:
        frames = method.default_frames(method.Settings.parse(config.settings))
        config = config.model_copy(update={"frames": frames})
    if layers.saved is None:
        remarks.warnings += _unused_in_new_run(given, asked, config)
    else:
        check = forked_values if is_fork else require_same_search
        check(Config.parse(layers.saved).search(), config.search())
    if asked.sticky_episodes and config.protocol.sticky_actions:
        remarks.warnings.append(
            "sticky_episodes is ignored, since every evaluation of this run has sticky actions."
        )
    if asked.ep_per_cpu:
        _remark_on_e(asked, config, ranks or 1, layers.saved is None, remarks)

    named = {**suited, **layers._asdict(), "seed": {}}
    sources = {key: name for name, keys in named.items() for key in _dotted(keys or {})}
    if follows_ranks:
        sources["population"] = "ranks"
    return Resolution(config, sources, remarks)


def _over_stored(
    layers: Layers, given: Mapping[str, Any], asked: Config, is_fork: bool
) -> dict[str, Any]:
    """`given`, with what its game's id implies, over the keys of a run or a snapshot."""
    game, changes = given.get("game") or "", dict(given.get("protocol", {}))
    changes |= task_kind(game).implied_protocol(game, changes)  # before it becomes a bare name
    # null asks for a value to be chosen. A saved run has chosen them all, and a new one its seed.
    chosen = ("seed",) if layers.saved is None else _CHOSEN_IF_NULL
    given = {key: value for key, value in given.items() if value is not None or key not in chosen}
    stored = layers.snapshot
    if layers.saved is not None:
        before = Config.parse(layers.saved)
        if "optimizer" in given:  # first, since the saved settings would not suit another
            if is_fork and before.optimizer != asked.optimizer:
                raise UsageError(
                    f"A fork keeps the state of {before.optimizer}, so it cannot take another"
                    " optimizer. To keep only the parameters, use --init-from."
                )
            require_equal({"optimizer": before.optimizer}, {"optimizer": asked.optimizer})
        stored = before.model_dump(mode="json", exclude={"time_limit"})
        if any(key in given for key in _BUDGETS):  # or a spent one would outlive its replacement
            stored |= dict.fromkeys(_BUDGETS)
    if stored:  # a newly named preset brings its rules of play
        protocol = Protocol.parse(stored.get("protocol", {})).changed(changes, "protocol.")
        changes = protocol.model_dump()
    return merge(stored or {}, given, {"protocol": changes})


def _suited_keys(config: Config) -> dict[str, Mapping[str, Any]]:
    """The defaults of `Config` are those for Atari's pixels. These replace them elsewhere."""
    if config.game and config.objective:
        raise UsageError("Both a game and an objective are named. Keep one.")
    if config.objective and not config.dimension:
        raise UsageError("An objective needs the size of its vector. Add --set dimension=N.")
    if config.dimension and not config.objective:
        raise UsageError("dimension belongs to an objective. Remove it, or name one.")
    if not config.task.name:
        raise UsageError("No game is named. Add -g, such as -g Qbert.")
    task = config.task.resolved()
    name = config.network if "network" in config.model_fields_set else task.default_network()
    network, method = network_kind(name), find_method(config.optimizer)
    return {
        "task": task.defaults() | {"network": name},
        "network": merge(network.defaults, task.keys_to_observe(network.observation)),
        "optimizer": method.suggested_keys(task.customary_keys(), network.takes_pixels),
    }


def _refuse_other_tasks_keys(config: Config) -> None:
    task = config.task
    for kind in TASKS:
        for own in kind.own_keys:
            key, _, value = own.partition("=")
            given = operator.attrgetter(key)(config)
            if own not in task.own_keys and (given == value if value else given):
                raise UsageError(f"{own} is for {kind.kind}, and not for {task.name}. Remove it.")


def _network_keys(config: Config, remarks: Remarks) -> dict[str, Any]:
    """Files carry these along when the network is varied, so a needless one is only dropped."""
    own, keys = network_kind(config.network).optional_keys(config.network), {}
    for key in ("hidden", "normalize_observations", "clip_observations", "squash_actions"):
        value = getattr(config, key)
        if value and key not in own:
            remarks.warnings.append(f"{key} is ignored, since the network is {config.network}.")
        keys[key] = value if value is not None and key in own else own.get(key)
    return keys


def _used_settings(
    optimizer: type[Method], settings: Mapping[str, Any], remarks: Remarks
) -> dict[str, Any]:
    """Drop other optimizers' settings, which files often carry along. Unknown ones stay to fail."""
    others = {key for other in OPTIMIZERS.values() for key in other.Settings.model_fields}
    unused = [key for key in settings if key in others - set(optimizer.Settings.model_fields)]
    if unused:
        remarks.warnings.append(f"{optimizer.__name__} does not use {', '.join(unused)}.")
    return {key: value for key, value in settings.items() if key not in unused}


def _population_on(ranks: int, config: Config, settings: Mapping[str, Any]) -> tuple[int, bool]:
    """The population that suits the ranks and -e, and whether more ranks would change it."""
    method, episodes = find_method(config.optimizer), max(ranks - 1, 1) * (config.ep_per_cpu or 1)
    checked = method.Settings.parse(settings, "settings.")
    population = method.population_for(episodes, checked)
    return population, population != method.population_for(1000 * episodes, checked)


def _method_keys(
    method: type[Method], asked: int | None, settings: Mapping[str, Any], remarks: Remarks
) -> dict[str, Any]:
    population, checked = method.configure(asked, settings)
    if asked is not None and population != asked:
        remarks.notes.append(
            f"The population is {population}, not {asked}: {method.__name__} needs "
            + ("an even one." if asked - population == asked % 2 else "that.")
        )
    remarks.warnings += method.warnings(population, checked)
    return {"population": population, "settings": checked.model_dump(mode="json")}


def _unused_in_new_run(given: Mapping[str, Any], asked: Config, config: Config) -> Iterator[str]:
    """A resumed run could not take this advice."""
    chosen, remedy = asked.protocol.model_fields_set, "--set protocol.sticky_actions=0.25"
    yield from config.task.name_warnings(given.get("game") or "", chosen, remedy)
    method = find_method(config.optimizer)
    usual = Config()
    if unused := [key for key in method.unused_keys if getattr(asked, key) != getattr(usual, key)]:
        yield f"{method.__name__} does not use {', '.join(unused)}."


def _remark_on_e(asked: Config, config: Config, ranks: int, is_new: bool, remarks: Remarks) -> None:
    with_e = config.model_copy(update={"ep_per_cpu": (e := asked.ep_per_cpu)})
    derived, follows_ranks = _population_on(ranks, with_e, config.settings)
    # An optimizer may round the population down by one.
    same_population = asked.population or derived - (config.population or 0) in (0, 1)
    same_evaluation = asked.eval_episodes is not None or e == config.eval_episodes
    if not (follows_ranks or asked.population):
        remarks.warnings.append(
            f"-e does not set the population of {config.optimizer}, which is {config.population}."
            " Use --population."
        )
    elif is_new and asked.population:
        effect = (
            "sets only the evaluation episodes" if asked.eval_episodes is None else "is ignored"
        )
        remarks.notes.append(f"The population is given, so -e {effect}.")
    elif not (is_new or (same_population and same_evaluation)):
        remarks.warnings.append(
            f"-e {e} is ignored: a resumed run keeps its population of {config.population} and"
            f" its eval_episodes of {config.eval_episodes}. For a new run, choose another name"
            " with -r or --run-dir."
        )


def _dotted(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        yield from (
            _dotted(value, f"{prefix}{key}.") if isinstance(value, Mapping) else [prefix + key]
        )
