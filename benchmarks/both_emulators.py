"""Replays trained agents on ale-py and the native console at once, and compares every frame.

Of each run's last evaluations, with and without sticky actions, it plays the episodes that scored
most, since those reach furthest. It stops at the first difference, or at a score that is not the
recorded one.
"""

import sys
from pathlib import Path

from common import make_parser, print_table, read_evaluations

from es.envs.atari.game import Game
from es.envs.rollout import rollout
from es.storage.snapshot_choice import open_snapshot

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from twins import Twins


def compare(run, count):
    """The game, the frames that were compared, and the highest score among them."""
    snapshot = open_snapshot(run)[1].ready(False)
    task, twins, scores = snapshot.task, Twins(snapshot.task.name), []
    policy = snapshot.network.policy(snapshot.buffers, "native")
    policy.load(snapshot.parameters)
    for line in read_evaluations(run):
        if line["iteration"] != snapshot.iteration:
            continue
        played = task.with_sticky_actions(line["sticky_actions"])
        game = Game(task.name, played.protocol, "ale")
        game.emulator, game.observer = twins, type(game.observer)(twins)
        game.observation = game.observer.observation
        game.on_frame = lambda: None  # so that every screen is read
        episodes = zip(line["scores"], played.evaluation_starts(line["episodes"]), strict=False)
        for recorded, start in sorted(episodes, key=lambda each: -each[0])[:count]:
            scores.append(score := rollout(game, policy, start).score)
            if score != recorded:
                sys.exit(f"{run} scored {score} from {start}, but recorded {recorded}.")
    return task.name, f"{twins.frames:,}", f"{max(scores):,.0f}"


def main():
    parser = make_parser(__doc__)
    parser.add_argument("runs", type=Path, nargs="+", help="finished Atari runs")
    parser.add_argument("--episodes", type=int, default=3, help="of each evaluation")
    arguments = parser.parse_args()
    rows = [compare(run, arguments.episodes) for run in arguments.runs]
    print_table(["game", "equal frames", "highest score"], rows)


if __name__ == "__main__":
    main()
