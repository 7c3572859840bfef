"""One game under the protocol."""

import random
from collections.abc import Callable

from ale_py import Action, ALEInterface, LoggerMode

from es import kernel
from es.arrays import Pixels
from es.atari.frames import NativeFrames, NumpyFrames
from es.atari.games import game_name, rom_path
from es.atari.protocol import MAX_FRAMES, Protocol


def load_emulator(game: str) -> ALEInterface:
    """The settings of <Game>NoFrameskip-v4."""
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setInt("random_seed", 0)
    ale.setFloat("repeat_action_probability", 0.0)
    ale.setInt("max_num_frames_per_episode", MAX_FRAMES)
    ale.loadROM(str(rom_path(game)))
    return ale


class Game:
    """An episode depends on `reset`'s arguments and the actions, never on earlier episodes.

    `on_frame` is called after every emulated frame. Without it, only a hold's last two screens are
    read, and the observation after the end of a game, on which no policy acts, is unspecified.
    """

    def __init__(
        self, name: str, protocol: Protocol, on_frame: Callable[[], None] | None = None
    ) -> None:
        self.name = game_name(name)
        self.protocol = protocol.for_game(self.name)
        self.ale = load_emulator(self.name)
        self.actions = list(self.ale.getMinimalActionSet())
        self.over = True  # the game ended, or reached the frame limit
        self.wrapped = False  # the score counter went round in this episode

        self._loaded_state = self.ale.cloneState(include_rng=True)
        self._frames = (NumpyFrames if kernel.why_missing() else NativeFrames)(self.ale)
        self.observation: Pixels = self._frames.observation  # overwritten by each step
        self._on_frame = on_frame
        skip = protocol.skip(self.name)
        self._frame_is_read = [bool(on_frame) or frame >= skip - 2 for frame in range(skip)]
        self._presses: list[Action] = []  # what starts the game, and each new life
        if Action.FIRE in self.actions:
            self._presses = self.actions[self.actions.index(Action.FIRE) :][:2]

    def reset(self, noops: int, sticky_actions: float = 0.0, seed: int = 0) -> None:
        # Either call alone leaves traces of the last episode in some games.
        self.ale.restoreState(self._loaded_state)
        self.ale.reset_game()
        self.over = self.wrapped = False
        self._lives = self._counter = 0
        # Drawn here, since the emulator's own stream can only be seeded by loading the ROM again.
        self._stickiness, self._chance = sticky_actions, random.Random(seed).random
        self._held = Action.NOOP
        for _ in range(noops):
            self._counter += self.ale.act(Action.NOOP)
            if self._on_frame:
                self._on_frame()
        self._frames.see()
        self._frames.see()
        for press in self._presses:
            self._hold(press)
        self._frames.push()
        self.observation[..., :-1] = self.observation[..., -1:]
        self.over = self.ale.game_over()

    def step(self, action: int) -> int:
        """Take one decision, an index into `actions`, and return its reward."""
        reward = self._hold(self.actions[action])
        if self._presses and (lives := self.ale.lives()) != self._lives:
            self._lives = lives
            for press in self._presses:
                reward += self._hold(press)
                if self.over:
                    break
        self._frames.push()
        return reward

    @property
    def ended(self) -> bool:
        """Whether the game itself is over, rather than cut off."""
        return self.ale.game_over(with_truncation=False)

    def _hold(self, action: Action) -> int:
        ale, total = self.ale, 0
        for is_read in self._frame_is_read:
            if not self._stickiness or self._chance() >= self._stickiness:
                self._held = action
            if reward := ale.act(self._held):
                if is_wrap(self._counter, reward):
                    self.wrapped = True
                else:
                    total += reward
                self._counter += reward
            # Once the game is over act() does nothing, so the other frames need no check.
            if is_read:
                self._frames.see()
                if self._on_frame:
                    self._on_frame()
                if ale.game_over():
                    self.over = True
                    break
        return total


def is_wrap(counter: int, reward: int) -> bool:
    """Whether a reward is a decimal score counter going round, rather than a loss."""
    if reward > -900:
        return False
    if reward <= -90_000:  # no game takes this much away
        return True
    limit: int = 10 ** len(str(counter))
    return counter + reward >= 0 and -reward >= 0.9 * limit
