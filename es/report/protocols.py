"""Under which protocol a run was scored, and when two protocols are the same."""

import json
from collections import Counter
from collections.abc import Container, Iterable, Sequence

import pandas as pd

from es.core.errors import UsageError
from es.envs.registry import make_task
from es.envs.shaping import Training
from es.envs.task import STANDARD_STICKINESS
from es.optimizers import follows_gradients
from es.storage.history import History

UNRECORDED = "not recorded"
_NO_CHANGE = Training().model_dump()
_FITNESS_KEYS = ("reward", "step_penalty")  # they change only a fitness, which is no score
_INPUTS = {"screen": "whole screens", "ram": "the console's RAM"}
# A preset is only a name. What an agent sees is its own affair, like its network.
_NO_RULES = {"preset", "observation", "crop", "frame_skip"}


def describe(history: History, sticky: bool) -> tuple[str, str | None]:
    """The protocol in words, and its rules but the frame skip, as a key; None if not recorded.

    `sticky` is for the evaluation with sticky actions.
    """
    if not (history.protocol and history.game):
        return history.monitor_protocol or UNRECORDED, history.monitor_protocol
    task = history.task.with_sticky_actions(STANDARD_STICKINESS) if sticky else history.task
    return task.describe_protocol(), task.protocol.model_dump_json(exclude=_NO_RULES)


def frame_skip(history: History) -> int:
    """0 if it is not recorded."""
    return history.task.frames_per_step if history.protocol and history.game else 0


def frame_skips(histories: Sequence[History]) -> Sequence[int | str]:
    """Each run's frame skip, as a number or as "usual" for its game: whichever unites more runs.

    By default SpaceInvaders has 3 and the others 4, which is one protocol. So is 4 for all.
    """
    numbers = list(map(frame_skip, histories))
    relative = [
        "usual" if skip and skip == make_task(history.task.name).frames_per_step else skip
        for history, skip in zip(histories, numbers, strict=True)
    ]
    return relative if len(set(relative)) < len(set(numbers)) else numbers


def other_input(history: History) -> str:
    """What the agent sees, unless that is the usual frames."""
    observation = history.protocol.observation if history.protocol else "pixels"
    return "" if observation == "pixels" else _INPUTS.get(observation, observation)


def training(history: History, but: Container[str] = ()) -> str:
    """The keys of `training` that change anything, with their values."""
    given = history.config.get("training")
    return ", ".join(
        f"training.{key} {value if isinstance(value, str) else json.dumps(value)}"
        for key, value in sorted(given.items() if isinstance(given, dict) else ())
        if key not in but and value != _NO_CHANGE.get(key)
    )


def episode_changes(history: History) -> str:
    """Words to follow the protocol, if training episodes were not played under it."""
    # A gradient learner plays and logs whole games, even where it learns from single lives.
    unseen = ["end_on_life_loss"] if follows_gradients(history.config.get("optimizer")) else []
    changes = training(history, but=[*_FITNESS_KEYS, *unseen])
    return changes and f", but with {changes}"


def require_one(runs: pd.DataFrame, by: list[str], columns: list[str]) -> None:
    """Refuse groups of runs whose recorded protocols differ. Only a label can make one."""
    counts = runs.dropna(subset=columns).groupby(by)[columns].transform("nunique")
    if len(mixed := counts.index[(counts > 1).any(axis=1)]):
        raise UsageError(
            f"The runs labelled {runs.method[mixed[0]]!r} were scored under different protocols, so"
            " their mean says nothing. Give them different labels."
        )


def summary(runs: pd.DataFrame, column: str) -> str:
    """One description for a method's runs, whose frame skip may depend on the game."""
    known = zip(runs[column], runs.game, runs.frame_skip, strict=True)
    described = sorted(each for each in known if each[0] != UNRECORDED) or [(UNRECORDED, "", 0)]
    counts = Counter(text for text, _, _ in described)
    usual, _, usual_skip = max(described, key=lambda each: (counts[each[0]], each[2] == 4))
    exceptions = {
        f"{text if skip == usual_skip else f'frame skip {skip}'} in {game}"
        for text, game, skip in described
        if text != usual
    }
    return ", but ".join([usual, *sorted(exceptions)])


def footnotes(labels_and_texts: Iterable[tuple[str, str]], topic: str = "Protocol") -> list[str]:
    """A sentence for each text that is not empty. It has its labels, unless all share it."""
    users: dict[str, dict[str, None]] = {}
    for label, text in labels_and_texts:
        users.setdefault(text, {})[label] = None
    return [
        f"{topic}{' of ' + '; '.join(labels) if len(users) > 1 else ''}: {text}."
        for text, labels in users.items()
        if text
    ]
