"""Methods side by side, game by game: which scores count, and what the reader must be told."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from es.core.errors import UsageError, abridged
from es.core.text import counted
from es.core.units import format_count
from es.report import aggregates, captions, protocols, reference
from es.report.rows import Rows
from es.report.scores import TOLERANCE, are_unequal

_KINDS = {  # from the most to the least fit to quote
    "snapshot": "",
    "evaluation": "the last iterations' evaluation episodes, under ",
    "training": "the last training episodes, under ",
}
_OVERSHOT = "The iteration that passes a budget is completed; a smaller population ends closer."
_RELIABLE_RUNS = 10  # from which Agarwal and others found the intervals' coverage good
_MOST_FOR_ALL_PAIRS = 10  # methods
_ROUNDING = 1e-9  # of a mean, which must not undo a tie


class Comparison:
    """The runs that can be compared, and statistics of their scores.

    Attributes:
        runs: Those rows, with the score to compare as `value`.
        cells: A row for each game and method, the published scores among them.
        protocols: Each method's, in words and in the methods' order.
        games: Those that every method has. Statistics over different ones could not be compared.
        samples: Each method's scores, as an array for each of those games.
        estimates: A row for each statistic of a method, with its interval from `low` to `high`.
        rivals: The methods against which every other has a probability of improvement.
        published: The labels of the published methods.
        against_published: Over the `games` that a published `rival` has too: in how many each
            method equals or beats it, and if they are normalised, the medians.
    """

    def __init__(
        self,
        rows: Rows,
        normalized: bool,
        published: Sequence[reference.Published],
        all_pairs: bool,
    ) -> None:
        self.at, self.normalized = rows.at, normalized
        self.runs = scores = _comparable(rows, normalized)
        self._methods = dict(list(self.runs.groupby("method")))
        self.protocols = {method: _protocol(runs) for method, runs in self._methods.items()}
        counts = self.runs.groupby("game").method.nunique()
        self.games = list(counts.index[counts == len(self._methods)])
        theirs = reference.published_scores(self.runs, published, normalized)
        self.published = [each.label for each in theirs]
        if theirs:
            self.protocols |= {each.label: each.protocol for each in theirs}
            added = (own.reset_index().assign(method=each.label) for each, own in theirs.items())
            scores = pd.concat([scores, *added])
            scores["method"] = pd.Categorical(scores.method, list(self.protocols))
        elif published:
            rows.notes.append("There is no published score in these games.")
        self.cells = scores.groupby(["game", "method"], as_index=False).agg(
            value=("value", "mean"),
            std=("value", "std"),
            runs=("frames", "count"),
            min_frames=("frames", "min"),
            max_frames=("frames", "max"),
            is_far=("is_far", "any"),
        )
        shared = scores[scores.game.isin(self.games)]
        samples = shared.groupby(["method", "game"]).value.agg(list)
        self.samples = {
            method: list(map(np.array, games))
            for method, games in samples.groupby("method")
            if len(games) == len(self.games)  # the published scores may lack one
        }
        # Equal for methods whose scores can be set against each other.
        self._bases: dict[str, set[object]] = {method: set() for method in self._methods}
        bases = self.runs[["method", "game", "kind", "rules", "frame_skip", "task_variant"]]
        bases = bases.fillna({"rules": ""})
        for basis in bases[bases.game.isin(self.games)].itertuples(index=False):
            self._bases[basis.method].add(basis[1:])
        self.rivals = list(self._methods)
        if self.games and len(self.rivals) > _MOST_FOR_ALL_PAIRS and not all_pairs:
            self.rivals = [self._best()]
        self.estimates = self._estimate()
        self.against_published = self._against_published()
        rows.notes += self._advice()

    def budget(self) -> str:
        frames = self.runs.frames
        extent = " to ".join(dict.fromkeys(map(format_count, (frames.min(), frames.max()))))
        if self.at:
            return f"at a budget of {format_count(self.at)} frames (measured at {extent} frames)"
        return f"after {'unequal budgets of ' if are_unequal(frames) else ''}{extent} frames"

    def footnotes(self) -> list[str]:
        """On each method's protocol, input, training and start, and on games that do not end."""
        conditions = captions.conditions(self._methods.items(), bool(self.published))
        # Outside the Atari suite, lasting to the cap is usual, and often the aim.
        cut_off = self.runs[self.runs.is_cut_off & self.runs.human.notna()]
        stalling = [
            f"{method} may score by stalling in {', '.join(runs.game.unique())}: most of a run's"
            " episodes were cut off before the game ended."
            for method, runs in cut_off.groupby("method")
        ]
        return protocols.footnotes(self.protocols.items()) + conditions + stalling

    def statistics_notes(self) -> list[str]:
        notes = []
        if not self.games:
            return ["No game has scores of every method, so there are no statistics over games."]
        if others := [game for game in self.runs.game.unique() if game not in self.games]:
            notes.append(
                f"Statistics are over the {counted(len(self.games), 'game')} that every method has,"
                f" without {abridged(others)}."
            )
        if len(set(map(frozenset, self._bases.values()))) > 1:
            notes.append(
                "Methods under different protocols, or on a task that changed, get no probability"
                " of improvement."
            )
        if len(self.rivals) < len(self._methods):
            notes.append("Methods are set against the best only. For the rest, add --all-pairs.")
        if self.normalized and len(self.samples) < len(self.protocols):
            notes.append("Published scores that lack a game have only a median, over their own.")
        return notes + (self._interval_notes() if len(self.estimates) else [])

    def _best(self) -> str:
        """By IQM. Raw scores of different games have no mean, so they go by their mean rank."""
        if self.normalized:
            games = {
                method: [runs[None] for runs in self.samples[method]] for method in self.rivals
            }
            return str(
                max(games, key=lambda method: aggregates.interquartile_mean(games[method])[0])
            )
        cells = self.cells[self.cells.game.isin(self.games) & self.cells.method.isin(self.rivals)]
        return str(cells.groupby("game").value.rank().groupby(cells.method).mean().idxmax())

    def _estimate(self) -> pd.DataFrame:
        estimates = {
            (name, method, ""): aggregates.estimate(statistic, games)
            for name, statistic in aggregates.STATISTICS.items()
            for method, games in self.samples.items()
            if self.normalized  # raw scores of different games have no mean
        }
        pairs = (
            (own, rival)
            for own in self._methods
            for rival in (self._methods if own in self.rivals else self.rivals)
            if own != rival
        )
        for own, rival in pairs:
            if reverse := estimates.get(("improvement", rival, own)):
                estimates["improvement", own, rival] = reverse.complement()
            elif self.games and self._bases[own] == self._bases[rival]:
                chance = aggregates.improvement(self.samples[own], self.samples[rival])
                estimates["improvement", own, rival] = chance
        return pd.DataFrame(
            [(*key, value, *(ends or [math.nan] * 2)) for key, (value, ends) in estimates.items()],
            columns=["statistic", "method", "rival", "value", "low", "high"],
        )

    def _against_published(self) -> pd.DataFrame:
        scores = self.cells.pivot(index="game", columns="method", values="value").loc[self.games]
        rows: list[tuple[str, str, str, float, int]] = []
        for rival in self.published:
            if not (count := len(shared := scores[scores[rival].notna()])):
                continue
            for own in self._methods:
                wins = (shared[own] >= shared[rival] - _ROUNDING).sum()
                rows.append(("wins", own, rival, wins, count))
            if self.normalized and rival not in self.samples:
                for each in (*self._methods, rival):
                    rows.append(("shared_median", each, rival, shared[each].median(), count))
        return pd.DataFrame(rows, columns=["statistic", "method", "rival", "value", "games"])

    def _interval_notes(self) -> list[str]:
        fewest = {method: min(map(len, self.samples[method])) for method in self._methods}
        enough = [runs for runs in fewest.values() if runs >= aggregates.MIN_RUNS]
        notes = []
        if enough:
            notes.append("Intervals are 95% stratified bootstrap (Agarwal and others, 2021).")
            if min(enough) < _RELIABLE_RUNS:
                notes.append(f"With only {min(enough)} runs a game, they tend to be too narrow.")
        if lacking := [method for method, runs in fewest.items() if runs < aggregates.MIN_RUNS]:
            notes.append(
                f"Too few seeds for an interval{': ' + '; '.join(lacking) if enough else ''}. One"
                f" needs {aggregates.MIN_RUNS} runs of each game."
            )
        return notes

    def _advice(self) -> list[str]:
        notes = []
        if not self.games:
            notes.append(
                "To make one method of runs with settings for each game, give them a --label."
            )
        if not self.at and are_unequal(self.runs.frames):
            remedy = _OVERSHOT if self._met_one_budget() else "To compare at one budget, add --at."
            notes.append(f"The scores are {self.budget()}. {remedy}")
        far = self.runs.frames[self.runs.is_far]
        for is_beyond, frames in far.groupby(far > (self.at or 0)):
            named = abridged([f"{run} ({format_count(each)})" for run, each in frames.items()])
            remedy = (
                _OVERSHOT if is_beyond else "Snapshots come closer with a lower snapshot_every."
            )
            notes.append(f"Scored over {TOLERANCE:.0%} from the budget: {named}. {remedy}")
        return notes

    def _met_one_budget(self) -> bool:
        """Whether all were trained to the same frames, so that --at with those changes nothing."""
        runs = self.runs
        own = pd.to_numeric(runs.config.map(lambda config: config.get("frames")), errors="coerce")
        budgets = own + runs.inherited_frames.fillna(0)
        return bool(budgets.nunique() == 1 and (runs.frames >= budgets).all())


def _comparable(rows: Rows, normalized: bool) -> pd.DataFrame:
    runs, earlier_notes = rows.runs, len(rows.notes)
    for reason in runs.measured[runs.score.isna()].unique():
        runs = rows.leave_out(runs, runs.measured == reason, f"{reason}, so not in the table")
    remedy = (
        "Drop --human-normalized." if len(runs) else "Check --at and --sticky against the runs."
    )
    rank = runs.kind.map(list(_KINDS).index)
    runs = rows.leave_out(
        runs,
        rank > rank.groupby(runs.method).transform("min"),
        "left out, since the method's other runs have a better kind of score",
    )
    for game in runs.game[runs.human.isna()].unique() if normalized else ():
        has_scores = game in reference.reference_scores().index
        which = f"that variation of {game}" if has_scores else game or "an unknown game"
        is_unknown = runs.human.isna() & (runs.game == game)
        runs = rows.leave_out(runs, is_unknown, f"no human score for {which}, so left out")
    if runs.empty:
        reasons = " ".join(rows.notes[earlier_notes:])
        raise UsageError(f"No run has a score to compare. {reasons} {remedy}")
    protocols.require_one(runs, ["method"], ["curve_rules"])
    return runs.assign(value=runs.human_normalized if normalized else runs.score)


def _protocol(runs: pd.DataFrame) -> str:
    first = runs.iloc[0]
    return ("" if first.is_monitor else _KINDS[first.kind]) + protocols.summary(runs, "protocol")
