import csv
import io
import shutil
import subprocess

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, precision_score, recall_score

from fusion_jax.report import tables
from fusion_jax.report.formats import INTERVAL, SD, Table, as_csv, as_latex, as_text
from tests.report import made_up


def records(table):
    return list(csv.DictReader(io.StringIO(as_csv(table))))


def test_accuracy_leaves_out_diverged_runs_and_quotes_the_paper():
    results = made_up.full(methods=["mdcn"], trials=3)
    runs = {"accuracy": [0.8, None, 0.9], "recording_accuracy": [1, None, 1], "macro_f1": [0.6, None, 0.7]}
    estimates = {"windows": made_up.estimate(0.85), "recordings": {"mean": 1, "low": 0.9, "high": 1}}
    results["splits"]["paper"]["mdcn"] |= runs | estimates
    (table,) = tables.accuracy(results)
    assert records(table) == [
        {"Method": "mdcn", "Macro F1": "65.00", "Diverged": "1"}
        | {"Windows": "85.00", "Windows SD": "7.07", "Windows low": "84.00", "Windows high": "86.00"}
        | {"Published": "91.23", "Published SD": "0.45", "Named": "MDCN"}
        | {
            "Recordings": "100.00",
            "Recordings SD": "0.00",
            "Recordings low": "90.00",
            "Recordings high": "100.00",
        }
    ]
    assert table.note.endswith("from a paper, Table 3. They come from other data.")


@pytest.mark.parametrize(("metric", "ours"), [("accuracy", "Windows"), ("recording_accuracy", "Recordings")])
def test_published_figures_follow_the_score_that_the_paper_reports(metric, ours):
    results = made_up.full(splits=["paper", "speed"])
    results["paper"]["metric"] = metric
    headline, other = tables.accuracy(results)
    assert headline.header[1:5] == [ours, SD, INTERVAL, "Published"]
    assert "Published" not in other.header


def test_a_lone_method_has_one_table_for_all_splits():
    results = made_up.bare(methods=["auto"], splits=["speed", "load"])
    load = results["splits"]["load"]["auto"]
    (accuracy,), (f1,) = tables.accuracy(results), tables.f1(results)
    assert [row["Tested on"] for row in records(accuracy)] == ["an unseen speed", "an unseen load"]
    assert [row[2] for row in f1.rows] == load["f1"]


def test_f1_of_the_paper_follows_each_method():
    results = made_up.full()
    (table,) = tables.f1(results)
    assert table.rows[-2] == ["mdcn", *results["splits"]["paper"]["mdcn"]["f1"]]
    assert table.rows[-1] == ["MDCN (published)", *[0.8765] * 6]


def test_runs_are_listed_with_the_trial_varying_fastest():
    results = made_up.bare(methods=["auto"], folds=2, trials=3)
    (table,) = tables.runs(results)
    assert table.rows[3] == [4, "fold 2", 1, results["splits"]["paper"]["auto"]["accuracy"][3]]


def test_precision_and_recall_match_scikit_learn():
    rng = np.random.default_rng(0)
    true, named = rng.choice([0, 1, 2, 3, 4], 200), rng.choice([1, 2, 3, 4, 5], 200)
    results = made_up.bare(methods=["auto"])
    results["splits"]["paper"]["auto"]["confusion"] = confusion_matrix(true, named).tolist()
    (table,) = tables.confusion(results)
    for ours, score in [
        ([r[-1] for r in table.rows[:-1]], recall_score),
        (table.rows[-1][1:-1], precision_score),
    ]:
        expected = score(true, named, average=None, zero_division=np.nan)
        np.testing.assert_allclose(np.array(ours, float), expected)


def test_a_spreadsheet_gets_names_as_text_and_numbers_as_numbers():
    names = ["=1+1", " @x", "-a", "+b", 'a,"b"']
    table = Table("t", "", ["=name", "value"], [[name, -0.015] for name in names])
    assert [row["'=name"] for row in records(table)] == ["'=1+1", "' @x", "'-a", "'+b", 'a,"b"']
    assert {row["value"] for row in records(table)} == {"-1.50"}


def test_latex_escapes_names():
    table = Table("t", "50%", ["a_b%", "<b>"], [["[1] $x$ \\y", -0.015], ["*--", None]])
    lines = as_latex(table).splitlines()
    assert r"\caption{50\%}" in lines
    assert r"a\_b\% & \textless{}b\textgreater{} \\" in lines
    assert r"{[}1{]} \$x\$ \textbackslash{}y & $-$1.50 \\" in lines
    assert r"{*}{-}{-} & -- \\" in lines


def test_latex_joins_a_mean_to_its_deviation():
    rows = [["a", 0.5, 0.01, (-0.1, 0.6)], ["b", 0.25, None, None]]
    lines = as_latex(Table("t", "", ["Method", "Mean", SD, INTERVAL], rows)).splitlines()
    assert r"\begin{tabular}{lrr}" in lines
    assert r"Method & Mean $\pm$ SD & 95\% interval \\" in lines
    assert r"a & 50.00 $\pm$ 1.00 & $[-10.00, 60.00]$ \\" in lines
    assert r"b & 25.00 & -- \\" in lines


def test_a_class_called_sd_keeps_its_own_column():
    (table,) = tables.f1(made_up.bare(classes=["OK", "SD"]))
    assert list(records(table)[0]) == ["Method", "OK", "SD"]
    assert "Method & OK & SD" in as_latex(table)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_latex_compiles(tmp_path):
    results = made_up.full(classes=[name for name in made_up.AWKWARD if name.isascii()])
    body = "".join(
        as_latex(it) for make in (tables.accuracy, tables.f1, tables.confusion) for it in make(results)
    )
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\\end{{document}}")
    run = subprocess.run(["pdflatex", "-interaction=batchmode", "paper"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, (tmp_path / "paper.log").read_text(errors="replace")


def test_text_aligns_wide_characters_and_splits_a_wide_table_between_groups():
    table = Table("t", "", ["Class", "A", SD, "B", SD], [["齿轮", 0.5, 0.01, 7, None]])
    assert as_text(table, 22).splitlines() == [
        "Class      A    SD",
        "-----  -----  ----",
        "齿轮   50.00  1.00",
        "",
        "Class  B  SD",
        "-----  -  --",
        "齿轮   7   -",
    ]
