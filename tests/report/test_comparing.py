"""Methods over games: one budget, human-normalised scores, tidy rows, LaTeX and figures."""

import csv
import shutil
import subprocess

import pandas
import pytest
from reference import DATA, figures
from saved_runs import logged_run

import es
from es.commands import main
from es.envs.atari.games import all_games
from es.envs.atari.protocol import Protocol
from es.report import reference
from es.sweep.game_sets import GAME_SETS

QBERT, PONG = (163.9, 13455.0), (-20.7, 14.6)  # random and human, in Wang and others (2016)
SIGMAS = {0.01: 10, 0.02: 20}  # and their gains
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs texlive-latex-base")


def sweep(root, games=("Qbert", "Pong"), seeds=(1, 2, 3), **keys):
    """Snapshot i of a run scores (the sigma's gain + the seed) x i, after 1000 i frames."""
    for game in games:
        for sigma, gain in SIGMAS.items():
            for seed in seeds:
                config = {"game": game, "settings": {"sigma": sigma, "mu": 5}} | keys
                logged_run(root / f"{game}_{sigma}_{seed}", seed, gain=gain + seed, **config)
    return root


def values(rows, statistic, column="value"):
    chosen = (row for row in rows if row["statistic"] == statistic)
    return [float(row[column]) if row[column] else None for row in chosen]


def normalized(score, game):
    return (score - game[0]) / (game[1] - game[0])


def test_scores_are_normalised_and_aggregated_at_the_budget(tmp_path, report):
    rows = report(sweep(tmp_path), "--at", "21k", "--human-normalized")
    cells = [normalized(21 * gain, game) for game in (PONG, QBERT) for gain in (12, 22)]
    assert values(rows, "score") == pytest.approx(cells)
    assert values(rows, "mean") == pytest.approx([sum(cells[0::2]) / 2, sum(cells[1::2]) / 2])
    assert values(rows, "improvement") == [0, 1]
    low, iqm, high = (values(rows, "iqm", column)[0] for column in ("low", "value", "high"))
    assert low < iqm < high
    assert {row["max_frames"] for row in rows} == {"21000"}
    assert rows == report(*sorted(tmp_path.iterdir())[::-1], "--at=21000", "--human-normalized")


def test_unequal_budgets_are_named_and_a_short_run_is_left_out(tmp_path, report):
    logged_run(sweep(tmp_path, ["Qbert"]) / "short", seed=4, iterations=10)
    report(tmp_path, "--grid")
    assert "10k to 30k frames. To compare at one budget, add --at" in report.notes
    assert values(report(tmp_path, "--grid", "--at=21k"), "score", "runs") == [3, 3]
    assert "short: no score: short of 21k frames" in report.notes


def test_a_budget_that_no_run_reached_is_refused(tmp_path, capsys):
    assert main(["report", str(sweep(tmp_path, ["Qbert"])), "--at=5M"]) == 2
    assert "the longest has 30k" in capsys.readouterr().err


def test_a_game_without_a_human_score_is_named_and_left_out(tmp_path, report):
    rows = report(sweep(tmp_path, ["Qbert", "Adventure"]), "--human-normalized")
    assert {row["game"] for row in rows} == {"Qbert", ""}
    assert "no human score for Adventure" in report.notes


def test_two_seeds_are_too_few_for_an_interval(tmp_path, report, capsys):
    rows = report(sweep(tmp_path, ["Qbert"], [1, 2]), "--human-normalized")
    assert values(rows, "iqm", "low") == [None] * 2
    assert main(["report", str(tmp_path), "--human-normalized"]) == 0
    assert "Too few seeds for an interval" in capsys.readouterr().out


def test_protocols_are_never_pooled(tmp_path, report, capsys):
    sticky = Protocol(frame_skip=4, noop_max=0).model_dump()
    folders = sweep(tmp_path / "a", seeds=[1]), sweep(tmp_path / "b", seeds=[2], protocol=sticky)
    rows = report(tmp_path, "--human-normalized")
    assert values(rows, "mean", "runs") == [2] * 4
    assert len(values(rows, "improvement")) == 4  # within each protocol, both ways round
    assert main(["report", *map(str, folders), "--grid", "--label=x", "--label=x"]) == 2
    assert "protocol" in capsys.readouterr().err


def test_another_observation_is_named_and_still_compared(tmp_path, report):
    logged_run(tmp_path / "a", gain=10)
    logged_run(tmp_path / "b", gain=20, protocol={"frame_skip": 4, "observation": "ram"})
    rows = [row for row in report(tmp_path, "--grid") if row["statistic"] == "improvement"]
    assert [(row["method"], row["value"], "RAM" in row["protocol"]) for row in rows] == [
        ("CanonicalES, observation pixels", "0", False),
        ("CanonicalES, observation ram", "1", True),
    ]


@pytest.mark.parametrize("skip", [3, 4])
def test_a_games_own_frame_skip_makes_no_other_method(tmp_path, report, skip):
    sweep(tmp_path, ["Qbert"], [1])
    sweep(tmp_path, ["SpaceInvaders"], [1], protocol={"frame_skip": skip})
    rows = report(tmp_path, "--grid")
    assert values(rows, "improvement", "games") == [2, 2]
    assert f"frame skip {skip}" in rows[0]["protocol"].partition(", but ")[2]


def test_the_scaling_of_a_tasks_actions_makes_another_method_only_within_it(tmp_path):
    def methods():
        return {row["method"] for row in es.read_results(tmp_path)}

    logged_run(tmp_path / "a", game="Hopper-v5", scale_actions=False)
    logged_run(tmp_path / "b", game="Humanoid-v5", scale_actions=True)
    assert methods() == {"CanonicalES"}
    logged_run(tmp_path / "c", game="Humanoid-v5", scale_actions=False)
    assert len(methods()) == 2


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (
            ["--published"],
            {"OpenAI ES": [21, 147.5], "PPO": [20.7, 14293.3], "DQN": [19.5, 13117.3]},
        ),
        (["--against=ppo"], {"PPO": [20.7, 14293.3]}),
        (["--published", "--sticky"], {"DQN, sticky": [16.6, 10117.5]}),
    ],
)
def test_published_scores_stand_beside_ours_like_with_like(tmp_path, report, flags, expected):
    published = {}
    for row in report(sweep(tmp_path, seeds=[1]), *flags):
        if "published" in row["method"]:
            published.setdefault(row["method"][: -len(", published")], []).append(
                float(row["value"])
            )
    assert published == expected


def test_a_published_method_is_compared_over_its_own_games(tmp_path, report):
    games = ["Amidar", "Hero", "Pong", "Seaquest"]  # OpenAI ES lacks Hero, and the GA Pong too
    root = sweep(tmp_path, games, seeds=[1])
    rows = report(root, "--human-normalized", "--against=OpenAI,GA", "--label=es")
    ours = dict(zip(games, (float(r["value"]) for r in rows if r["method"] == "es"), strict=False))
    found = {(r["statistic"], r["method"][:2], r["rival"][:2]): r for r in rows if r["rival"]}
    assert ours["Amidar"] > (263 - 5.8) / (1719.5 - 5.8) and ours["Seaquest"] < 0.015
    assert [found["wins", "es", "Op"][key] for key in ("value", "games")] == ["2", "3"]
    assert [found["wins", "es", "GA"][key] for key in ("value", "games")] == ["1", "2"]
    medians = [float(found["shared_median", each, "Op"]["value"]) for each in ("es", "Op")]
    assert medians == pytest.approx([ours["Amidar"], (112 - 5.8) / (1719.5 - 5.8)], 1e-4)


def test_tidy_rows_have_the_varied_keys_in_csv_and_in_pandas(tmp_path, report):
    root, runs, curves = sweep(tmp_path / "runs"), tmp_path / "runs.csv", tmp_path / "curves.csv"
    report(root, "--at=21k", "--runs-csv", runs, "--curves-csv", curves)
    for path in (runs, curves):
        frame = pandas.DataFrame(es.read_results(root, at="21k", curves=path == curves))
        tables = (each.dropna(axis=1, how="all") for each in (pandas.read_csv(path), frame))
        pandas.testing.assert_frame_equal(*tables, check_dtype=False)
        assert "settings.sigma" in frame and "settings.mu" not in frame
    snapshots = frame.query("curve == 'snapshots' and run == 'Pong_0.02_3'")
    assert snapshots[["frames", "score"]].values.tolist() == [[0, 0], [1000, 23], [21000, 483]]
    means = pandas.read_csv(runs).groupby("settings.sigma").score.mean()
    assert means.to_dict() == {0.01: 21 * 12, 0.02: 21 * 22}


def test_a_monitor_csv_is_read_as_stable_baselines3_reads_it(tmp_path, report):
    theirs, folder = figures("sb3_monitor"), DATA / "sb3_monitor"
    words = "--label=ES", "--label=PPO", "-o", tmp_path / "both.svg", "--panels=frames"
    report(
        sweep(tmp_path / "es", ["Qbert"], [1]), folder, *words, "--curves-csv", tmp_path / "c.csv"
    )
    with open(tmp_path / "c.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["method"] == "PPO"]
    assert [float(row["score"]) for row in rows] == theirs["scores"]
    assert [int(row["frames"]) for row in rows] == theirs["frames"]
    assert {row["game"] for row in rows} == {"Qbert"}
    assert "Mean score of training episodes" in (tmp_path / "both.svg").read_text()


@pytest.mark.exhaustive
@needs_latex
@pytest.mark.parametrize("games", [2, 57])
def test_the_latex_compiles_with_any_label_as_text(tmp_path, report, games):
    label = r"50%_a&b #1 $x^2$ \bad{ ~ [é] σ 漢"  # noqa: RUF001
    root = sweep(tmp_path / "runs", list(reference.reference_scores().index)[:games], seeds=[1])
    report(root, "--label", label, "--human-normalized", "--published", "-o", tmp_path / "t.tex")
    preamble = r"\documentclass{article}\usepackage{graphicx,longtable}"
    (tmp_path / "paper.tex").write_text(preamble + r"\begin{document}\input{t}\end{document}")
    words = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stdout


def test_a_latex_table_compares_methods_and_escapes_their_labels(tmp_path, report):
    report(sweep(tmp_path / "runs", seeds=[1]), "--label=50%_a&b #1", "-o", tmp_path / "t.tex")
    text = (tmp_path / "t.tex").read_text(encoding="utf-8")
    assert r"Game & 50\%\_a\&b \#1 \\" in text
    assert r"Pong & 480.0 $\pm$ 212.1 \\" in text


def test_a_grid_has_a_panel_for_each_game_and_one_legend(tmp_path, report):
    games = ["Alien", "Boxing", "Pong"]
    files = [tmp_path / f"{name}.svg" for name in ("curves", "intervals", "profiles", "games")]
    words = "-o", files[0], "--intervals", files[1], "--profiles", files[2], "--by-game", files[3]
    report(sweep(tmp_path / "runs", games), "--human-normalized", "--published", *words)
    curves, intervals, profiles, bars = (file.read_text(encoding="utf-8") for file in files)
    assert [curves.count(f"<!-- {game} -->") for game in games] == [1] * 3
    assert sorted(games, key=lambda game: bars.index(f"<!-- {game} -->")) == [
        "Boxing",
        "Pong",
        "Alien",
    ]
    assert curves.count('id="legend_') == profiles.count('id="legend_') == 1
    assert all(f"<!-- {name} -->" in intervals for name in ("Mean", "Median", "IQM"))


def test_runs_that_passed_their_own_budget_get_advice_that_helps(tmp_path, report):
    for seed, iterations in {1: 2, 2: 3}.items():
        run = logged_run(tmp_path / str(seed), seed, iterations, frames=1500)
        (run / "metrics.jsonl").write_text((run / "metrics.jsonl").read_text().splitlines()[-1])
    for flags in ([], ["--at=1500"]):
        report(tmp_path, "--grid", *flags)
        assert "a smaller population" in report.notes
        assert "--at" not in report.notes and "snapshot_every" not in report.notes
    report(logged_run(tmp_path / "early"), "--grid", "--at=28k")
    assert "early (21k). Snapshots come closer with a lower snapshot_every" in report.notes


def test_many_methods_are_compared_with_the_best_unless_all_pairs_are_asked_for(
    tmp_path, report, capsys
):
    for population in range(1, 12):
        logged_run(tmp_path / str(population), population=population, gain=-abs(population - 4))
    best = "CanonicalES, population 4"
    for flag in ("--grid", "--human-normalized"):
        pairs = [row for row in report(tmp_path, flag) if row["rival"]]
        assert [row["value"] for row in pairs if row["rival"] == best] == ["0"] * 10
        assert [row["value"] for row in pairs if row["rival"] != best] == ["1"] * 10
    assert main(["report", str(tmp_path), "--grid"]) == 0
    table = capsys.readouterr().out
    assert (table.count("P(beats"), "--all-pairs" in table) == (1, True)
    assert len(values(report(tmp_path, "--all-pairs"), "improvement")) == 11 * 10


def test_the_published_scores_have_their_known_counts_and_medians():
    table = reference.reference_scores()
    columns = [
        reference.normalized(table[each.column], table) for each in reference.PUBLISHED.values()
    ]
    assert [column.count() for column in columns] == [51, 13, 49, 57, 55]
    assert [round(100 * column.median()) for column in columns] == [41, 67, 69, 79, 65]
    assert GAME_SETS["atari57"] == list(table.index)
    assert (
        set(GAME_SETS["atari5"]) < set(GAME_SETS["atari10"]) < set(table.index) < set(all_games())
    )
