"""The learning benchmark trains, resumes and records, and results.md says what was recorded."""

import json
import re
import subprocess
import sys

import pytest
from launching import QUICK, ROOT

import es


def table_rows(text):
    rows = re.findall(r"^\|.*\|$", text, re.M)
    return {row.replace(" ", "") for row in rows if "--" not in row}


def test_results_md_has_the_tables_of_the_records(tmp_path):
    flags = ["--jobs=0", f"--folder={tmp_path}", f"--images={tmp_path}"]
    command = [sys.executable, ROOT / "benchmarks/learning.py", *flags]
    printed = table_rows(subprocess.check_output(command, text=True))
    assert printed
    assert printed - table_rows((ROOT / "docs/results.md").read_text(encoding="utf-8")) == set()


@pytest.fixture
def learning(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import learning

    return learning


def test_stages_share_a_run_and_a_record_counts_only_for_its_keys(learning, tmp_path):
    keys = {key: QUICK[key] for key in QUICK.keys() - {"iterations", "seed", "game"}}
    model = learning.EXPERIMENTS["qbert"][0]._replace(keys=keys | {"final_episodes": 1})
    short, long = model._replace(frames=1000), model._replace(frames=2000)
    learning.train_missing([long, short], learning.Records(tmp_path / "records"), tmp_path, 1)

    records = learning.Records(tmp_path / "records")
    assert [records.find(trial)["trained_frames"] for trial in (short, long)] == [1280, 2560]
    direct = es.train(long.config(), run_dir=tmp_path / "direct", progress="none")
    assert records.find(long)["score"] == direct.score
    assert not records.collect(long._replace(keys=long.keys | {"population": 6}), tmp_path)
    assert json.loads((long.folder(tmp_path) / "status.json").read_text())["state"] == "finished"
