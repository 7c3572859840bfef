"""The native console against ale-py."""

import os
import random
import sys
from itertools import islice

import numpy as np
import programs
import pytest
from launching import sample
from pokes import pokes, write_memory
from twins import Twins, play_variously

import es
from es.envs.atari import checked, native
from es.envs.atari.ale import AleEmulator
from es.envs.atari.formulas import byte, points
from es.envs.atari.games import all_games, rom_path
from es.envs.atari.native import NativeEmulator, why_unavailable
from es.envs.atari.protocol import MAX_FRAMES
from es.envs.atari.rules import RULES, Rule
from es.kernel import _native

FRAMES = int(os.environ.get("ES_TEST_FRAMES", 1000))  # for each game
PROGRAMS = FRAMES // 50
TRAINED = ["Qbert", "KungFuMaster", "Seaquest", "Frostbite", "SpaceInvaders", "Asterix"]
# One for each kind of cartridge, of controller and of screen.
KINDS = ["Freeway", "Pong", "AirRaid", "Solaris", "Klax", "Tutankham", "Robotank", "Pitfall2"]
# Frames of no-ops until a clock has run out. Gopher stops its VSYNC, and the other its frames.
SLEEPING = {"Gopher": 70_000, "MontezumaRevenge": 48_000}


def play_with_pokes(twins, game, frames, seen=0):
    """Sets the bytes that the rule watches. Returns how many games ended, and the rewards."""
    rng, endings, rewards = random.Random(0), 0, []
    twins.start()
    for poke in islice(pokes(game, seed=1, strays=False), frames):
        # ale-py's Superchip can be written only through a saved state, which loses details.
        poke = {index: value for index, value in poke.items() if index < 128}
        write_memory(twins.ale, poke)
        twins.ale.setRAM(127, twins.ram()[127])  # puts the byte on its bus that a frame leaves
        for index, value in poke.items():
            twins.native.console.poke(index, value)
        rewards += twins.hold(bytes([rng.choice(twins.actions)]) * rng.randint(1, 3), seen)
        if twins.over:
            endings += 1
            twins.start()
    return endings, rewards


@pytest.mark.parametrize("game", sample(all_games(), "Qbert", *KINDS))
def test_every_game_plays_as_on_ale(game):
    assert why_unavailable(game) is None
    twins = Twins(game)
    assert play_variously(twins, FRAMES) >= 3
    play_with_pokes(twins, game, min(FRAMES // 25, 1000))


def leave_alone(twins, frames):
    twins.start()
    while twins.frames < frames and not twins.over:
        twins.hold(bytes(25), 1)


@pytest.mark.parametrize("game", all_games() if FRAMES >= 100_000 else SLEEPING)
@pytest.mark.exhaustive
def test_a_game_that_is_left_alone_plays_as_on_ale(game):
    twins, frames = Twins(game), MAX_FRAMES if FRAMES >= 100_000 else SLEEPING[game]
    leave_alone(twins, frames)
    assert twins.frames >= SLEEPING.get(game, 1)


@pytest.mark.exhaustive
def test_a_game_wakes_from_a_long_frame_as_on_ale():
    twins = Twins("MontezumaRevenge")
    leave_alone(twins, 41_000)
    asleep = twins.screen()
    for action in twins.actions * 3:
        twins.hold(bytes([action]) * 4, 2)
    assert not np.array_equal(twins.screen(), asleep)


@pytest.mark.parametrize(
    "game", sample(["Asteroids", "Galaxian", "Qbert", "SpaceInvaders"], "Qbert")
)
def test_pokes_reach_wraps_and_endings(game):
    endings, rewards = play_with_pokes(Twins(game), game, 300)
    assert endings and max(map(abs, rewards)) > 5000


@pytest.mark.parametrize("game", sample(["BeamRider", "Krull"], "Krull"))
def test_a_game_that_crashes_freezes_as_on_ale(game, capfd):
    twins = Twins(game)
    play_with_pokes(twins, game, 100, seen=1)
    assert np.array_equal(twins.native.rgb(), twins.rgb())
    assert "Illegal Instruction" in capfd.readouterr().err


def test_a_wrong_rule_is_caught(monkeypatch):
    without_the_wrap = Rule(points(0xE6, 0xE8), byte(0xC9), RULES["SpaceInvaders"].over)
    monkeypatch.setitem(RULES, "SpaceInvaders", without_the_wrap)
    with pytest.raises(AssertionError, match="reward of frame"):
        play_with_pokes(Twins("SpaceInvaders"), "SpaceInvaders", 300)


@pytest.mark.parametrize(
    "game", sample(["Qbert", "JourneyEscape", "VideoChess", "AirRaid"], "Qbert")
)
def test_the_portable_path_plays_as_ale_does(game):
    assert play_variously(Twins(game, "portable"), 900, seed=1) >= 3


@pytest.mark.parametrize("game", TRAINED if FRAMES >= 10_000 else TRAINED[:1])
@pytest.mark.exhaustive
def test_a_trained_agent_plays_as_on_ale(game, tmp_path):
    """Its episodes go further with more training: ES_TEST_FRAMES=100000 gives it 2M frames."""
    config = {
        "game": game,
        "network": "Small",
        "population": 8 if FRAMES < 10_000 else 32,
        "frames": 20 * FRAMES,
        "seed": 1,
        "noise_size": "2M",
        "virtual_batch_probability": 0.1,
        "snapshot_episodes": 0,
        "tensorboard": False,
    }
    agent = es.load(es.train(config, run_dir=tmp_path, progress="none").folder)
    twins = Twins(game)
    while twins.frames < FRAMES:
        env = agent.make_env(sticky_actions=0.25 if twins.frames else 0, emulator="ale")
        env._game.emulator, env._game._on_frame = twins, None
        observation, _ = env.reset(seed=twins.frames)
        while not twins.over and twins.frames < FRAMES:
            observation, *_ = env.step(agent.act(observation))


@pytest.mark.parametrize("kind", [programs.drawing, programs.computing])
@pytest.mark.parametrize("game", sample(KINDS, "Solaris"))
def test_random_programs_run_as_on_ale(game, kind):
    judge, compared = AleEmulator(game), 0
    screens = np.zeros((2, *judge.screen().shape), np.uint8)
    for seed in range(PROGRAMS):
        path = _native.paths()[seed % len(_native.paths())]
        console = programs.start_on_both(judge, game, kind(random.Random(f"{game} {seed}")), path)
        for action in range(6):
            if judge.ale.game_over():  # to the rule, the program looks like a lost game
                break
            judge.ale.act(action)
            console.play(bytes([action]), action % 3, screens)
            assert console.memory()[:128] == judge.ram(), f"RAM of program {seed}"
            if kind is programs.drawing and action:  # whose frames all cover the screen
                assert console.screen() == judge.screen().tobytes(), f"screen of program {seed}"
            compared += 1
    assert compared > PROGRAMS


@pytest.mark.parametrize("path", _native.paths())
def test_a_frame_that_stops_in_mid_line_has_ale_pys_pixels(path):
    game, rng = "Qbert", random.Random(path)
    judge, original = AleEmulator(game), NativeEmulator(game)
    console = programs.start_on_both(judge, game, b"", path)
    screens = np.zeros((2, *judge.screen().shape), np.uint8)
    original.start()
    console.restore(console.save()[: -screens.size] + original.console.save()[-screens.size :])
    for number in range(min(2 * FRAMES, 100_000)):  # ale-py ends the episode at MAX_FRAMES
        for index, value in enumerate(programs.stopping(rng)):
            judge.ale.setRAM(index, value)
            console.poke(index, value)
        judge.ale.act(0)
        console.play(b"\0", number % 2, screens)
        assert not judge.ale.game_over()
        assert console.screen() == judge.screen().tobytes(), f"screen of program {number}"


def test_a_colour_that_was_not_learnt_stops_the_game(monkeypatch):
    monkeypatch.setattr(native, "colour_charts", lambda *_: [])
    for look in (NativeEmulator.see, lambda emulator: emulator.hold(b"\0", 1)):
        emulator = NativeEmulator("Qbert")
        emulator.start()
        with pytest.raises(es.RunError, match="a colour that it has not learnt"):
            look(emulator)


@pytest.mark.parametrize("game", sample(["JourneyEscape", "VideoChess", *KINDS], "Pitfall2"))
def test_a_saved_state_plays_on_as_the_original_did(game):
    rng, emulator, other = random.Random(0), NativeEmulator(game), NativeEmulator(game).console
    console, screens = emulator.console, np.zeros((2, *emulator.screen().shape), np.uint8)
    emulator.start()
    for _ in range(20):
        other.restore(console.save())
        for action in rng.choices(emulator.actions, k=rng.randint(1, 30)):
            console.play(bytes([action]), 1, screens)  # unread, where the other reads them all
            other.play(bytes([action]), 0, screens)
        assert console.save() == other.save()


def test_holds_end_alike_at_game_over_and_at_the_frame_limit(monkeypatch):
    for module in ("ale", "native"):
        monkeypatch.setattr(f"es.envs.atari.{module}.MAX_FRAMES", 601)
    for game, skip in [("Breakout", 1), ("Breakout", 4), ("Breakout", 7), ("AirRaid", 5)]:
        emulators = AleEmulator(game), NativeEmulator(game)
        observations = np.zeros((2, 84, 84, 4), np.uint8)
        traces = [[], []]
        for emulator, observation, trace in zip(emulators, observations, traces, strict=True):
            emulator.start()
            emulator.see()
            for _ in range(700 // skip):
                rewards = emulator.hold(bytes([1]) * skip, 2)
                emulator.push(observation)
                trace.append((rewards, emulator.over, emulator.ended, observation.tobytes()))
        assert traces[0] == traces[1]
        assert (emulator.over, emulator.ended) == (True, game == "Breakout")


def test_bad_arguments_are_refused():
    emulator, judge = NativeEmulator("Qbert"), AleEmulator("Qbert")
    console, rom = emulator.console, rom_path("Qbert").read_bytes()
    state, saved = judge.ale.cloneState().serialize(), console.save()
    for arguments, message in [
        ((rom[:100], state, "paddle"), "no such cartridge"),
        ((rom, state[:-900], "paddle"), "damaged"),
        ((rom, state, "wheel"), "no controller"),
    ]:
        with pytest.raises(ValueError, match=message):
            _native.Console(*arguments, True, "portable")
    for damaged, message in [(saved[1:], "must have"), (b"\xff" * len(saved), "damaged")]:
        with pytest.raises(ValueError, match=message):
            console.restore(damaged)
    assert console.save() == saved
    with pytest.raises(ValueError, match="another height"):
        console.play(b"\0", 0, _native.Frames(250))


def test_another_version_or_rom_is_left_to_ale(monkeypatch, tmp_path):
    (tmp_path / "rom").write_bytes(rom_path("Qbert").read_bytes()[::-1])
    monkeypatch.setattr(native, "rom_path", lambda _: tmp_path / "rom")
    assert "not checked on this ROM" in why_unavailable("Qbert")
    monkeypatch.setattr(sys.modules["ale_py"], "__version__", "0.12.2")
    assert f"pip install ale-py=={checked.ALE_VERSION}" in why_unavailable()
