from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leafjax
from leafjax.config import KEYS, checked, flattened
from leafjax.errors import LeafjaxError
from leafjax.workflows.train import check_run

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", [path.stem for path in (ROOT / "configs").glob("*.py")])
def test_shipped_configs_pass_every_check(name):
    config = leafjax.get_config(name)
    assert check_run(config) == config


def test_paper_a_recipe():
    expected = {
        "data.fractions": (0.64, 0.16, 0.2),
        "data.split": "random",
        "segmentation.method": "paper",
        "model.name": "vgg19",
        "model.freeze": "trunk",
        "model.activation": "tanh",
        "optimizer.learning_rate": 1e-5,
        "augmentation.method": "none",
        "train.batch_size": 60,
        "train.epochs": 300,
        "train.keep": "last",
    }
    assert expected.items() <= flattened(leafjax.get_config("vgg19_hsv")).items()


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [
        ("optimizer.learning_rate", "1e-4", 1e-4),
        ("optimizer.learning_rate", "1", 1.0),
        ("train.epochs", "3.0", 3),
        ("data.fractions", "(0.9,0,0.1)", (0.9, 0.0, 0.1)),
        ("data.fractions", "[0.9, 0, 0.1]", (0.9, 0.0, 0.1)),
        ("data.fractions", "0.9,0,0.1", (0.9, 0.0, 0.1)),
        ("data.classes", "Tomato*", ("Tomato*",)),
        ("data.classes", "(a b,c)", ("a b", "c")),
        ("data.classes", "('a, b',)", ("a, b",)),
        ("data.classes", "0,1", ("0", "1")),
        ("data.classes", "()", ()),
        ("data.class_caps", "*curl*=30,healthy=20", (("*curl*", 30), ("healthy", 20))),
        ("data.class_caps", "{'healthy': 20}", (("healthy", 20),)),
        ("data.source", "2024", "2024"),
        ("model.hidden", "512", (512,)),
        ("model.dropout", "None", None),
        ("model.dropout", "0.3", 0.3),
        ("augmentation.held_out", "true", True),
        ("augmentation.held_out", "False", False),
    ],
)
def test_values_as_people_type_them(key, typed, meant):
    value = flattened(checked({}, {key: typed}))[key]
    assert (value, type(value)) == (meant, type(meant))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("train.epoch", 1, "Did you mean 'train.epochs'"),
        ("learning_rate", 1, "Did you mean 'optimizer.learning_rate'"),
        ("data.split", "groupd", "Did you mean 'grouped'"),
        ("model.name", "resnet-18", "Did you mean 'resnet18'"),
        ("model.freeze", "trunc", "Did you mean 'trunk'"),
        ("train.epochs", "2.5", "train.epochs must be a whole number"),
        ("train.batch_size", 0, "train.batch_size must be"),
        ("optimizer.learning_rate", float("nan"), "optimizer.learning_rate must be"),
        ("data.fractions", (80, 10, 10), "data.fractions must be"),
        ("data.fractions", (0.5, 0.1, 0.1), "adding up to 1"),
        ("segmentation.hue", (0.5, 0.2), "the lower first"),
        ("data.image_size", 16, "the least that works is 32"),
        ("train.score_epochs", (1,), "needs a constant rate"),
    ],
)
def test_a_wrong_key_or_value_is_named(key, value, message):
    with pytest.raises(LeafjaxError, match=message):
        check_run(leafjax.get_config("fast", {key: value}))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(list(KEYS)), st.text("0123456789.,-e()[]{}'=: aN", max_size=8))
def test_any_typed_value_is_refused_or_settled(key, typed):
    try:
        config = checked({}, {key: typed})
    except LeafjaxError as error:
        assert key in str(error)
    else:
        assert checked(config) == config


def test_faults_in_a_config_file_name_the_file_and_line(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("import leafjax\ndef get_config():\n    leafjax.default_config().train.epocs = 1\n")
    with pytest.raises(LeafjaxError, match=r"(?s)mine.py, line 3.*epochs"):
        leafjax.get_config(file)
    with pytest.raises(LeafjaxError, match="Did you mean 'fast'"):
        leafjax.get_config("fats")


def test_every_key_is_in_the_manual():
    manual = (ROOT / "docs" / "configs.md").read_text(encoding="utf-8")
    assert [key for key in KEYS if f"`{key}`" not in manual] == []
