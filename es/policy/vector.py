"""The "network" of an objective, whose one action is the parameters themselves."""

from collections.abc import Mapping
from typing import Any

from es.core.arrays import Arrays, Observation, Vector
from es.core.errors import UsageError
from es.envs.spaces import Space
from es.policy.actor_critic import ActorCritic, Critic
from es.policy.base import Network, NetworkKeys, Policy


class VectorPolicy(Policy):
    def load(self, parameters: Vector) -> None:
        self._parameters = parameters.copy()

    def outputs(self, observation: Observation) -> Vector:
        return self._parameters.copy()  # the objective may change it

    def act(self, observation: Observation) -> Vector:
        return self.outputs(observation)


class VectorNetwork(Network):
    names = ("Vector",)
    takes = "no observations, as in an objective"
    has_nonlinearity = False

    @classmethod
    def suits(cls, observations: Space, actions: Space) -> bool:
        return not observations.size

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"vector": self.actions.shape}

    def policy(self, buffers: Arrays, backend: str) -> Policy:
        return VectorPolicy()

    def describe(self) -> dict[str, Any]:
        return {}

    @classmethod
    def from_header(cls, keys: NetworkKeys, header: Mapping[str, Any]) -> Network:
        shapes = (0,), (header["dimension"],)
        return cls(keys, *(Space.parse({"shape": shape, "dtype": "float32"}) for shape in shapes))

    def fits(self, observations: Space, actions: Space) -> bool:
        return self.suits(observations, actions) and actions.size == self.size

    def choose_backend(self, backend: str | None) -> str:
        return "native"  # it does no arithmetic, so it is as exact

    def actor_critic(self, critic: Critic) -> ActorCritic:
        raise UsageError("Gradient methods learn from steps. An objective has none: choose an ES.")
