"""Play a saved agent and print its scores. It can also write a video, or show a window."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import json
import sys
from collections.abc import Callable, Container, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from es.cluster import launcher
from es.commands.snapshot_flags import add_snapshot_arguments, open_from_arguments
from es.core import units
from es.core.errors import UsageError
from es.storage.outputs import check_output

if TYPE_CHECKING:
    from es.envs.rollout import Outcome, Start
    from es.replay.players import Setup

_PROTOCOL_FLAGS = ("sticky_actions", "noop_max", "max_steps")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_snapshot_arguments(parser)
    add = parser.add_argument_group("episodes (the protocol defaults to the run's)").add_argument
    add("--episodes", type=_count, default=30, metavar="N", help="how many to play (default: 30)")
    add(
        "--sticky",
        dest="sticky_actions",
        type=_probability,
        metavar="P",
        help="the chance that a frame repeats the last action; 0.25 is the standard test of skill",
    )
    add("--noop-max", type=int, metavar="N", help="start with 1 to N no-op frames, in turn")
    add("--max-steps", type=_count, metavar="N", help="cut an episode off after N steps")
    add(
        "--seed",
        type=int,
        default=0,
        help="of the sticky actions, or of a Gymnasium task's starts (default: 0, as in training)",
    )
    add("--jobs", type=_count, metavar="N", help="processes to play in (default: one a core)")
    add("--backend", metavar="NAME", help="native, numpy or tensorflow (default: the fastest)")
    add("--emulator", default="ale", metavar="NAME", help="ale (default), native or auto")
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object instead of text")
    add("--video", type=Path, metavar="FILE", help="write one episode to an .mp4 or .gif file")
    add(
        "--video-episode",
        metavar="WHICH",
        help="the episode to write: median (default), best, worst or a number from 1",
    )
    add("--video-length", type=_duration, metavar="TIME", help="end the video early, as in 20s")
    add("--watch", action="store_true", help="show the episodes in a window")
    add(
        "--view",
        action="store_true",
        help="in the video or the window, also draw what the agent sees, and its action values",
    )
    add(
        "--scale",
        type=int,
        choices=range(1, 9),
        metavar="N",
        help="1 to 8: enlarges the picture. Atari's is 280 N pixels wide (default: 2 in a video, 3"
        " in the window; 1 for other tasks)",
    )
    add("--force", action="store_true", help="replace the video if it exists")


def run(arguments: argparse.Namespace) -> int:
    from es.replay import scores
    from es.replay.episodes import play_all
    from es.storage.snapshots import BEST

    launch = launcher.detect()
    played: Iterable[Outcome]
    if launch and launch.size > 1:
        if not (gathered := _play_on_ranks(arguments)):
            return 0
        file, setup, starts, played = gathered
    else:
        file, setup, starts = _prepare(arguments)
        if arguments.watch:
            from es.replay import window

            print(window.KEYS, file=sys.stderr)
            played = window.watch(setup, starts)
        else:
            played = play_all(setup, starts, arguments.jobs or launcher.usable_cores())

    snapshot = setup.snapshot
    outcomes: list[Outcome] = []
    for index, outcome in enumerate(played):
        outcomes.append(outcome)
        if not arguments.json:
            line = scores.episode_line(index, snapshot.task, outcome)
            print(line if index else f"{scores.heading(snapshot.task)}\n{line}", flush=True)
    if not outcomes:
        print("The window was closed before an episode ended: there is no score.", file=sys.stderr)
        return 0
    if len(outcomes) == len(starts):
        outcomes = [outcomes[index % len(starts)] for index in range(arguments.episodes)]

    result = {
        "game": snapshot.task.name,
        "trained_on": snapshot.trained_on or snapshot.task.name,
        "snapshot": str(file),
        "iteration": snapshot.iteration,
        "frames": snapshot.frames,
        "backend": setup.backend,
        "emulator": setup.emulator,
        "seed": arguments.seed,
        **scores.summarise(snapshot.task, outcomes),
    }
    if not arguments.json:
        print(f"\n{scores.describe(snapshot.task, result)}", flush=True)
        if file.name == BEST:
            print(f"On the run's own starts, which chose {BEST}, this is a selection score.")
    if arguments.video:
        result["video"] = _record(arguments, setup, starts, outcomes)
    if arguments.json:
        print(json.dumps(result, indent=2), flush=True)
    return 0


def _prepare(arguments: argparse.Namespace, writes: bool = True) -> tuple[Path, Setup, list[Start]]:
    """Every check, then the snapshot's file, the agent and the distinct starts."""
    from es.cluster.memory import require_room_for_players
    from es.envs.rollout import traced
    from es.replay.players import Setup, open_task

    if writes:
        _check_outputs(arguments)
    file, snapshot = open_from_arguments(arguments)
    given = {key: value for key in _PROTOCOL_FLAGS if (value := vars(arguments)[key]) is not None}
    task = dataclasses.replace(
        snapshot.task, protocol=snapshot.task.protocol.changed(given)
    ).resolved()
    snapshot, network = dataclasses.replace(snapshot, task=task), snapshot.network
    backend = network.choose_backend(arguments.backend)
    is_drawn = writes and bool(arguments.video or arguments.watch)
    environment = open_task(snapshot, arguments.allow_import, arguments.emulator, is_drawn)
    screen = environment.screen
    # With the view, a window of the usual size would be wider than many displays.
    usual = screen.window_scale if arguments.watch and not arguments.view else screen.video_scale
    drawing = arguments.scale or usual, arguments.view
    setup = Setup(snapshot, backend, arguments.allow_import, environment.emulator, *drawing)
    if writes:
        for warning in _ignored_flags(arguments, setup, given):
            print(f"Warning: {warning}", file=sys.stderr)
    starts = traced(task.evaluation_starts(arguments.episodes, arguments.seed))
    require_room_for_players(min(arguments.jobs or 1, len(starts)), network.policy_bytes(backend))
    return file, setup, starts


def _ignored_flags(
    arguments: argparse.Namespace, setup: Setup, given: Container[str]
) -> Iterator[str]:
    task = setup.snapshot.task
    yield from task.name_warnings(arguments.game or "", given, "--sticky 0.25")
    if arguments.seed and task.has_sticky_actions and task.fixed_starts:
        yield "--seed is ignored without sticky actions. Add --sticky 0.25."
    if arguments.emulator != "ale" and setup.emulator is None:
        yield f"--emulator is ignored, since {task.name} has no choice of one."
    if arguments.scale and not (arguments.video or arguments.watch):
        yield "--scale is ignored without --video or --watch."
    if arguments.watch and (arguments.jobs or 1) > 1:
        yield "--jobs is ignored, since --watch plays in one process."


def _check_outputs(arguments: argparse.Namespace) -> None:
    which = arguments.video_episode
    if arguments.video:
        from es.replay import video

        if arguments.watch:
            raise UsageError("--watch and --video do not go together. Use one at a time.")
        check_output(arguments.video, video.SUFFIXES, arguments.force)
        video.find_ffmpeg()
        if which not in (None, "median", "best", "worst") and not (
            which.isdecimal() and 1 <= int(which) <= arguments.episodes
        ):
            raise UsageError(
                f"--video-episode is {which!r}. Give median, best, worst or a number from 1 to"
                f" {arguments.episodes}."
            )
    elif which or arguments.video_length:
        raise UsageError("--video-episode and --video-length shape a video. Add --video FILE.")
    elif arguments.view and not arguments.watch:
        raise UsageError("--view draws beside the game. Add --video FILE or --watch.")
    if arguments.watch:
        from es.replay import window

        window.open_display()


def _play_on_ranks(
    arguments: argparse.Namespace,
) -> tuple[Path, Setup, list[Start], list[Outcome]] | None:
    """None on every rank but the first."""
    from es.cluster.joining import join
    from es.cluster.queue import WorkQueue
    from es.envs.rollout import Outcome
    from es.replay.players import Replayer

    if arguments.watch or arguments.jobs:
        raise UsageError("--watch and --jobs are for one process. Drop them, or the MPI launcher.")
    with join() as world:
        file, setup, starts = world.agree(lambda: _prepare(arguments, writes=world.rank == 0))
        if len(set(world.allgather(f"{file.name} {setup.snapshot.frames} {setup.backend}"))) > 1:
            raise UsageError(
                "The ranks opened different snapshots, or have different back ends. Name an"
                " iteration with --snapshot, and a --backend."
            )
        play = Replayer(setup).play
        played = WorkQueue(world).run(len(starts), lambda i: play(starts[i], world.poll).to_bytes())
    return None if world.rank else (file, setup, starts, list(map(Outcome.from_bytes, played)))


def _record(
    arguments: argparse.Namespace, setup: Setup, starts: list[Start], outcomes: list[Outcome]
) -> dict[str, Any]:
    from es.replay.scores import shown
    from es.replay.video import record

    which = arguments.video_episode or "median"
    ranked = sorted(range(len(outcomes)), key=lambda index: outcomes[index].score)
    named = {"worst": ranked[0], "median": ranked[(len(ranked) - 1) // 2], "best": ranked[-1]}
    index = named[which] if which in named else int(which) - 1
    reason = f"the {which}, " if which in named and len(outcomes) > 1 else ""
    print(
        f"Writing episode {index + 1} ({reason}score {shown(outcomes[index].score)}) to"
        f" {arguments.video}.",
        file=sys.stderr,
    )
    start = starts[index % len(starts)]
    seconds = record(arguments.video, setup, start, arguments.video_length)
    return {"path": str(arguments.video), "episode": index + 1, "seconds": seconds}


def _number(
    parse: Callable[[str], float], is_valid: Callable[[float], bool], wanted: str
) -> Callable[[str], float]:
    """A flag's type, whose refusal says what is wanted."""

    def convert(text: str) -> float:
        with contextlib.suppress(ValueError):
            if is_valid(value := parse(text)):
                return value
        raise argparse.ArgumentTypeError(f"{text!r} should be {wanted}")

    return convert


_count = _number(units.parse_count, lambda n: 1 <= n <= 1_000_000, "a whole number from 1 to 1M")
_probability = _number(float, lambda p: 0 <= p < 1, "at least 0 and under 1, such as 0.25")
_duration = _number(units.parse_duration, lambda s: s > 0, "a duration, such as 20s or 2min")
