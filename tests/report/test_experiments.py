"""Runs of different experiments are never pooled, and a report says what each one had."""

import csv
import json

import pytest
from saved_runs import logged_run

import es
from es.commands import main
from es.report import plots, reference
from es.report.rows import load
from es.storage.identity import Identity, write_identity

CHANGES = {
    "the code of toy:f": lambda value: {"code": {"toy:f": str(value)}},
    "what Qbert answers": lambda value: {"answers": {"what Qbert answers": (value, 1.0)}},
    "the snapshot of init_from": lambda value: {"start": str(value)},
}


def identified(folder, identity, **keys):
    write_identity(logged_run(folder, **keys), Identity(**identity))
    return folder


def cells(rows):
    return [(r["method"], r["value"], r["runs"]) for r in rows if r["statistic"] == "score"]


def draw(*paths, at=None, **options):
    return plots.CurveFigure(load(paths, at), plots.Options(**options)).draw()


def caption(figure):
    return " ".join(figure.texts[0].get_text().split())


@pytest.fixture
def printed(capsys):
    def call(*words, status=0):
        assert main(["report", *map(str, words)]) == status
        return capsys.readouterr()[status > 0]

    return call


@pytest.mark.parametrize("change", CHANGES)
def test_runs_whose_identities_differ_are_never_pooled(change, tmp_path, report, printed):
    for seed, value in {1: 1.0, 2: 1.0, 3: 100.0}.items():
        identified(tmp_path / f"s{seed}", CHANGES[change](value), seed=seed, gain=value)
    first, second = "CanonicalES, variant 1", "CanonicalES, variant 2"
    assert cells(report(tmp_path, "--grid")) == [(first, "30", "2"), (second, "3000", "1")]
    assert f"s3 differs from s1 in {change}" in report.notes
    assert [row["score"] for row in report(tmp_path)] == ["30", "30", "30", "3000"]
    with pytest.warns(UserWarning, match=change):
        assert [row["method"] for row in es.read_results(tmp_path)] == [first, first, second]
    assert f"s3 differs from s1 in {change}" in printed(tmp_path, "--label=x", status=2)


def test_a_figure_has_a_line_for_each_variant(tmp_path):
    for seed in (1, 2):
        identified(tmp_path / f"s{seed}", {"code": {"toy:f": str(seed)}}, seed=seed, gain=seed)
    [axes] = draw(tmp_path, is_grid=True).axes
    assert [line.get_ydata()[-1] for line in axes.lines] == [29, 58]


def test_a_run_without_an_identity_is_pooled_unless_its_peers_disagree(tmp_path, report):
    logged_run(tmp_path / "a", seed=1)
    identified(tmp_path / "b", {"code": {"toy:f": "1"}}, seed=2, gain=20)
    assert cells(report(tmp_path, "--grid")) == [("CanonicalES", "450", "2")]
    identified(tmp_path / "c", {"code": {"toy:f": "2"}}, seed=3, gain=30)
    assert [value for _, value, _ in cells(report(tmp_path, "--grid"))] == ["600", "900", "300"]


def test_answers_and_starts_may_differ_where_the_configurations_do(tmp_path, report):
    tasks = [{"game": "Pong"}, {"game": "Qbert"}, {"game": "Qbert", "env_kwargs": {"a": 1}}]
    for number, task in enumerate(tasks):
        for seed in (1, 2):
            own = {"answers": {f"{task['game']}": (number, 1.0)}, "start": f"{number} {seed}"}
            identified(tmp_path / f"{number}_{seed}", own, seed=seed, init_from=f"p{seed}", **task)
    assert cells(report(tmp_path, "--grid", "--label=x")) == [("x", "300", "2")] * 3
    assert [runs for _, _, runs in cells(report(tmp_path, "--grid"))] == ["1"] * 6
    assert "differs" not in report.notes


def test_code_that_differs_between_games_makes_two_methods(tmp_path, report):
    for game in ("Pong", "Qbert"):
        identified(tmp_path / game, {"code": {"mine:ES": game}}, game=game)
    assert len({method for method, _, _ in cells(report(tmp_path, "--grid"))}) == 2


def test_methods_on_a_task_that_changed_between_them_are_not_ranked(tmp_path, report):
    for population in (8, 16):
        answers = CHANGES["what Qbert answers"](population)
        identified(tmp_path / str(population), answers, population=population)
    assert [row["statistic"] for row in report(tmp_path, "--grid")] == ["score", "score"]
    assert "16 differs from 8 in what Qbert answers" in report.notes


def test_a_damaged_identity_leaves_its_run_out(tmp_path, report):
    (logged_run(tmp_path / "a", seed=1) / "identity.json").write_text("{}")
    logged_run(tmp_path / "b", seed=2)
    assert [row["run"] for row in report(tmp_path)] == ["b"]
    assert "identity.json is damaged" in report.notes


@pytest.fixture
def tuned(tmp_path):
    """Beside a run from scratch."""
    logged_run(tmp_path / "runs/scratch")
    identity = {"start": "1", "inherited_frames": 9000}
    return identified(tmp_path / "runs/tuned", identity, init_from="pre", gain=100)


def test_inherited_frames_count_in_tables_and_in_the_budget(tuned, report, printed):
    def scores(*flags):
        return [(row["frames"], row["score"]) for row in report(tuned.parent, *flags)]

    assert scores() == [("30000", "300"), ("39000", "3000")]
    assert scores("--at=30k") == [("30000", "300"), ("30000", "2100")]
    assert [score for _, score in scores("--at=2k")] == ["10", ""]
    assert "began at 9k frames" in printed(tuned, "--at=2k", status=2)
    assert [row["inherited_frames"] for row in es.read_results(tuned.parent)] == [0, 9000]
    assert [row["inherited_frames"] for row in report(tuned.parent)] == ["0", "9000"]
    assert "30m00s + ?" in printed(tuned)
    for flags in ([], ["--grid"], ["--format=latex"]):
        assert "9k frames, which count in frames but not in time" in printed(tuned.parent, *flags)


def test_inherited_frames_count_in_curves(tuned):
    figure = draw(tuned.parent, panels=["frames", "time"], is_grid=True)
    ends = sorted(line.get_xdata()[[0, -1]].tolist() for line in figure.axes[0].lines)
    assert ends == [[0, 29_000], [9000, 38_000]]
    assert figure.axes[1].get_xlabel() == "Training time (minutes), without pre-training"
    assert "a snapshot of 9k frames" in caption(figure)
    assert {row["run"] for row in es.read_results(tuned.parent, at="2k", curves=True)} == {
        "scratch"
    }


@pytest.mark.parametrize("has_identity", [False, True])
def test_unknown_pre_training_meets_no_budget(tuned, has_identity, report, printed):
    write_identity(tuned, Identity(inherited_frames=None))
    if not has_identity:
        (tuned / "identity.json").unlink()
    assert [row["score"] for row in report(tuned.parent, "--at=21k")] == ["210", ""]
    assert [row["inherited_frames"] for row in es.read_results(tuned.parent)] == [0, None]
    assert "30k + ?" in printed(tuned.parent)
    alone = printed(tuned, "--at=21k", "--grid")  # with no rival that started from nothing
    assert "2,100.0" in alone
    assert "whose frames and time are unknown, and not counted" in alone


def evaluate_again(run, episodes, only_sticky=False):
    lines = list(map(json.loads, (run / "evaluations.jsonl").read_text().splitlines()))
    for line in lines:
        if line["sticky_actions"] or not only_sticky:
            line["scores"] = line["scores"][1:2] * episodes
    (run / "evaluations.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_scores_over_different_numbers_of_episodes_are_not_pooled(tmp_path, report):
    for seed, episodes in {1: 2, 2: 2, 3: 30}.items():
        evaluate_again(logged_run(tmp_path / str(seed), seed=seed, gain=seed), episodes)
    for name, flags in {"CanonicalES": [], "x": ["--label=x"]}.items():
        rows = report(tmp_path, "--grid", *flags)
        assert cells(rows) == [(name, "90", "1"), (f"{name}, 2 episodes", "45", "2")]
    assert "1, 2: scored over fewer episodes" in report.notes


def test_nor_are_sticky_scores(tmp_path, report):
    logged_run(tmp_path / "a", seed=1)
    evaluate_again(logged_run(tmp_path / "b", seed=2), 30, only_sticky=True)
    assert [(row["score"], row["sticky_score"]) for row in report(tmp_path)][-1] == ("300", "")


def test_every_output_names_what_training_changed(tmp_path, report, printed):
    root, changes = tmp_path / "runs", "training.end_on_life_loss true, training.reward clip"
    logged_run(root / "es", training={"reward": "raw", "step_penalty": 0.0, "patience": None})
    logged_run(root / "ppo", optimizer="PPO", training={"reward": "clip", "end_on_life_loss": True})
    assert f"Training of Qbert ppo: {changes}." in printed(root)
    assert f"Training of PPO: {changes}." in printed(root, "--grid")
    assert f"Training of PPO: {changes}." in caption(draw(root, is_grid=True))
    assert [row["training"] for row in report(root)] == ["", changes]
    rows = report(root, "--grid", "--runs-csv", tmp_path / "runs.csv")
    assert [row["training"] for row in rows[:2]] == ["", changes]
    with open(tmp_path / "runs.csv") as file:
        assert [row["training"] for row in csv.DictReader(file)] == ["", changes]


def test_episodes_that_patience_cut_short_give_no_score(tmp_path, report):
    run = logged_run(tmp_path / "run", eval_episodes=0, training={"patience": 50})
    (run / "evaluations.jsonl").unlink()
    assert report(run)[0]["measured"] == "no score: no episode under the protocol"


def test_whole_screens_are_named_as_another_input_than_the_published_one(tmp_path, printed):
    logged_run(tmp_path / "a", protocol={"frame_skip": 4, "observation": "screen"})
    words = "whole screens, not the 84 x 84 frames of published results."
    assert f"Input: {words}" in printed(tmp_path)
    assert f"Input of CanonicalES: {words}" in printed(tmp_path, "--published")
    figure = draw(tmp_path, is_grid=True, published=reference.chosen([], False))
    assert f"Input of CanonicalES: {words}" in caption(figure)


def test_the_count_of_distinct_episodes_stands_beside_the_score(tmp_path, report):
    line = {"iteration": 30, "frames": 1, "seconds": 1, "sticky_actions": 0, "scores": [1, 1, 2]}
    text = json.dumps(line | {"distinct_episodes": 2})
    (logged_run(tmp_path / "a") / "evaluations.jsonl").write_text(text)
    assert report(tmp_path)[0]["measured"] == "final snapshot, 3 episodes, 2 distinct"


def test_a_comparison_names_the_games_that_an_agent_mostly_does_not_finish(tmp_path, printed):
    line = {"iteration": 30, "frames": 1, "seconds": 1, "sticky_actions": 0, "scores": [0] * 4}
    for game, count in {"Tennis": 4, "DoubleDunk": 3, "Pong": 2, "CartPole-v1": 4}.items():
        log = logged_run(tmp_path / game, game=game) / "evaluations.jsonl"
        log.write_text(json.dumps(line | {"cut_off": count}))
    text = " ".join(printed(tmp_path, "--grid", "--human-normalized").split())
    assert "may score by stalling in DoubleDunk, Tennis: most" in text
    for game in ("Pong", "CartPole-v1"):
        assert "stalling" not in printed(tmp_path / game, "--grid")
