"""From a learner's work to the records that a run keeps. Both functions are collective."""

import math
from collections.abc import Callable

import numpy as np

from es import exact
from es.cluster.world import World
from es.core.records import Evaluation, Iteration, Progress, mean
from es.envs.rollout import Timers, count_distinct, traced
from es.learners.base import Job, Learner
from es.training.finiteness import Finiteness, diverged


def measure_iteration(
    world: World,
    learner: Learner,
    progress: Progress,
    frame_skip: int,
    clock: Callable[[], float],
    finiteness: Finiteness | None = None,
) -> Iteration:
    """Time the learner's next step, and require that it leaves all ranks equal and finite.

    Only rank 0 gives `finiteness`, since all hold the same state.
    """
    iteration, timers = progress.iteration + 1, Timers()
    began, waited, worked = clock(), world.waited, world.worked_while_waiting
    episodes, steps, metrics, fitness, diagnostics = learner.step(timers)
    updated = clock()
    checksum = exact.checksum(learner.parameters)
    fault = finiteness.fault(episodes) if finiteness else None
    timers.update += clock() - updated
    worked = world.worked_while_waiting - worked
    timers.checking += worked
    timers.waiting += world.waited - waited - worked
    # The checksum and the verdict travel with the timers' bits, so there is one collective.
    seconds = np.array([*vars(timers).values()], float).view(np.int64)
    rows = world.allgather_rows(np.array([checksum, bool(fault), *seconds], np.int64))
    world.require_equal(
        rows[:, 0],
        lambda ranks: (
            f"After iteration {iteration}, the parameters of {ranks} differ from those of rank 0."
            " That iteration was not saved. Check those nodes; an optimizer of your own must draw"
            " from self.random only, and avoid BLAS."
        ),
    )
    if rows[0, 1]:
        world.agreed_error = diverged(iteration, world.on_root(lambda: fault))
        raise world.agreed_error
    mean_timers = rows[:, 2:].view(float).mean(axis=0)
    ended = clock()
    # A rank that began before this one, as when this was slow to record, has timed a longer span.
    if (timed := mean_timers.sum()) > ended - began:
        mean_timers *= (ended - began) / timed

    train_scores = [episode.score for episode in episodes if episode.candidate is not None]
    eval_scores = [episode.score for episode in episodes if episode.candidate is None]
    return Iteration(
        iteration=iteration,
        steps=progress.steps + steps,
        frames=progress.frames + steps * frame_skip,
        seconds=ended,
        eval_mean=mean(eval_scores) if eval_scores else None,
        eval_max=max(eval_scores, default=None),
        train_mean=mean(train_scores) if train_scores else math.nan,
        train_max=max(train_scores, default=math.nan),
        iteration_seconds=ended - began,
        timers=dict(zip(vars(timers), mean_timers.tolist(), strict=True)),
        ranks=world.size,
        figures=metrics,
        episodes=episodes,
        fitness=fitness,
        diagnostics=diagnostics or {},
    )


def evaluate(
    job: Job, learner: Learner, progress: Progress, count: int, sticky_actions: float
) -> Evaluation | None:
    """The solution's scores on the first `count` evaluation starts, which `es replay` uses too."""
    if count == 0:
        return None
    starts = job.task.with_sticky_actions(sticky_actions).evaluation_starts(count)
    played = learner.evaluate(traced(starts))
    outcomes = [played[index % len(played)] for index in range(count)]
    scores = [outcome.score for outcome in outcomes]
    if not np.isfinite(scores).all():
        job.world.agreed_error = diverged(progress.iteration, "a score of its evaluation")
        raise job.world.agreed_error
    return Evaluation(
        iteration=progress.iteration,
        frames=progress.frames,
        seconds=progress.seconds,
        sticky_actions=sticky_actions,
        episodes=count,
        mean=mean(scores),
        scores=scores,
        cut_off=sum(outcome.cut_off for outcome in outcomes),
        wrapped=sum(outcome.wrapped for outcome in outcomes),
        distinct_episodes=count_distinct(played),
    )
