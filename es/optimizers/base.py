"""The ask/tell skeleton that every optimizer shares. Optimizers maximise."""

import abc
import math
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from es import exact
from es.core.arrays import Scores, Vector
from es.core.errors import UsageError
from es.core.noise import NoiseTable
from es.core.user_code import guarded
from es.core.vectors import combine
from es.optimizers.method import Method


@dataclass(frozen=True, eq=False)
class Candidate:
    """base + scale x noise[offset : offset + n]; without an offset, `base` itself.

    Args:
        base: The vector that is perturbed.
        offset: Where the perturbation starts in the noise table, as from `draw_offsets`.
        scale: One factor for all parameters, or one for each.
        episodes: Its score is the mean over this many.
        max_steps: A cap for each of those, below the protocol's.
        recipe: A function that writes the perturbation into the vector that it is given, in place
            of the table's slice. Only the rank that plays the candidate calls it.
    """

    base: Vector
    offset: int | None = None
    scale: float | Vector = 1.0
    episodes: int = 1
    max_steps: int | None = None
    recipe: Callable[[Vector], object] | None = None


class Distribution(NamedTuple):
    """Independent normals, from which methods with several parents draw the first ones."""

    mean: Vector
    deviation: float | Vector


class EpisodeResult(NamedTuple):
    """What one episode of a candidate came to.

    Args:
        score: The game's own. The scores that `iterate` is sent are what training made of it.
        steps: How many actions were taken.
        descriptor: What the candidate did, as a flat array; None if the run takes no descriptors.
    """

    score: float
    steps: int
    descriptor: NDArray[np.float64] | None = None


# For each candidate of a round, its episodes. A learner builds an item only when it is read.
RoundResults: TypeAlias = Sequence[Sequence[EpisodeResult]]
# Yields each round's candidates, is sent their scores, and returns metrics for the logs.
Rounds: TypeAlias = Generator[list[Candidate], Scores, Mapping[str, float] | None]
StateValue: TypeAlias = bool | int | float | NDArray[Any] | list[NDArray[Any]]
State: TypeAlias = dict[str, StateValue]

_CONSTANT = ("settings", "seed", "noise", "initial", "parameter_shapes")  # a resume makes them anew
_UNSAVED = frozenset({*_CONSTANT, "random", "figures"})


class Optimizer(Method, abc.ABC):
    """Subclasses write `iterate`, and `start` if they keep more state than `parameters`.

    The state is every public attribute that a subclass sets: numbers, arrays and lists of arrays.
    Its arrays are read-only, so an update binds new ones. That lets a checkpoint hold on to the
    last whole iteration without a copy. Attributes that start with "_" are not saved.

    Args:
        parameters: The flat vector to start from.
        population: Candidates an iteration. None takes `default_population`.
        settings: Values for the class's `Settings`.
        seed: Decides every random draw.
        noise: The table that perturbations are slices of. None builds a small one.
        initial: What `draw_initial` draws from. None is N(parameters, sigma^2).
        parameter_shapes: The names and shapes of the vector's parts, in order. None is one part.
    """

    settings: Any  # an instance of the class's Settings
    sigma: float = 0.0
    _vectors_held: ClassVar[int] = 8  # where that depends on neither population nor settings

    def __init__(
        self,
        parameters: ArrayLike,
        population: int | None = None,
        settings: Mapping[str, Any] | None = None,
        *,
        seed: int = 0,
        noise: NoiseTable | None = None,
        initial: Distribution | None = None,
        parameter_shapes: Mapping[str, tuple[int, ...]] | None = None,
    ) -> None:
        self.parameters: Vector = np.array(parameters, np.float32)  # the solution
        size = self.parameters.size
        if self.parameters.ndim != 1 or size == 0 or not np.isfinite(self.parameters).all():
            raise UsageError("The parameters must be a flat, non-empty vector of finite numbers.")
        self.parameter_shapes = dict(parameter_shapes or {"vector": (size,)})
        if (total := sum(map(math.prod, self.parameter_shapes.values()))) != size:
            raise UsageError(f"The shapes hold {total:,} parameters, but the vector has {size:,}.")
        self.population, self.settings = self.configure(population, settings or {})
        self.seed = seed
        self.noise = noise or NoiseTable.build(1_000_000 + 10 * size)
        self.initial = initial
        self.iteration = 0  # how many are complete
        self.figures: dict[str, float] = {}  # what the last iteration reported
        self._rounds: Rounds | None = None
        self._asked: list[Candidate] = []
        self._round_results: RoundResults | None = None  # only while `tell` runs
        self._is_half_updated = False  # stays set if `iterate` raises
        self.start()
        self.state()

    # What subclasses write

    def start(self) -> None:
        """Set up the state."""

    @abc.abstractmethod
    def iterate(self) -> Rounds:
        """One iteration: `scores = yield candidates`, once or more, then update the state."""

    @classmethod
    def vectors_held(cls, population: int, settings: Any) -> int:
        """About how many float32 vectors of the parameters' size exist at the peak of an update."""
        return cls._vectors_held

    @classmethod
    def episodes_held(cls, population: int, settings: Any) -> int:
        """The most episodes that an iteration asks for. Each rank holds a record of each."""
        return population

    @classmethod
    def can_fork(cls, key: str) -> bool:
        forkable = ("settings", "population", "seed", "training", "shared_start")
        return key.partition(".")[0] in forkable

    # What subclasses call

    def draw_offsets(self, count: int) -> list[int]:
        """`count` random places in the noise table."""
        last = self.noise.values.size - self.parameters.size
        return [int(offset) for offset in self.random.randint(last + 1, size=count, dtype=np.int64)]

    def draw_initial(self, count: int, episodes: int = 1) -> list[Candidate]:
        """Draws of the initial distribution; without one, of N(parameters, sigma^2)."""
        mean, deviation = self.initial or Distribution(self.parameters, self.sigma)
        return [Candidate(mean, offset, deviation, episodes) for offset in self.draw_offsets(count)]

    def best_first(self, scores: Scores) -> list[int]:
        """Indices from the best score to the worst, with ties broken by a seeded draw."""
        return [int(i) for i in np.lexsort((self.random.permutation(len(scores)), -scores))]

    def vector(self, candidate: Candidate) -> Vector:
        """The candidate's parameters, as a new array."""
        return materialise(candidate, self.noise, np.empty_like(candidate.base, np.float32))

    def episode_results(self) -> RoundResults:
        """After a yield: for each of its candidates, the results of its episodes."""
        if self._round_results is None:
            raise UsageError(
                f"{type(self).__name__} reads its episodes' results, but has none. They come after"
                " a yield; by ask and tell, pass them as tell(scores, episodes)."
            )
        return self._round_results

    # What a learner calls

    def ask(self) -> list[Candidate]:
        """The candidates to score next. It returns the same ones until `tell` is called."""
        _require_whole(self)
        if self._rounds is None:
            self.random = exact.stream(self.seed, "optimizer", self.iteration)
            self._rounds = _guarded_iteration(self)
            self._is_half_updated = True
            self._asked = _checked(self, next(self._rounds, None))
            self._is_half_updated = False
        return list(self._asked)

    def tell(self, scores: ArrayLike, episodes: RoundResults | None = None) -> bool:
        """Take a score for each candidate asked. True if that completed an iteration.

        Args:
            scores: What to maximise.
            episodes: A list of `EpisodeResult` for each candidate, for optimizers that read them.
        """
        _require_whole(self)
        if self._rounds is None:
            raise UsageError("Call ask() before tell().")
        told = np.array(scores, np.float64)
        if told.shape != (len(self._asked),):
            raise UsageError(f"Expected {len(self._asked)} scores, one for each candidate.")
        if not np.isfinite(told).all():
            raise UsageError("A score is NaN or infinite. Give failures a low, finite score.")
        if episodes is not None and len(episodes) != len(told):
            raise UsageError(f"Expected {len(told)} lists of episodes, one for each candidate.")
        self._round_results = episodes
        self._is_half_updated = True
        try:
            self._asked = _checked(self, self._rounds.send(told))
        except StopIteration as end:
            self._rounds, self._asked = None, []
            self.iteration += 1
            figures = {"sigma": self.sigma, "param_norm": exact.norm(self.parameters)}
            self.figures = {k: float(v) for k, v in {**figures, **(end.value or {})}.items()}
            self.state()
        finally:
            self._round_results = None
        self._is_half_updated = False
        return self._rounds is None

    def state(self) -> State:
        """Everything that changes, as read-only plain data. Take it between iterations."""
        if self.parameters.dtype != np.float32:  # a float64 factor widens it unnoticed
            self.parameters = self.parameters.astype(np.float32)
        state = {
            name: _frozen(getattr(self, name), f"{type(self).__name__}.{name}")
            for name in sorted(self._state_names())
        }
        self._adopt(state)
        return state

    def restore(self, state: State) -> None:
        """Go back, or on, to a state from an optimizer with the same settings."""
        self._rounds, self._asked, self._is_half_updated = None, [], False
        state = {"population": self.population} | state  # older checkpoints lack it
        for name in self._state_names() - state.keys():  # set in an iteration that was abandoned
            delattr(self, name)
        self._adopt(state)
        self.state()

    def _state_names(self) -> set[str]:
        return {name for name in vars(self) if not name.startswith("_")} - _UNSAVED

    def _adopt(self, state: State) -> None:
        for name, value in state.items():
            setattr(self, name, list(value) if isinstance(value, list) else value)


def materialise(candidate: Candidate, noise: NoiseTable, out: Vector) -> Vector:
    if candidate.recipe:
        out.fill(0)  # what it leaves unwritten must not depend on the last candidate
        guarded("A candidate's recipe", candidate.recipe)(out)
        return combine(candidate.scale, out, 1, candidate.base, out)
    if candidate.offset is None:
        out[:] = candidate.base
        return out
    return combine(candidate.scale, noise.slice(candidate.offset, out.size), 1, candidate.base, out)


def forked_state(state: State, old: Optimizer, new: Optimizer) -> State:
    """`state` under other settings: what `start` sets otherwise under them begins again.

    Both optimizers are new, at the state's parameters, and serve for nothing else.
    """
    for optimizer in (old, new):
        optimizer.iteration = int(np.asarray(state["iteration"]))
        optimizer.start()
    before, after = old.state(), new.state()

    def is_same(name: str) -> bool:
        one, other = (v if isinstance(v, list) else [v] for v in (before[name], after[name]))
        return len(one) == len(other) and all(map(np.array_equal, one, other))

    return state | {name: after[name] for name in after if name not in before or not is_same(name)}


def _guarded_iteration(optimizer: Optimizer) -> Rounds:
    """`iterate`, refused if it changes what no checkpoint holds."""
    before = {name: getattr(optimizer, name) for name in _CONSTANT}
    figures = yield from optimizer.iterate()
    for name, value in before.items():
        if getattr(optimizer, name) is not value:
            raise UsageError(
                f"{type(optimizer).__name__}.iterate sets self.{name}, which is not saved, so a"
                " resume would undo that. Keep what changes in an attribute of your own."
            )
    return figures


def _checked(optimizer: Optimizer, asked: Any) -> list[Candidate]:
    """What `iterate` yielded. NumPy would broadcast a base of one number, unnoticed."""
    shape = (parameters := optimizer.parameters).shape

    def is_sound(each: Any) -> bool:
        if not isinstance(each, Candidate):
            return False
        return (each.base is parameters or np.shape(each.base) == shape) and each.episodes > 0

    if not (isinstance(asked, Iterable) and (asked := list(asked)) and all(map(is_sound, asked))):
        raise UsageError(
            f"{type(optimizer).__name__}.iterate must yield a list of es.Candidate, each with a"
            f" base of shape {shape} and one episode or more."
        )
    return list(asked)


def _require_whole(optimizer: Optimizer) -> None:
    if optimizer._is_half_updated:
        raise UsageError(
            f"An iteration of {type(optimizer).__name__} ended in an error, and may have left its"
            " state half updated. Make a new optimizer."
        )


def _frozen(value: Any, name: str) -> StateValue:
    # A NumPy scalar would come back from a checkpoint as a Python one, which rounds differently.
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool | int | float):
        return value
    arrays = value if isinstance(value, list) else [value]
    if not all(isinstance(array, np.ndarray) and array.dtype.kind in "biuf" for array in arrays):
        raise UsageError(
            f"{name} cannot be saved in a checkpoint. Make it a number, a numeric array or a list"
            " of such arrays, or start its name with '_' if it never changes."
        )
    for array in arrays:
        array.flags.writeable = False
    return list(arrays) if isinstance(value, list) else arrays[0]
