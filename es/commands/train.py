"""Train an agent. With -r or --run-dir, the same command again resumes its run, on any number of
ranks. With neither, each command or Slurm job starts a new run."""

import argparse
import signal
from pathlib import Path
from typing import TYPE_CHECKING

from es.cluster import launcher
from es.cluster.signals import StopSignals
from es.core.errors import UsageError

if TYPE_CHECKING:
    from es.training.plan import Request

# For --help, which must not wait for the registries' imports.
OPTIMIZERS = (
    *("CanonicalES", "CanonicalESMean", "OpenAI", "LowRankES", "NCS", "GA", "SepCMA", "SNES"),
    *("ARS", "PGPE", "NoveltyES", "PPO", "DQN", "SAC"),
)
NETWORKS = ("Nature", "Small", "Tiny", "Fovea", "MLP", "Linear", "GRU")
_FINALISE_SECONDS = 120
# Flags that stand for the configuration key of the same name.
_KEYS = (
    *("game", "objective", "dimension"),
    *("ep_per_cpu", "population", "seed", "optimizer", "init_from"),
    *("iterations", "frames", "time_limit"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_training_flags(
        parser,
        seed="default: drawn, and recorded in config.json",
        run_name="the run goes to logs/GAME/OPTIMIZER/NAME (default: the Slurm job, else the time)",
        run_dir="the run goes exactly there",
        stopping="when to stop (default: when interrupted)",
    )
    parser.add_argument(
        "--fork",
        type=Path,
        metavar="RUN",
        help="start a new run from that one's whole state, with the settings that you change",
    )


def add_training_flags(
    parser: argparse.ArgumentParser, *, seed: str, run_name: str, run_dir: str, stopping: str
) -> None:
    """With the help for those that differ between a run and a sweep."""
    parser.epilog = (
        f"The optimizers are {', '.join(OPTIMIZERS)}; docs/optimizers.md has their settings. The"
        f" networks are {', '.join(NETWORKS)}; choose one with --set network=NAME."
        " docs/configuration.md lists every key, and a run's config.json has all its values."
    )
    add = parser.add_argument_group("what to train").add_argument
    add(
        "-g",
        "--game",
        help="an Atari game, such as Qbert, space_invaders or ALE/Qbert-v5; or a Gymnasium id, such"
        " as CartPole-v1 or my_module:Maze-v0",
    )
    add("--objective", metavar="MODULE:FUNCTION", help="in place of a game: a function to maximise")
    add("--dimension", metavar="N", help="the size of the objective's vector")
    add(
        "-c",
        "--configuration_file",
        type=Path,
        metavar="FILE",
        help="a JSON configuration; flags win over it",
    )
    add(
        "-e",
        "--episodes_per_cpu",
        dest="ep_per_cpu",
        metavar="N",
        help="unless it is given, the population is (ranks - 1) x N; N evaluation episodes too",
    )
    add("--population", metavar="N", help="candidates an iteration, whatever the number of ranks")
    add("--seed", metavar="N", help=seed)
    add("--optimizer", metavar="NAME", help="such as OpenAIOptimizer, or my_module:MyOptimizer")
    add("--init-from", metavar="SNAPSHOT", help="start a new run from saved parameters")
    add(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="set any configuration key, such as settings.sigma=0.02; may be repeated",
    )
    add = parser.add_argument_group("where to").add_argument
    add("-r", "--run_name", metavar="NAME", help=run_name)
    add("--run-dir", metavar="DIR", help=run_dir)
    add(
        "--accept-changes",
        action="store_true",
        help="resume although your plug-ins' code was edited, since that changes no result",
    )
    add(
        "--progress",
        choices=("auto", "live", "plain", "none"),
        default="auto",
        help="default: a live line in a terminal, and plain lines elsewhere",
    )
    add = parser.add_argument_group(stopping).add_argument
    add("--iterations", metavar="N", help="in total, over all launches")
    add("--frames", metavar="N", help="training frames in total, such as 10M")
    add("--time-limit", metavar="TIME", help="for this launch, such as 90s, 30m or 2h")


def run(arguments: argparse.Namespace) -> int:
    signals = StopSignals()
    with signals.caught():  # the imports take a moment, in which a signal would be fatal
        from es.cluster.joining import join
        from es.training.display import Display
        from es.training.run import HostedRun

        with HostedRun(request(arguments), join(), Display(arguments.progress), signals) as hosted:
            hosted.train()
    prepare_to_exit()
    return 0


def request(arguments: argparse.Namespace) -> "Request":
    from es.config.reading import merge, read_assignment
    from es.training.plan import Request

    if arguments.run_dir == "":  # as from an unset shell variable; it would mean this folder
        raise UsageError("--run-dir is empty. Name a folder.")
    folder = None if arguments.run_dir is None else Path(arguments.run_dir)
    given = {key: value for key in _KEYS if (value := getattr(arguments, key)) is not None}
    values = merge(*map(read_assignment, arguments.set), given)
    file, name = arguments.configuration_file, arguments.run_name
    fork = getattr(arguments, "fork", None)  # a sweep has none
    return Request(file, values, name, folder, arguments.accept_changes, fork=fork)


def prepare_to_exit() -> None:
    """All is saved. A late signal must not turn that into a failure, nor may MPI hang now."""
    if (launch := launcher.detect()) and launch.size > 1:
        for number in (signal.SIGUSR1, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        signal.alarm(_FINALISE_SECONDS)
