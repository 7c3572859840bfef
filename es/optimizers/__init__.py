"""Ask/tell optimizers, one file each. They know nothing of MPI or environments."""

import difflib
from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from es.core import plugins
from es.core.errors import UsageError, quoted
from es.optimizers.ars import ARS
from es.optimizers.base import Optimizer
from es.optimizers.canonical import CanonicalESOptimizer
from es.optimizers.canonical_mean import CanonicalESMeanOptimizer
from es.optimizers.ga import GAOptimizer
from es.optimizers.gradient import GradientMethod
from es.optimizers.low_rank import LowRankES
from es.optimizers.method import Method
from es.optimizers.ncs import NCSOptimizer
from es.optimizers.novelty import NoveltyES
from es.optimizers.openai import OpenAIOptimizer
from es.optimizers.pgpe import PGPE
from es.optimizers.ppo import PPO
from es.optimizers.replay import DQN, SAC
from es.optimizers.sep_cma import SepCMAOptimizer
from es.optimizers.snes import SNES

OPTIMIZERS: dict[str, type[Method]] = {
    optimizer.__name__: optimizer
    for optimizer in (
        CanonicalESOptimizer,
        CanonicalESMeanOptimizer,
        OpenAIOptimizer,
        LowRankES,
        NCSOptimizer,
        GAOptimizer,
        SepCMAOptimizer,
        SNES,
        ARS,
        PGPE,
        NoveltyES,
        PPO,
        DQN,
        SAC,
    )
}
ASK_AND_TELL = {name: kind for name, kind in OPTIMIZERS.items() if issubclass(kind, Optimizer)}
# What other programs call them. These are only suggested, for the methods may differ.
_OTHER_NAMES = {
    "cmaes": SepCMAOptimizer.__name__,
    "genetic": GAOptimizer.__name__,
    "eggroll": LowRankES.__name__,
    "clipup": PGPE.__name__,
    **dict.fromkeys(("ns-es", "nsr-es", "nsra-es"), NoveltyES.__name__),
}


def optimizer_name(name: str) -> str:
    """The registry's spelling of a name, which may leave out "Optimizer". Imports no plug-in."""
    if plugins.is_plugin(name):
        return name
    full_names = {_stem(known): known for known in OPTIMIZERS}
    if _stem(name) in full_names:
        return full_names[_stem(name)]
    # Whole names would all be close to one another, by their ending.
    similar = full_names | _OTHER_NAMES
    close = difflib.get_close_matches(_stem(name), similar, n=1)
    hint = f" Did you mean {similar[close[0]]!r}?" if close else ""
    raise UsageError(
        f"Unknown optimizer {quoted(name)}.{hint} The choices are {', '.join(OPTIMIZERS)}."
    )


def follows_gradients(name: object) -> bool:
    """For the `optimizer` of any program's configuration. Imports no plug-in."""
    return name in [
        kind.__name__ for kind in OPTIMIZERS.values() if issubclass(kind, GradientMethod)
    ]


def _stem(name: str) -> str:
    return name.strip().lower().removesuffix("optimizer")


def name_of_optimizer(kind: Any) -> str:
    """What stands for a class in a configuration."""
    return kind.__name__ if kind in OPTIMIZERS.values() else plugins.name_of(kind, "optimizer")


def find_method(name: str) -> type[Method]:
    found = plugins.load(name) if plugins.is_plugin(name) else OPTIMIZERS[optimizer_name(name)]
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise UsageError(f"{name} is not an optimizer. Make it a subclass of es.Optimizer.")
    return found


def find_optimizer(name: str) -> type[Optimizer]:
    if not issubclass(method := find_method(name), Optimizer):
        raise UsageError(f"{name} does not work by ask and tell. Choose another optimizer.")
    return method


def make_optimizer(
    name: str | type[Optimizer],
    parameters: ArrayLike,
    population: int | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    seed: int = 0,
    parameter_shapes: Mapping[str, tuple[int, ...]] | None = None,
) -> Optimizer:
    """An optimizer by its name in a configuration, to maximise any function by ask and tell.

    Args:
        name: Such as "SepCMA", or a plug-in as a class or as "module:Class".
        parameters: The flat vector to start from.
        population: Candidates an iteration. None takes the optimizer's default.
        settings: The optimizer's own, such as {"sigma": 0.5}.
        seed: Decides every random draw.
        parameter_shapes: The names and shapes of the vector's parts, for an optimizer that asks.
    """
    kind = find_optimizer(name if isinstance(name, str) else name_of_optimizer(name))
    return kind(parameters, population, settings, seed=seed, parameter_shapes=parameter_shapes)
