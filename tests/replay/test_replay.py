"""es replay: scores, videos and the window."""

import importlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import time

import imageio_ffmpeg
import numpy as np
import pytest
from launching import MPIRUN
from PIL import Image, ImageSequence
from saved_runs import tiny_snapshot

from es.commands import main
from es.envs.atari.protocol import Protocol
from es.envs.registry import make_task
from es.envs.rollout import Outcome
from es.replay import scores
from es.replay.episodes import Replayer, Setup
from es.storage.snapshots import write_snapshot

SNAPSHOT = tiny_snapshot()
STICKY = ("--sticky", 0.25, "--episodes", 3)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("replay") / "agent.npz"
    write_snapshot(path, SNAPSHOT)
    return path


@pytest.fixture
def replay(file, capfd):
    def call(*flags):
        assert main(["replay", str(file), "--json", "--jobs", "1", *map(str, flags)]) == 0
        output, messages = capfd.readouterr()
        assert all(line.startswith(("Snap", "Writing", "Space")) for line in messages.splitlines())
        return json.loads(output)

    return call


@pytest.fixture(scope="module")
def screens():
    """Every screen of the first episode's first 30 steps."""
    seen = []
    Replayer(Setup(SNAPSHOT, "native", False), is_drawn=True).watch(
        Protocol(max_steps=30).evaluation_start(0), seen.append
    )
    return seen


def test_fixed_starts_repeat_and_claim_no_error(replay, monkeypatch):
    played, play = [], Replayer.play
    monkeypatch.setattr(Replayer, "play", lambda *args: played.append(args[1]) or play(*args))
    result = replay("--episodes", 5, "--noop-max", 2, "--max-steps", 20)
    assert [each["noops"] for each in result["episodes"]] == [1, 2, 1, 2, 1]
    assert [start.noops for start in played] == [1, 2]
    assert result["standard_error"] is None
    assert (result["cut_off"], result["protocol"]["max_steps"]) == (5, 20)


@pytest.mark.parametrize(
    ("actions", "distinct"), [([0, 0, 0, 0, 0, 0], 1), ([0, 1, 1, 0, 0, 1], 2)]
)
def test_episodes_are_distinct_if_their_actions_are(actions, distinct, replay, monkeypatch):
    script = iter(actions)
    policy = type(SNAPSHOT.network.policy(SNAPSHOT.buffers, "native"))
    monkeypatch.setattr(policy, "act", lambda *_: next(script))
    result = replay("--episodes", 4, "--noop-max", 3, "--max-steps", 2)
    assert result["distinct_episodes"] == distinct
    text = scores.describe(make_task("Qbert", Protocol(noop_max=3)), result)
    assert f"Distinct episodes, by the actions played: {distinct} of 4, with 1 score." in text
    assert "Episodes after number 3 repeat" in text


def test_the_best_snapshot_is_marked_as_selected(file, tmp_path, capsys):
    best = shutil.copy(file, tmp_path / "best.npz")
    assert main(["replay", str(best), "--episodes=1", "--jobs=1"]) == 0
    assert "a selection score" in capsys.readouterr().out


def test_sticky_episodes_follow_the_seed_and_not_the_jobs(replay):
    result = replay(*STICKY)
    assert replay(*STICKY, "--jobs", 2) == result
    assert replay(*STICKY, "--seed", 1)["episodes"] != result["episodes"]
    points = [each["score"] for each in result["episodes"]]
    assert result["standard_error"] == pytest.approx(statistics.stdev(points) / 3**0.5)
    assert result["standard_error"] > 0


@pytest.mark.mpi
def test_ranks_give_the_same_episodes(file, replay):
    command = [MPIRUN, "-np", 2, sys.executable, "-m", "es", "replay", file, "--json", *STICKY]
    allow = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    output = subprocess.check_output(list(map(str, command)), env=os.environ | allow, timeout=100)
    assert json.loads(output) == replay(*STICKY)


def test_text_gives_the_figures_the_protocol_and_the_marks():
    protocol = Protocol(frame_skip=4)
    outcomes = [Outcome(100, 10), Outcome(200, 10, cut_off=True), Outcome(1500, 10, wrapped=True)]
    task = make_task("Qbert", protocol)
    text = scores.describe(task, scores.summarise(task, outcomes))
    assert "mean 600.0, median 200.0, standard deviation 781.0, range 100 to 1,500" in text
    assert protocol.describe() in text
    assert "Cut off before the game ended: 1 of 3" in text
    assert "wrapped in 1 of 3" in text
    assert scores.episode_line(1, task, outcomes[1]).endswith("cut off")
    assert scores.episode_line(2, task, outcomes[2]).endswith("wrapped")


def widened(screen):
    return np.array(Image.fromarray(screen).resize((280, 210), Image.Resampling.NEAREST), int)


def test_mp4_has_every_frame_in_colour(replay, screens, tmp_path):
    path = tmp_path / "new folder" / "-a:%d $1.MP4"
    replay("--episodes", 1, "--max-steps", 30, "--scale", 1, "--video", path)
    facts, *frames = imageio_ffmpeg.read_frames(str(path))
    assert (facts["fps"], facts["size"], len(frames)) == (60, (280, 210), len(screens))
    last = np.frombuffer(frames[-1], np.uint8).reshape(210, 280, 3)
    expected = widened(screens[-1])
    assert np.median(abs(last - expected)[expected.any(axis=2)]) < 10
    assert list(path.parent.iterdir()) == [path]


def test_gif_runs_at_true_speed_in_exact_colours(replay, screens, tmp_path):
    path = tmp_path / "play.gif"
    replay("--episodes", 1, "--max-steps", 30, "--scale", 1, "--video", path)
    with Image.open(path) as gif:
        delays = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
        colours = {colour for _, colour in gif.convert("RGB").getcolors()}
    assert min(delays) >= 20
    assert sum(delays) == pytest.approx(len(screens) * 1000 / 60, abs=20)
    assert colours == set(map(tuple, screens[-1].reshape(-1, 3).tolist()))


def test_video_of_a_chosen_episode_and_length(replay, tmp_path):
    path = tmp_path / "play.mp4"
    path.write_text("old")
    flags = ("--video", path, "--force", "--video-episode", "best", "--video-length", "0.5s")
    result = replay(*STICKY, *flags)
    assert result["episodes"][result["video"]["episode"] - 1]["score"] == result["max"]
    assert imageio_ffmpeg.count_frames_and_secs(str(path))[0] == 30


def test_a_failed_encoder_leaves_the_old_video(file, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", shutil.which("false"))
    path = tmp_path / "play.mp4"
    path.write_text("old")
    assert main(["replay", str(file), "--episodes", "1", "--video", str(path), "--force"]) == 1
    assert "ffmpeg could not write" in capsys.readouterr().err
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.fixture
def pygame(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    return importlib.import_module("pygame")


def test_window_shows_every_frame_no_faster_than_life(pygame, replay, screens, monkeypatch):
    shown = []

    def flip():
        shown.append((time.monotonic(), pygame.surfarray.array3d(pygame.display.get_surface())))

    monkeypatch.setattr(pygame.display, "flip", flip)
    replay("--watch", "--episodes", 1, "--max-steps", 30, "--scale", 1)
    assert len(shown) == len(screens)
    assert shown[-1][0] - shown[0][0] >= (len(screens) - 2) / 60
    assert (shown[-1][1].swapaxes(0, 1) == widened(screens[-1])).mean() > 0.95


def test_closing_the_window_scores_only_whole_episodes(pygame, replay, monkeypatch):
    def set_caption(title):
        if "episode 2" in title:
            pygame.event.post(pygame.event.Event(pygame.QUIT))

    monkeypatch.setattr(pygame.display, "set_caption", set_caption)
    assert len(replay("--watch", "--max-steps", 2)["episodes"]) == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--episodes 0", "from 1 to"),
        ("--sticky 25", "such as 0.25"),
        ("--noop-max -1", "noop_max is -1"),
        ("--backend cuda", "Unknown back end"),
        ("--video old.mp4", "--force"),
        ("--video new.avi", ".mp4, .gif"),
        ("--video old.mp4/new.mp4", "not a writable folder"),
        ("--video new.mp4 --video-episode 31", "from 1 to 30"),
        ("--video new.mp4 --watch", "one at a time"),
        ("--video-length 5s", "Add --video"),
    ],
)
def test_mistakes_exit_with_2_before_any_work(file, flags, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.mp4").write_text("old")
    assert main(["replay", str(file), *flags.split()]) == 2
    output, messages = capsys.readouterr()
    assert cause in messages
    assert not output
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
