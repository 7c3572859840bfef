"""A kind of task, a kind of network and a learner that es does not have.

Importing this module registers them.
"""

import itertools

import numpy as np
from gymnasium.spaces import Box

import es
from es import exact
from es.cluster.queue import WorkQueue
from es.envs.environment import Environment
from es.envs.registry import TASKS
from es.envs.rollout import Outcome, Simulation, Start, Timers
from es.envs.task import Task
from es.learners.base import Experience, Learner
from es.learners.fingerprint import take_fingerprint
from es.learners.registry import LEARNERS
from es.learners.results import episode_rows
from es.optimizers.method import Method
from es.policy.base import Network, Policy
from es.policy.registry import NETWORKS


class Point(Simulation):
    """It starts at a random place in the plane, and pays for its distance from the origin."""

    def reset(self, start):
        self.observation, self.over = exact.stream(start.seed).uniform(-1, 1, 2), False

    def step(self, action):
        self.observation = self.observation + action
        return -exact.norm(self.observation)


class Plane(Environment):
    name = "Homing"
    observation_space = action_space = Box(-np.inf, np.inf, (2,))

    def __init__(self):
        self.simulation = Point()

    def play(self, *arguments):
        return super().play(*arguments)._replace(arrays={"end": self.simulation.observation})

    def probe(self):
        return [next(self.random_play(exact.stream("probe")))]

    def random_play(self, random):
        while True:
            self.simulation.reset(Start(random.randint(2**31)))
            yield self.simulation.observation

    def render(self):
        picture = np.zeros((32, 32, 3), np.uint8)
        picture[tuple((16 + 8 * self.simulation.observation).clip(0, 31).astype(int))] = 255
        return picture


class Homing(Task):
    kind = "points"

    @classmethod
    def claims(cls, name, dimension):
        return name == "Homing"

    def open(self, emulator="ale", is_drawn=False):
        return Plane()

    def default_network(self):
        return "Smoother"


class Smoother(Network):
    """A gain for each coordinate of a fading sum of observations. Its buffer is their unit."""

    names = ("Smoother",)
    takes = "as many numbers as it gives"
    has_memory = True
    export_formats = (".onnx",)

    @classmethod
    def suits(cls, observations, actions):
        return observations.shape == actions.shape == (2,)

    def shapes(self):
        return {"output.gains": self.actions.shape}

    def initial_distribution(self):
        return np.zeros(self.size, np.float32), np.full(self.size, 0.01, np.float32)

    def initial_buffers(self, environment, seed, probability, hook):
        seen = itertools.islice(environment.random_play(exact.stream(seed)), 20)
        return {"unit": np.abs(list(seen)).max(axis=0).astype(np.float32) / 2}

    def policy(self, buffers, backend):
        return SmootherPolicy(buffers["unit"])

    def export(self, ending, parameters, buffers, metadata):
        from onnx import numpy_helper, parser

        model = parser.parse_model("""
            <ir_version: 7, opset_import: ["": 13]>
            agent (float[2] observation, float[2] memory)
            => (float[2] action, float[2] remembered) {
                fading = Constant <value_float = 0.25> ()
                faded = Mul(memory, fading)
                remembered = Add(faded, observation)
                action = Mul(remembered, gains)
            }""")
        gains = numpy_helper.from_array(buffers["unit"] * parameters, "gains")
        model.graph.initializer.append(gains)
        return model.SerializeToString()


class SmootherPolicy(Policy):
    def __init__(self, unit):
        self._unit = unit

    def load(self, parameters):
        self._gains = self._unit * parameters

    def reset(self):
        self._memory = 0

    def outputs(self, observation):
        self._memory = 0.25 * self._memory + observation
        return self._gains * self._memory

    act = outputs


class Correcting(Method):
    class Settings(es.Settings):
        rate: float = 0.5


class Corrector(Learner):
    """It reads no scores: it lowers each gain by how far from the origin episodes ended."""

    def __init__(self, job, buffers, state):
        self._job, self.buffers, self._state = job, buffers, state
        self._queue = WorkQueue(job.world)
        self._policy = job.network.policy(buffers, job.config.backend)
        self._policy.load(np.ones_like(self.parameters))
        self.fingerprint = take_fingerprint(job, self._policy)

    @classmethod
    def restore(cls, job, origin, remarks):
        buffers = origin.buffers or job.initial_buffers()
        return cls(job, buffers, origin.state or {"parameters": origin.initial_parameters, "n": 0})

    @property
    def parameters(self):
        return self._state["parameters"]

    def step(self, timers):
        config, n = self._job.config, self._state["n"]
        seeds = [exact.draw(config.seed, n, index) for index in range(config.population)]
        outcomes = self.evaluate([config.protocol.start(seed) for seed in seeds])
        miss = sum(abs(outcome.arrays["end"]) for outcome in outcomes) / len(outcomes)
        parameters = (self.parameters - config.settings["rate"] * miss).astype(np.float32)
        self._state = {"parameters": parameters, "n": n + 1}
        episodes = episode_rows(
            Outcome.columns(o.to_bytes() for o in outcomes), range(len(outcomes))
        )
        return Experience(episodes, sum(e.steps for e in episodes), {"miss": exact.norm(miss)})

    def evaluate(self, starts):
        job = self._job
        self._policy.load(self.parameters)

        def work(index):
            outcome = job.environment.play(
                self._policy, starts[index], job.world.poll_or_stop, Timers()
            )
            return outcome.to_bytes()

        return [Outcome.from_bytes(data) for data in self._queue.run(len(starts), work)]

    def state(self):
        return self._state

    def progress(self):
        return self._queue.started()


TASKS.insert(0, Homing)
NETWORKS.append(Smoother)
LEARNERS[Correcting] = "toys:Corrector"
