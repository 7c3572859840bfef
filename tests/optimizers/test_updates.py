"""Each optimizer's update, against a published program or a case worked by hand."""

import json
import math
from pathlib import Path

import cmaes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from es.core.errors import UsageError
from es.core.noise import NoiseTable
from es.optimizers.base import Distribution
from es.optimizers.canonical import CanonicalESOptimizer
from es.optimizers.canonical_mean import CanonicalESMeanOptimizer
from es.optimizers.ga import GAOptimizer
from es.optimizers.mirrored import centred_powers, centred_ranks
from es.optimizers.ncs import NCSOptimizer, bhattacharyya
from es.optimizers.openai import OpenAIOptimizer, has_outlier, is_plateau
from es.optimizers.sep_cma import SepCMAOptimizer

NOISE = NoiseTable.build(100_000)


def floats(*values):
    return np.array(values, np.float32)


def fix_offsets(optimizer, offsets):
    # In a subclass, because an attribute of the instance would count as state.
    kind, offsets = type(optimizer), iter(offsets)
    methods = {"draw_offsets": lambda self, count: [next(offsets) for _ in range(count)]}
    optimizer.__class__ = type(kind.__name__, (kind,), methods)


def script(optimizer, *draws):
    """Make its next draws of noise these: each a list with a vector for each offset drawn."""
    size = optimizer.parameters.size
    optimizer.noise = NoiseTable(np.concatenate([np.ravel(draw) for draw in draws], dtype="f4"))
    fix_offsets(optimizer, range(0, optimizer.noise.values.size, size))
    return optimizer


def play(optimizer, scores):
    """Score a round, and return its candidates as lists."""
    vectors = [optimizer.vector(candidate).tolist() for candidate in optimizer.ask()]
    optimizer.tell(scores)
    return vectors


def parents(optimizer):
    return [parent.tolist() for parent in optimizer.parents]


# Canonical ES


def test_canonical_matches_the_published_program():
    case = json.loads((Path(__file__).parents[1] / "data/canonical_update.json").read_text())
    noise = NoiseTable(floats(*case["noise_table"]))
    es = CanonicalESOptimizer(case["start"], case["population"], case["settings"], noise=noise)
    for expected in case["iterations"]:
        fix_offsets(es, expected["offsets"])
        play(es, expected["rewards"])
        assert_allclose(es.parameters, expected["parameters"], rtol=0, atol=1e-5)
        assert es.sigma == pytest.approx(expected["sigma"], rel=1e-5)
    assert es.iteration == 5


@pytest.mark.parametrize("kind", [CanonicalESOptimizer, SepCMAOptimizer, GAOptimizer])
def test_mu_is_checked_against_the_population(kind):
    with pytest.raises(UsageError, match=r"mu is 50.*only 4.*--population"):
        kind.configure(4, {"mu": 50})
    assert "over half" in kind.warnings(*kind.configure(4, {"mu": 3}))[0]


def test_ties_are_not_won_by_position():
    winners = set()
    for seed in range(20):
        es = CanonicalESOptimizer([0], 3, {"mu": 1, "sigma": 1}, seed=seed, noise=NOISE)
        play(script(es, [1, 2, 3]), [5, 0, 5])
        winners.add(es.parameters.item())
    assert winners == {1, 3}


def test_mean_of_one_episode_is_canonical():
    plain = CanonicalESOptimizer(np.ones(9), 8, noise=NOISE)
    mean = CanonicalESMeanOptimizer(np.ones(9), 8, {"eval_num": 1}, noise=NOISE)
    for scores in np.random.RandomState(0).randint(3, size=(10, 8)):
        assert play(mean, scores) == play(plain, scores)
    assert mean.parameters.tobytes() == plain.parameters.tobytes()
    assert mean.figures == plain.figures


def test_mean_spends_the_jobs_episodes_on_fewer_candidates():
    es = CanonicalESMeanOptimizer([0], 4, {"eval_num": 5}, noise=NOISE)
    assert [candidate.episodes for candidate in es.ask()] == [5] * 4
    assert es.population_for(63, es.settings) == 12


# OpenAI ES
#
# Scores 4, 1, 2, 3 have u = 1/2, -1/2, -1/6, 1/6, so the pairs weigh 1/4 and -1/12. From (1, -2),
# g = (2, 0)/4 - (3, 6)/12 - 0.1 (1, -2) = (0.15, -0.3).

PAIRS = [[2, 0], [3, 6]]


def openai(**settings):
    settings = {"sigma": 0.5, "learning_rate": 0.1, "weight_decay": 0.1, **settings}
    return script(OpenAIOptimizer([1, -2], 4, settings, noise=NOISE), PAIRS, PAIRS)


def test_openai_adam():
    es = openai()
    assert play(es, [4, 1, 2, 3]) == [[2, -2], [0, -2], [2.5, 1], [-0.5, -5]]
    assert_allclose(es.parameters, [1.1, -2.1], rtol=1e-6)  # the first step is rate x sign(g)
    # The pairs now weigh -1/4 and 1/12: g = (-0.25, 0.5) - (0.11, -0.21) = (-0.36, 0.71).
    play(es, [1, 4, 3, 2])
    m = np.array([0.0135 - 0.036, -0.027 + 0.071]) / 0.19
    v = np.array([0.999 * 0.0225 + 0.1296, 0.999 * 0.09 + 0.5041]) / 1.999
    assert_allclose(es.parameters, [1.1, -2.1] + 0.1 * m / np.sqrt(v), rtol=1e-6)


def test_openai_sgd():
    es = openai(update_rule="sgd", momentum=0.75)
    play(es, [4, 1, 2, 3])  # v = g/4 = (0.0375, -0.075)
    assert_allclose(es.parameters, [1.00375, -2.0075], rtol=1e-6)
    play(es, [4, 1, 2, 3])  # g = (0.149625, -0.29925), v = (0.06553125, -0.1310625)
    assert_allclose(es.parameters, [1.010303125, -2.02060625], rtol=1e-6)


def test_openai_ties_share_their_mean_rank():
    assert_allclose(centred_ranks(np.array([7.0, 0, 0, 0])), [1 / 2, -1 / 6, -1 / 6, -1 / 6])
    es = openai(update_rule="sgd", momentum=0, weight_decay=0)
    play(es, [7, 0, 0, 0])  # g = (2, 0)/6
    assert_allclose(es.parameters, [1 + 0.1 / 3, -2], rtol=1e-6)


def test_openai_weighs_powers_of_the_scores():
    es = openai(update_rule="sgd", momentum=0, weight_decay=0, score_power=2)
    # Squared leads 9, 0, 1, 4 have mean 3.5 and deviation 3.5, so the pairs weigh 9 and -3 times
    # 0.3 / (3.5 x 4), and g = (9, -18) x 3/140.
    play(es, [4, 1, 2, 3])
    assert_allclose(es.parameters, [1 + 2.7 / 140, -2 - 5.4 / 140], rtol=1e-6)
    play(es, [-6, -6, -6, -6])
    assert es.figures["update_skipped"] == 1


def test_openai_leaps_to_an_outlier_and_otherwise_steps_as_usual():
    # The other scores have mean 2 and deviation 0.816, so the threshold lies at 4.45.
    usual, es = openai(), openai(leap_threshold=3)
    play(usual, [1, 2, 4.4, 3])
    play(es, [1, 2, 4.4, 3])
    assert_array_equal(es.parameters, usual.parameters)
    assert es.figures == usual.figures | {"leapt": 0}
    candidates = play(es, [1, 2, 3, 4.5])
    assert es.parameters.tolist() == candidates[3]
    assert es.figures["leapt"] == 1
    assert es.figures["step_norm"] == pytest.approx(0.5 * math.hypot(3, 6))
    assert_array_equal(es.velocity, usual.velocity)


def test_openai_shrinks_the_parameters_on_a_plateau_and_then_steps():
    es = openai(plateau_decay=0.25, update_rule="sgd", momentum=0, weight_decay=0)
    play(es, [5, 5, 5, 5])
    assert es.parameters.tolist() == [0.75, -1.5]
    play(es, [7, 0, 7, 0])  # both pairs weigh 1/6, so g = (5/6, 1)
    assert_allclose(es.parameters, [0.5625 + 0.5 / 6, -1.125 + 0.1], rtol=1e-6)


@pytest.mark.parametrize(("population", "ties"), [(2, 2), (4, 2), (16, 5), (18, 5)])
def test_a_plateau_takes_ties_for_the_best_score_in_over_a_quarter(population, ties):
    assert is_plateau(np.arange(population) < ties)
    assert not is_plateau(np.arange(population) < ties - 1)


def test_equal_scores_have_no_outlier_and_a_lone_better_one_is_one():
    for score in np.random.RandomState(0).standard_normal(50):
        assert not has_outlier(np.full(7, score), 1e-9)
        assert has_outlier(np.array([score, score + 1e-9, score, score]), 1e9)


@pytest.mark.parametrize("power", [1, 2, 16])
def test_powers_keep_the_order_and_ignore_the_unit_of_score(power):
    random = np.random.RandomState(power)
    for _ in range(20):
        scores = random.permutation(30)[: random.randint(2, 30)] - 10.0
        u = centred_powers(scores, power)
        plain = (scores - scores.min()) ** power
        assert_allclose(u, 0.3 * (plain - plain.mean()) / plain.std(), atol=1e-12)
        assert (np.diff(u[np.argsort(scores)]) >= 0).all()
        assert_allclose(centred_powers(1e100 * scores + 5e100, power), u, atol=1e-12)


def test_openai_skips_the_update_when_every_pair_ties():
    es = openai()
    play(es, [5, 5, 9, 9])
    assert es.parameters.tolist() == [1, -2]
    assert es.figures["update_skipped"] == 1
    play(es, [4, 1, 2, 3])  # still Adam's first step
    assert_allclose(es.parameters, [1.1, -2.1], rtol=1e-6)
    assert es.figures["update_skipped"] == 0


def test_openai_rounds_an_odd_population_down():
    es = OpenAIOptimizer([0], 63, noise=NOISE)
    assert es.population == len(es.ask()) == 62


# Sep-CMA


@pytest.mark.parametrize("sigma", [0.5, 0.001], ids=["suitable", "so small that p_c stalls"])
def test_sep_cma_follows_the_cmaes_package(sigma):
    n, population = 20, 12
    ours = SepCMAOptimizer(np.ones(n), population, {"sigma": sigma, "mu": 6}, noise=NOISE)
    theirs = cmaes.SepCMA(np.ones(n), sigma, population_size=population)
    curvature = np.logspace(0, 3, n)
    for _ in range(50):
        # The same z, through its own mean and covariance: float32's rounding of x would swamp y.
        z = np.array([NOISE.slice(candidate.offset, n) for candidate in ours.ask()])
        samples = theirs.mean + theirs._sigma * np.sqrt(theirs._C) * z
        costs = (curvature * samples**2).sum(axis=1)
        assert_allclose(play(ours, -costs), samples, atol=1e-5)
        theirs.tell(list(zip(samples, costs, strict=True)))
        assert_allclose(ours.parameters, theirs.mean, atol=1e-5)
        assert_allclose(ours.covariance, theirs._C, rtol=1e-5)
        assert ours.sigma == pytest.approx(theirs._sigma, rel=1e-5)


def test_sep_cma_uses_the_rates_given():
    settings = {"sigma": 1, "mu": 1, "c_1": 0.25, "c_mu": 0.5, "c_c": 0.5, "c_sigma_factor": 0}
    es = script(SepCMAOptimizer([0, 0], 2, settings, noise=NOISE), [[2, 0], [9, 9]])
    play(es, [1, 0])  # p_c^2 = 0.75 (4, 0), so C = 0.25 (1, 1) + 0.25 (3, 0) + 0.5 (4, 0)
    assert_allclose(es.covariance, [3, 0.25], rtol=1e-6)
    assert es.sigma == 1
    assert es.figures["min_deviation"] == pytest.approx(0.5)
    assert es.figures["max_deviation"] == pytest.approx(math.sqrt(3))


def test_sep_cma_refuses_rates_that_forget_everything():
    with pytest.raises(UsageError, match="sum is under 1"):
        SepCMAOptimizer.configure(8, {"c_1": 0.5, "c_mu": 0.5})


def test_sep_cma_keeps_variances_positive_with_many_parents():
    es = SepCMAOptimizer([0, 0], 200, {"mu": 100}, noise=NOISE)  # the usual c_mu is over 1
    for _ in range(5):
        es.tell([-np.abs(es.vector(candidate)).max() for candidate in es.ask()])
        assert (es.covariance > 0).all()


# NCS


def ncs(founders, *draws, **settings):
    """One parameter, and a sigma of 1, so that D(a, b) = (a - b)^2 / 8."""
    es = NCSOptimizer([0], len(founders), {"sigma": 1, **settings}, noise=NOISE)
    return script(es, founders, *draws)


def test_bhattacharyya_distance():
    distance = bhattacharyya(floats(0, 0, 0, 0), 1, floats(3, 4, 0, 0), 2)
    assert distance == pytest.approx(25 / 20 + 2 * math.log(5 / 4))


def test_ncs_iteration():
    es = ncs([0, 4, 10, 20], [-4, 5, 2, 1], [0, 0, 0, 0], epoch=1, r=0.5, eval_num=3)
    assert {candidate.episodes for candidate in es.ask()} == {3}
    assert play(es, [6, 2, 8, 7]) == [[0], [4], [10], [20]]
    assert {candidate.episodes for candidate in es.ask()} == {3}
    assert play(es, [4, 5, 10, 1]) == [[-4], [9], [12], [21]]
    # B = 10.  parent  child  F      8d   8d'  C
    #          0       -4     6/10   16   64   0.80   worse, but far from the others: taken
    #          4       9      5/13   16   1    0.06   better, but beside the old third: refused
    #          10      12     0/2    36   64   0.64   the best so far: taken
    #          20      21     9/12   100  121  0.55   worse: refused
    assert parents(es) == [[-4], [4], [12], [20]]
    assert es.parent_scores.tolist() == [4, 2, 10, 7]
    assert es.figures == {
        "sigma": 1.25,
        "param_norm": 12,
        "replacement_rate": 0.5,
        "luckiest_train_score": 10,
        "sigma_1": 2,
        "sigma_2": 0.5,
        "sigma_3": 2,
        "sigma_4": 0.5,
    }
    assert es.parameters.tolist() == [12]


def test_ncs_replaces_all_parents_together():
    # The second child is far from the first parent (C = 0.55), though near its child (C = 0.2).
    es = ncs([0, 10], [12, 1], [0, 0])
    play(es, [0, 0])
    play(es, [1, 0])
    assert parents(es) == [[12], [11]]


def test_ncs_keeps_the_best_so_far_after_its_parent_is_gone():
    es = ncs([0, 10], [-1, 0], [0, 0])
    play(es, [5, 1])
    play(es, [5, 0])  # F = 0/0 = 1/2, and C = 0.55
    assert parents(es) == [[-1], [10]]
    assert es.parameters.tolist() == [0]


def test_ncs_takes_coinciding_parents_as_neither_near_nor_far():
    es = ncs([0, 0], [0, 0], [1, -1])  # F = C = 0/0, so L decides
    play(es, [0, 0])
    play(es, [0, 0])
    assert es.replacements.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("t", "normal", "taken"),
    [(0, 1.9, False), (0, 2.1, True), (5, 3.9, False), (5, 4.1, True), (30, -99, False)],
)
def test_ncs_trade_off_anneals(t, normal, taken):
    es = ncs([0, 10], [0, 0], [normal, 0], anneal_iterations=10)
    es.iteration = t
    play(es, [8, 10])
    play(es, [7, 0])  # F = 3/5 and C = 1/2, so L must be over 1.2
    assert es.parent_scores[0] == (7 if taken else 8)


def test_ncs_one_fifth_rule():
    es = ncs([0, 10, 20], *[[0, 0, 0]] * 20, r=0.5)  # children in place: C = 1/2
    play(es, [0, 0, 0])
    for scores in ([1, 1, -1], [2, -1, -1], [-1, -1, -1], [-1, -1, -1]):
        play(es, scores)
        assert es.sigmas.tolist() == [1, 1, 1]
    play(es, [-1, -1, -1])
    assert es.sigmas.tolist() == [2, 1, 0.5]  # after two, one and no replacements in five
    assert [candidate.scale for candidate in es.ask()] == [2, 1, 0.5]
    for _ in range(5):
        play(es, [-1, -1, -1])
    assert es.sigmas.tolist() == [1, 0.5, 0.25]


def test_ncs_outlasts_a_stall():
    es = NCSOptimizer([0], 2, {"r": 1e-20, "epoch": 1}, noise=NOISE)
    play(es, [1, 1])
    for _ in range(20):
        play(es, [0, 0])
    assert 0 < es.sigma < 1e-20


def test_ncs_population_does_not_follow_the_job():
    _, settings = NCSOptimizer.configure(None, {})
    assert [NCSOptimizer.population_for(episodes, settings) for episodes in (1, 399)] == [8, 8]
    assert "eval_num" in NCSOptimizer.warnings(64, settings)[0]


# GA


def test_ga_elite_and_parents():
    settings = {"sigma": 0.5, "mu": 3, "finalists": 2, "replay_episodes": 7}
    es = GAOptimizer([0], 4, settings, noise=NOISE)
    script(es, [20, 40, 60, 80], [2, 4, 6, 8], [0.25, 0.5, 0.75, 1])
    assert play(es, [1, 90, 3, 5]) == [[10], [20], [30], [40]]
    assert [candidate.episodes for candidate in es.ask()] == [7, 7]
    assert play(es, [2, 4]) == [[20], [40]]  # the 90 was luck
    assert parents(es) == [[40], [20], [30]]
    assert (es.parameters.tolist(), es.figures["elite_replaced"]) == ([40], 1)

    a, b, c, d = play(es, [7, 6, 9, 8])
    assert {a[0] - 1, b[0] - 2, c[0] - 3, d[0] - 4} <= {40, 20, 30}
    assert [candidate.episodes for candidate in es.ask()] == [7, 7, 7]
    assert play(es, [1, 2, 3]) == [c, d, [40]]  # the elite holds, on a lower mean than before
    assert parents(es) == [[40], c, d]
    assert (es.parameters.tolist(), es.figures["elite_replaced"]) == ([40], 0)

    a, b, c, d = play(es, [4, 3, 2, 1])
    play(es, [0, 2, 1])  # a beaten elite is no parent
    assert parents(es) == [b, a, c]
    assert (es.parameters.tolist(), es.figures["elite_replaced"]) == (b, 1)


def test_ga_draws_parents_uniformly():
    es = GAOptimizer([0], 900, {"mu": 3, "finalists": 1}, noise=NOISE)
    play(es, np.arange(900))
    play(es, [0])
    for parent in es.parents:
        assert 250 < sum(child.base is parent for child in es.ask()) < 350


def test_ga_defaults_reach_the_published_values():
    _, settings = GAOptimizer.configure(1000, {})
    assert (settings.mu, settings.finalists, settings.replay_episodes) == (20, 10, 30)


def test_ga_refuses_more_finalists_than_children():
    with pytest.raises(UsageError, match=r"finalists is 10.*only 4.*--set"):
        GAOptimizer.configure(4, {"finalists": 10})


@pytest.mark.parametrize("kind", [GAOptimizer, NCSOptimizer])
@pytest.mark.parametrize(
    ("initial", "expected"),
    [(None, [[6, 7], [8, 9]]), (Distribution(floats(1, 0), floats(2, 0)), [[5, 0], [13, 0]])],
)
def test_first_parents_come_from_the_initial_distribution(kind, initial, expected):
    es = kind([5, 5], 2, {"sigma": 0.5}, noise=NOISE, initial=initial)
    script(es, [[2, 4], [6, 8]], [[0, 0], [0, 0]])
    assert_array_equal(play(es, [0, 0]), expected)
