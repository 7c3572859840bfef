"""Watching episodes in a window, at true speed."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence

from es.core.arrays import Pixels
from es.core.errors import UsageError
from es.envs.rollout import Outcome, Start
from es.replay.players import Replayer, Setup

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # it would land in --json's output

import pygame

KEYS = "Space pauses, the right arrow held down fast-forwards, and Esc quits."


class _Closed(Exception):
    pass


def open_display() -> None:
    try:
        pygame.display.init()
        # With no display, SDL falls back on a driver that shows nothing.
        unseen = pygame.display.get_driver() in ("offscreen", "dummy", "evdev")
    except pygame.error:
        unseen = True
    if unseen and not (os.environ.get("SDL_VIDEODRIVER") and pygame.display.get_init()):
        raise UsageError("--watch found no display. Use --video FILE, or log in with `ssh -X`.")


def watch(setup: Setup, starts: Sequence[Start]) -> Iterator[Outcome]:
    """The outcomes of the episodes that end before the window is closed."""
    player = Replayer(setup, is_drawn=True)
    window = _Window(player)
    try:
        with contextlib.suppress(_Closed):
            for number, start in enumerate(starts, 1):
                title = f"{setup.snapshot.task.name}: episode {number} of {len(starts)}"
                pygame.display.set_caption(title)
                yield player.watch(start, window.show)
    finally:
        pygame.display.quit()


class _Window:
    def __init__(self, player: Replayer) -> None:
        self._player = player
        self._paused = False
        self._due = 0.0  # when the next frame should appear

    def show(self, picture: Pixels) -> None:
        self._draw(picture)
        self._take_events()
        while self._paused:
            time.sleep(0.03)
            self._draw(picture)  # the window may be resized or uncovered meanwhile
            self._take_events()
        now = time.monotonic()
        if pygame.key.get_pressed()[pygame.K_RIGHT] or now > self._due + 0.25:
            self._due = now
        # pygame's own clock counts whole milliseconds, and would run 4% fast.
        time.sleep(max(self._due - now, 0))
        self._due += 1 / self._player.environment.screen.frames_per_second

    def _draw(self, picture: Pixels) -> None:
        size = self._player.size(picture)
        surface = pygame.display.get_surface() or pygame.display.set_mode(size, pygame.RESIZABLE)
        area = pygame.Rect((0, 0), size).fit(surface.get_rect())
        image = pygame.image.frombuffer(picture.tobytes(), picture.shape[1::-1], "RGB")
        surface.fill("black")
        surface.blit(pygame.transform.scale(image, area.size), area)
        pygame.display.flip()

    def _take_events(self) -> None:
        for event in pygame.event.get():
            key = event.key if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key in (pygame.K_ESCAPE, pygame.K_q):
                raise _Closed
            if key == pygame.K_SPACE:
                self._paused = not self._paused
