import json
import shutil
import subprocess
import sys

import pytest

import leafjax
from leafjax.cli.main import run
from leafjax.files import read_json, read_records


def test_train_takes_overrides_and_ends_by_naming_the_report(tiny_file, leaves, tmp_path, capsys):
    flags = ["--config", tiny_file, "--config.train.epochs", "1", "--config.seed=3", f"--data={leaves}"]
    assert run(["train", *flags, f"--workdir={tmp_path}"]) == 0
    assert capsys.readouterr().out.splitlines()[-1] == f"Report: {tmp_path / 'report.html'}"
    config = read_json(tmp_path / "config.json")["config"]
    assert (config["train"]["epochs"], config["seed"], config["data"]["source"]) == (1, 3, str(leaves))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trian"], "Did you mean 'train'"),
        (["train", "--config.train.epoch=1", "--workdir=run"], "Did you mean 'train.epochs'"),
        (["train", "--config.seed", "--workdir=run"], "needs a value"),
        (["train", "--data=nowhere", "--workdir=run"], "nowhere"),
        (["train", "--processes=2", "--workdir=run"], "--coordinator"),
        (["predict", "run", "leaf.jpg"], "run holds no model"),
        (["predict", "run", "."], "holds no photos"),
        (["report", "."], "config.json"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run(arguments) == 1
    output, errors = capsys.readouterr()
    assert (output, errors.count("\n")) == ("", 1)
    assert message in errors
    assert not list(tmp_path.iterdir())


def test_evaluate_prints_one_json_object(finished_run, leaves, capsys):
    assert run(["evaluate", str(finished_run / "model"), f"--data={leaves}", "--json"]) == 0
    assert (
        read_json(finished_run / "metrics.json")["test"].items()
        <= json.loads(capsys.readouterr().out).items()
    )
    assert run(["evaluate", str(finished_run), f"--data={leaves}", "--classes=*healthy"]) == 0
    assert "Left out: 16 photos" in capsys.readouterr().out


def test_predict_finishes_the_rest_and_fails_on_an_unreadable_photo(finished_run, leaves, tmp_path, capsys):
    folder = shutil.copytree(leaves / "Tomato___healthy", tmp_path / "photos")
    assert run(["predict", str(finished_run), str(folder)]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 21
    (folder / "empty.jpg").touch()
    assert run(["predict", str(finished_run), str(folder), f"--csv={tmp_path / 'out.csv'}"]) == 1
    rows = read_records(tmp_path / "out.csv")
    assert rows[0] == {
        "path": str(folder / "empty.jpg"),
        "predicted": "",
        "confidence": "",
        "status": "unreadable",
    }
    assert [row["status"] for row in rows[1:]] == [
        p.status for p in leafjax.load(finished_run).predict(folder)[1:]
    ]
    assert len(rows) == 21 and {row["status"] for row in rows[1:]} <= {"ok", "uncertain"}


def test_report_is_made_from_the_runs_files_alone(finished_run, tmp_path):
    copy = shutil.copytree(finished_run, tmp_path / "run", ignore=shutil.ignore_patterns("*.html", "model"))
    assert run(["report", str(copy)]) == 0
    assert (copy / "report.html").read_bytes() == (finished_run / "report.html").read_bytes()


def test_an_own_network_needs_its_registration_again(finished_run, leaves, tiny_file, start_command):
    arguments = ("predict", finished_run, leaves / "Tomato___healthy/leaf0.png")
    bare, registered = start_command(*arguments), start_command(*arguments, f"--config={tiny_file}")
    assert "must be registered again" in bare.communicate()[1]
    assert "leaf0.png" in registered.communicate()[0]
    assert (bare.returncode, registered.returncode) == (1, 0)


def test_help_imports_nothing_heavy_and_imports_change_nothing():
    script = """
import os, sys, logging
from leafjax.cli.main import make_parser
make_parser().format_help()
assert not {"jax", "numpy", "ml_collections"} & set(sys.modules)
import jax, leafjax
before = dict(jax.config.values)
for name in leafjax.__all__:
    getattr(leafjax, name)
assert before.items() <= jax.config.values.items()
assert not [name for name in os.environ if name.startswith(("MALLOC_", "JAX_COMPILATION", "XLA_FLAGS"))]
assert not logging.root.handlers
assert not {"torch", "tensorflow"} & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 2)  # refused if an import has started the backend
"""
    subprocess.run([sys.executable, "-c", script], check=True, env={})
