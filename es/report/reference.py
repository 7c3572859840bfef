"""Published scores on 57 Atari games: of random play, a human tester, and four methods.

Their sources are at the head of reference_scores.csv.
"""

import functools
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

import pandas as pd

from es.core.schema import choose
from es.storage.history import History

NORMALIZATION = (
    "Random play is 0 and a human tester 1, both with 30 no-op starts and no sticky actions (Wang"
    " and others, 2016)."
)


class Published(NamedTuple):
    column: str
    label: str
    protocol: str
    is_sticky: bool = False


PUBLISHED = {
    "OpenAI": Published(
        "openai_es_1b",
        "OpenAI ES, published",
        "1B frames, up to 30 no-ops, no sticky actions (Salimans and others, 2017)",
    ),
    "GA": Published(
        "ga_1b",
        "GA, published",
        "1B frames, up to 30 no-ops, no sticky actions (Such and others, 2017)",
    ),
    "PPO": Published(
        "ppo_40m",
        "PPO, published",
        "40M frames, the last training episodes, no sticky actions (Schulman and others, 2017)",
    ),
    "DQN": Published(
        "dqn_200m_noop",
        "DQN, published",
        "200M frames, up to 30 no-ops, no sticky actions (Mnih and others' method)",
    ),
    "DQN-sticky": Published(
        "dqn_200m_sticky",
        "DQN, sticky, published",
        "200M frames, sticky actions 0.25, the mean of five seeds (Dopamine's baselines)",
        is_sticky=True,
    ),
}


@functools.cache
def reference_scores() -> pd.DataFrame:
    """The columns random and human, and each `Published.column`, by game."""
    with (resources.files("es.report") / "reference_scores.csv").open("rb") as file:
        table = pd.read_csv(file, comment="#", index_col="game")
    table.index = table.index.str.title().str.replace("_", "")
    return table


def reference_game(history: History) -> str | None:
    """None for a variation of the game, which they did not play."""
    protocol = history.protocol
    return None if protocol and (protocol.mode is not None or protocol.difficulty) else history.game


def normalized(scores: pd.Series, references: pd.DataFrame) -> pd.Series:
    return (scores - references.random) / (references.human - references.random)


def chosen(names: Sequence[str], are_sticky: bool) -> list[Published]:
    """Without names, all that were measured as the runs' scores were."""
    named = dict.fromkeys(choose(name, list(PUBLISHED), "published method") for name in names)
    alike = [each for each in PUBLISHED.values() if each.is_sticky == are_sticky]
    return [PUBLISHED[name] for name in named] or alike


def published_scores(
    runs: pd.DataFrame, methods: Sequence[Published], is_normalized: bool
) -> dict[Published, pd.Series]:
    """By game, for each method that has one of the runs' games."""
    found = {}
    for method in methods:
        scores = normalized(runs[method.column], runs) if is_normalized else runs[method.column]
        if len(scores := scores.groupby(runs.game).first().dropna()):
            found[method] = scores.rename("value")
    return found
