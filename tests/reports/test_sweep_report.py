import numpy as np
import pytest
from scipy import stats

from leafjax import Experiment, default_config
from leafjax.cli.main import run
from leafjax.files import read_records, write_json
from leafjax.reports.sweep import write_sweep_report
from leafjax.reports.sweep_differences import differences_table
from leafjax.reports.sweep_results import SweepResults
from leafjax.reports.sweep_tables import scores_table
from leafjax.runs.experiment import load_experiment
from tests.made_up_sweep import made_up_sweep


def experiment(**fields):
    return Experiment(config=default_config(), **fields)


def test_paper_b_half_finished(tmp_path, capsys):
    random, scores = np.random.default_rng(0), {}

    def outcome(job):
        name, fractions = job.settings.values()
        if job.seed < 4 and name in ("resnet18", "xception"):
            score = 0.9 + 0.05 * (name == "xception") + random.normal(0, 0.01)
            scores.setdefault((name, fractions[0]), []).append(score)
            return score
        return "<b>no weights</b>" if job.seed == 0 and name == "googlenet" else None

    folder = made_up_sweep(tmp_path, load_experiment("paper_b"), outcome, {"train.epochs": 1})
    assert run(["report", str(tmp_path)]) == 0
    assert "24 of 330 runs finished, 3 failed, 303 waiting." in capsys.readouterr().out

    def row(table, **wanted):
        records = read_records(folder.tables / f"{table}.csv")
        wanted |= {"model.name": "xception", "data.fractions": "0.9, 0, 0.1"}
        [found] = [record for record in records if wanted.items() <= record.items()]
        return found

    ours = scores["xception", 0.9]
    ends = [float(row("scores")[f"accuracy_{end}"]) for end in ("low", "high")]
    assert ends == pytest.approx(stats.ttest_1samp(ours, 0).confidence_interval())
    paired, unpaired = row("differences", method="paired"), row("differences", method="unpaired")
    assert (paired["baseline"], unpaired["baseline"]) == ("resnet18", "0.5, 0, 0.5")
    assert float(paired["p"]) == pytest.approx(stats.ttest_rel(ours, scores["resnet18", 0.9]).pvalue)
    assert float(unpaired["p"]) == pytest.approx(
        stats.ttest_ind(ours, scores["xception", 0.5], equal_var=False).pvalue
    )
    assert unpaired["verdict"] == "no detectable difference"
    assert row("published", Figures="published")["F1 (%)"] == "97.1"
    assert float(row("published", Figures="ours")["F1 (%)"]) == pytest.approx(100 * np.mean(ours))

    page = folder.report.read_text()
    assert "train.epochs is 1, not 5" in page and "misprint" in page and "Holm" in page
    assert "&lt;b&gt;no weights" in page
    assert page.count('src="') == page.count('src="data:') == 2


def test_each_seed_tunes_on_its_own_validation_score(tmp_path):
    def outcome(job):
        low = job.settings["optimizer.learning_rate"] == 0.01
        # (test, validation, seconds). The test scores would always choose the other rate.
        return [
            (0.6, 0.9, 1) if low else (0.99, 0.8, 1),
            (0.99, 0.8, 1) if low else (0.7, 0.9, 1),
            (0.8, 0.1, 1) if low else "diverged",
            (0.99, 0.99, 1) if low else None,
        ][job.seed]

    tuned = experiment(
        axes={"model.freeze": ["none"]}, tune={"optimizer.learning_rate": [0.01, 0.1]}, seeds=4
    )
    table = scores_table(SweepResults(made_up_sweep(tmp_path, tuned, outcome)))
    assert table.rows[0][:4] == ["none", "0.01 (2), 0.1 (1)", "3 of 4", "70.00 ± 10.00"]


def test_pairs_are_the_seeds_that_both_arms_have(tmp_path):
    scores = {"none": [0.5, 0.7, 0.9], "trunk": ["failed", 0.6, 0.8]}
    frozen = experiment(axes={"model.freeze": scores}, seeds=3)
    folder = made_up_sweep(tmp_path, frozen, lambda job: scores[job.settings["model.freeze"]][job.seed])
    [record] = differences_table(SweepResults(folder)).records
    assert (record["seeds"], record["difference"]) == (2, pytest.approx(-0.1))


def test_other_sets_stand_beside_the_test_score_and_change_no_verdict(tmp_path):
    frozen = experiment(axes={"model.freeze": ["none", "trunk"]}, seeds=3)
    scores = {"none": [0.9, 0.91, 0.92], "trunk": [0.8, 0.82, 0.81]}
    folder = made_up_sweep(tmp_path, frozen, lambda job: scores[job.settings["model.freeze"]][job.seed])
    [before] = differences_table(SweepResults(folder)).records
    for job in folder.record()["runs"]:
        results = folder.run(job).results()
        halved = {"<farm>": results["test"] | {"accuracy": results["test"]["accuracy"] / 2}}
        write_json(
            folder.run(job).metrics, results | {"sources": halved, "outside": halved if job.seed else {}}
        )
    test, source, outside = differences_table(SweepResults(folder)).records
    assert test == before
    assert (source["scored_on"], source["difference"]) == ("test from <farm>", pytest.approx(-0.05))
    assert (outside["scored_on"], outside["seeds"]) == ("outside set <farm>", 2)
    assert "45.75 ± 0.35 (2 of 3)" in write_sweep_report(folder)
    assert "<farm>" not in folder.report.read_text()


def test_a_sweep_with_nothing_finished(tmp_path):
    folder = made_up_sweep(tmp_path, load_experiment("paper_a_table5"), lambda job: None)
    assert "0 of 5 runs finished" in write_sweep_report(folder)
    assert "99.72" in folder.report.read_text()


def test_values_stay_text(tmp_path):
    odd = experiment(axes={"model.weights": ["<script>$\\frac$", "=1+1"]}, seeds=1, title="<script>")
    folder = made_up_sweep(tmp_path, odd, lambda job: 0.9)
    assert "no verdict from one seed" in write_sweep_report(folder)
    assert "<script>" not in folder.report.read_text()
    assert "\n'=1+1," in (folder.tables / "scores.csv").read_text()


@pytest.mark.parametrize(
    ("content", "message"), [('{"format_version": 99}', "Upgrade"), ('{"format_version": 1}', "damaged")]
)
def test_an_index_that_cannot_be_read(tmp_path, capsys, content, message):
    (tmp_path / "sweep.json").write_text(content)
    assert run(["report", str(tmp_path)]) == 1
    assert message in capsys.readouterr().err
