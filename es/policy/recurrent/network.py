"""GRU as a kind of network. It takes its inputs and gives its outputs as an MLP does."""

from collections.abc import Mapping
from typing import Any

from es.core.arrays import Arrays, Vector
from es.core.errors import UsageError
from es.export.model_files import graph_model_file
from es.policy.base import NetworkKeys, Policy
from es.policy.perceptron.network import PerceptronNetwork
from es.policy.recurrent.architecture import Recurrent
from es.policy.recurrent.graph import recurrent_graph
from es.policy.recurrent.policies import NativeRecurrent, NumpyRecurrent


class RecurrentNetwork(PerceptronNetwork):
    names = ("GRU",)
    has_memory = True
    architecture: Recurrent
    architecture_class = Recurrent

    def __init__(self, keys: NetworkKeys, layers: Recurrent) -> None:
        if not layers.hidden:
            raise ValueError("a GRU has a hidden layer")
        super().__init__(keys, layers)
        self.has_nonlinearity = False  # the gates' are fixed

    @classmethod
    def optional_keys(cls, name: str) -> dict[str, Any]:
        return {"hidden": (32,), "normalize_observations": None, "clip_observations": None}

    def policy(self, buffers: Arrays, backend: str) -> Policy:
        if backend == "native":
            return NativeRecurrent(self.architecture, "tanh", buffers)
        return NumpyRecurrent(self.architecture, buffers)

    def choose_backend(self, backend: str | None) -> str:
        if backend == "tensorflow":
            raise UsageError("GRU does not run on TensorFlow. Choose the back end native or numpy.")
        return super().choose_backend(backend)

    def actor_critic(self, critic: Any) -> Any:
        raise UsageError("Gradients cannot train a network with memory. Choose an ES, or an MLP.")

    def export(
        self, ending: str, parameters: Vector, buffers: Arrays, metadata: Mapping[str, str]
    ) -> bytes:
        graph = recurrent_graph(self.architecture, parameters, buffers)
        return graph_model_file(ending, graph, metadata)
