"""Fovea as a kind of network."""

from collections.abc import Mapping
from typing import Any, ClassVar

from es.core.arrays import Arrays, Vector
from es.core.errors import UsageError
from es.envs.environment import Environment
from es.envs.rollout import Hook
from es.envs.spaces import Space
from es.export.model_files import ENDINGS, graph_model_file
from es.policy.base import Network
from es.policy.fovea.calibration import calibrate
from es.policy.fovea.graph import fovea_graph
from es.policy.fovea.policies import FoveaPolicy, NativeFovea, NumpyFovea
from es.policy.fovea.tables import JOYSTICK, MAX_HEIGHT, WIDTH, Tables, checked_tables
from es.policy.fovea.weights import SHAPES

_POLICY_BYTES = 4_000_000  # mostly the kernel's room for the parts of each row


class FoveaNetwork(Network):
    """Its parameters have one shape in every game. They start at 0, and suit a sigma of 1."""

    names = ("Fovea",)
    takes = "an Atari game's screens (protocol.observation=screen)"
    observation = "screen"
    # That table is ample for so few parameters, and is built in a moment.
    defaults: ClassVar[Mapping[str, Any]] = {"noise_size": 5_000_000}
    has_memory = True
    has_nonlinearity = False
    export_formats = ENDINGS

    @classmethod
    def suits(cls, observations: Space, actions: Space) -> bool:
        height = min(observations.size // (2 * WIDTH), MAX_HEIGHT)
        are_screens = observations == Space(shape=(2, height, WIDTH), dtype="uint8")
        return are_screens and actions == Space(choices=min(actions.size, len(JOYSTICK)))

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {f"linear.{part}": shape for part, shape in SHAPES.items()}

    def policy(self, buffers: Arrays, backend: str) -> FoveaPolicy:
        tables = Tables(**buffers)
        return NativeFovea(tables) if backend == "native" else NumpyFovea(tables)

    def initial_buffers(
        self, environment: Environment, seed: int, probability: float, hook: Hook
    ) -> Arrays:
        return calibrate(environment.survey(seed, hook), hook)._asdict()

    def frames_spent_on(self, buffers: Arrays) -> int:
        return int(buffers["frames"])

    def checked_buffers(self, buffers: Arrays) -> Arrays:
        height = self.observations.size // (2 * WIDTH)
        return checked_tables(buffers, height, self.actions.size)._asdict()

    def choose_backend(self, backend: str | None) -> str:
        if backend == "tensorflow":
            raise UsageError(
                "Fovea does not run on TensorFlow. Choose the back end native or numpy."
            )
        return super().choose_backend(backend)

    def policy_bytes(self, backend: str) -> int:
        return _POLICY_BYTES

    def export(
        self, ending: str, parameters: Vector, buffers: Arrays, metadata: Mapping[str, str]
    ) -> bytes:
        graph = fovea_graph(parameters, Tables(**buffers), self.observations)
        return graph_model_file(ending, graph, metadata)
