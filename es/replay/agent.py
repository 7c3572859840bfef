"""A saved agent, ready to play."""

import dataclasses
import logging
import os
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from es.core.arrays import Observation, Vector
from es.core.errors import UsageError
from es.core.units import format_count
from es.envs.environment import Environment
from es.envs.rollout import Timers
from es.policy.base import require_numbers
from es.replay.exporting import check_model_file, write_model_files
from es.replay.players import open_task
from es.storage.snapshot_choice import open_snapshot
from es.storage.snapshots import Snapshot


class Agent:
    """A snapshot's policy. `load` makes one.

    Attributes:
        game: The name of the game that it plays, or of its objective.
    """

    def __init__(
        self, snapshot: Snapshot, backend: str | None = None, allow_import: bool = False
    ) -> None:
        self.game = snapshot.task.name
        self._snapshot, self._allow_import = snapshot.ready(allow_import), allow_import
        self._network = network = self._snapshot.network
        self._policy = network.policy(snapshot.buffers, network.choose_backend(backend))
        self._environment: Environment | None = None  # opened by the first `play`
        self.parameters = snapshot.parameters

    def __repr__(self) -> str:
        frames = self._snapshot.all_frames
        trained = "" if frames is None else f", from a snapshot of {format_count(frames)} frames"
        network = f"{self._network.name} with {self._network.size:,} parameters"
        return f"<es.Agent for {self.game}: {network}{trained}>"

    @property
    def parameters(self) -> Vector:
        """Its flat float32 vector, read-only. Assign another, and the agent plays that."""
        return self._parameters

    @parameters.setter
    def parameters(self, values: ArrayLike) -> None:
        with np.errstate(over="ignore"):  # refused below
            parameters = np.array(values, np.float32)
        if parameters.shape != ((size := self._network.size),) or not np.isfinite(parameters).all():
            raise UsageError(f"The parameters must be a flat vector of {size:,} finite numbers.")
        parameters.flags.writeable = False  # the policy would not see a change in place
        self._policy.load(parameters)
        self._policy.reset()
        self._parameters = parameters

    def reset(self) -> None:
        """Call this as an episode begins, so that a network with memory forgets the last one."""
        self._policy.reset()

    def act(self, observation: ArrayLike) -> Any:
        """The action for an observation, or an array of actions for a batch of them.

        On Atari an observation is uint8 (84, 84, 4), and an action an index into the game's set.
        """
        array, is_batch = self._checked(observation)
        if not is_batch:
            return self._policy.act(array)
        outputs = require_numbers(self._policy.batch_outputs(array), array)
        return np.array([*map(self._network.chooser(), outputs)])

    def action_values(self, observation: ArrayLike) -> Vector:
        """The network's outputs for an observation, or for a batch of them."""
        array, is_batch = self._checked(observation)
        return self._policy.batch_outputs(array) if is_batch else self._policy.outputs(array)

    def play(self, parameters: ArrayLike | None = None, *, episodes: int = 1) -> list[float]:
        """The scores on the first evaluation starts, as `es replay` gives them.

        Args:
            parameters: A flat vector to play in place of the agent's, which stay as they are.
            episodes: How many to play.
        """
        if not isinstance(episodes, int | np.integer) or episodes < 1:
            raise UsageError(f"episodes is {episodes!r}, but should be a whole number from 1.")
        if self._environment is None:
            self._environment = open_task(self._snapshot, self._allow_import, "auto")
        play, own = self._environment.play, self.parameters
        starts = self._snapshot.task.evaluation_starts(episodes)
        try:
            if parameters is not None:
                self.parameters = parameters
            scores = [play(self._policy, start, lambda: None, Timers()).score for start in starts]
        finally:
            if self.parameters is not own:
                self.parameters = own
        return [scores[index % len(scores)] for index in range(episodes)]

    def export(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the agent, with its present parameters, as `es export` does.

        Args:
            path: A file that ends in .onnx or .keras.
            force: Whether to replace one that exists.
        """
        check_model_file(Path(path), force)
        snapshot = dataclasses.replace(self._snapshot, parameters=self.parameters)
        write_model_files([Path(path)], snapshot)

    def make_env(
        self, *, render_mode: str | None = None, emulator: str = "auto", **protocol: Any
    ) -> gymnasium.Env[Any, Any]:
        """The agent's game, under the protocol it was trained with but for the keys given.

        Args:
            render_mode, emulator, **protocol: As for `es.make_env`.
        """
        task = self._snapshot.trusted_task(self._allow_import)
        changed = dataclasses.replace(task, protocol=task.protocol.changed_for_agent(protocol))
        return changed.resolved().gymnasium_env(render_mode, emulator)

    def _checked(self, given: ArrayLike) -> tuple[Observation, bool]:
        """The observation as an array, and whether it is a batch."""
        space, array = self._network.observations, np.asarray(given, order="C")
        if not space.size:
            raise UsageError(f"This is a vector for {self.game}. Use its parameters, or play().")
        is_batch = array.ndim == len(space.shape) + 1 and len(array) > 0
        if space.choices:
            wanted = f"a whole number from {space.first} to {space.first + space.choices - 1}"
            index = array - space.first if array.dtype.kind in "iu" else np.array(-1)
            suits = bool(((index >= 0) & (index < space.choices)).all())
        else:  # floats where bytes belong are most likely scaled
            wanted = space.describe()
            suits = (
                array.dtype == np.uint8 if space.dtype == "uint8" else array.dtype.kind in "biuf"
            )
        if not suits or array.shape[is_batch:] != space.shape:
            raise UsageError(
                f"An observation must be {wanted}, not {array.dtype} {array.shape}. The environment"
                " of agent.make_env gives those, and a batch has one more axis before theirs."
            )
        if is_batch and self._network.has_memory:
            raise UsageError(
                f"The network {self._network.name} remembers its episode, so it takes one"
                " observation at a time. Load an agent for each environment."
            )
        return array, is_batch


def load(
    path: str | os.PathLike[str],
    *,
    snapshot: str | int = "latest",
    game: str | None = None,
    nonlinearity: str | None = None,
    backend: str | None = None,
    allow_import: bool = False,
) -> Agent:
    """Open a snapshot file, or the one of a run folder that `snapshot` names.

    Args:
        path: A snapshot or a run folder, of es or of the published program; a `Run`; or
            an agent that ships with es, such as "pretrained:Qbert".
        snapshot: "latest", "best", an iteration, a frame count ("10M") or a time ("30min").
        game: Another game with as many actions; or the game of a file that records none.
        nonlinearity: For the published program's files, which do not record it.
        backend: "native", "numpy" or "tensorflow". None takes the fastest.
        allow_import: Whether to import a module that the snapshot names: the plug-in that builds
            a custom Keras model, or that of its environment or objective.
    """
    file, found = open_snapshot(path, str(snapshot), game=game, nonlinearity=nonlinearity)
    if found.nonlinearity_is_assumed:
        logging.getLogger("es").warning(
            f"{file} does not record its nonlinearity, so {found.network.nonlinearity} is assumed."
            " If it had another, pass nonlinearity=."
        )
    return Agent(found, backend, allow_import)
