import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leafjax import Experiment, LeafjaxError, default_config
from leafjax.models.registry import architecture
from leafjax.runs.experiment import load_experiment, read_published
from leafjax.runs.sweep_plan import folder_name, make_plan


def plan(name, overrides=None, seeds=1, only=None):
    return make_plan(load_experiment(name), overrides or {}, seeds, only or {})


def values(found, key):
    return list(dict.fromkeys(job.settings[key] for job in found.jobs))


def test_seeds_come_whole_and_set_the_split():
    found = plan("imbalance", seeds=2)
    assert [job.seed for job in found.jobs] == [0, 0, 0, 1, 1, 1]
    config = found.jobs[4].config(found.base)
    assert (config.seed, config.data.split_seed, config.train.imbalance) == (1, 1, "weights")
    assert found.jobs[4].name == "train.imbalance=weights/seed=1"


def test_stages_follow_the_network():
    found = plan("freezing", {"model.name": "xception"})
    assert values(found, "model.freeze") == ["none", *architecture("xception").stage_names[:-1], "trunk"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [("3e-4", [3e-4]), ("1e-2,0.1", [0.01, 0.1]), ("(1e-2, 0.01)", [0.01]), (0.5, [0.5])],
)
def test_an_override_of_an_axis_replaces_its_values(given, expected):
    key = "optimizer.learning_rate"
    assert values(plan("paper_a_table4", {key: given}), key) == expected


def test_only_reads_values_as_the_config_does():
    key = "optimizer.learning_rate"
    for typed in (["1e-4", "0.001"], ["0.0001,1e-3"]):
        assert values(plan("paper_a_table4", only={key: typed}), key) == [1e-4, 1e-3]
    found = plan(
        "paper_b", seeds=3, only={"data.fractions": [".9,0,.1"], "model.name": ["xception"], "seed": ["2"]}
    )
    assert [job.name for job in found.jobs] == ["data.fractions=0.9_0_0.1,model.name=xception/seed=2"]


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("paper_b", {"only": {"model.nme": ["x"]}}, "Did you mean 'model.name'"),
        ("paper_b", {"only": {"model.name": ["resnet-50"]}}, "Did you mean 'resnet50'"),
        ("paper_a_table4", {"only": {"optimizer.learning_rate": ["2e-4"]}}, "Did you mean 0.0001"),
        ("leakage", {"overrides": {"seed": "3"}}, "--seeds"),
        ("paper_b", {"seeds": 1000}, "more than 10,000 runs"),
        ("freezeing", {}, "Did you mean 'freezing'"),
    ],
)
def test_mistakes_are_named(name, arguments, message):
    with pytest.raises(LeafjaxError, match=message):
        plan(name, **arguments)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"axes": {"model.nam": ["a"]}}, "Did you mean 'model.name'"),
        ({"axes": {"model.name": "resnet18"}}, "list of values"),
        ({"axes": {"seed": [1, 2]}}, "cannot be an axis"),
        ({"axes": {"train.epochs": [1, 0]}}, "at least 1"),
        ({"baseline": {"train.epochs": 3}}, "never 3"),
        ({"tune": {"train.epochs": [1]}}, "both"),
        ({"seeds": 0}, "from 1"),
        ({"metric": "acuracy"}, "Did you mean 'accuracy'"),
    ],
)
def test_a_bad_experiment_is_refused(fields, message):
    with pytest.raises(LeafjaxError, match=message):
        Experiment(**{"config": default_config(), "axes": {"train.epochs": [1, 2]}} | fields)


def test_epochs_are_one_run_only_at_a_constant_rate():
    found = plan("paper_a_table5")
    [job] = found.jobs
    assert job.config(found.base).train.score_epochs == (50, 100, 200, 300, 400)
    assert job.config(found.base, scored=[500]).train.epochs == 500
    assert len(plan("paper_a_table5", {"optimizer.schedule": "cosine"}).jobs) == 5


@pytest.mark.parametrize("count", [1, 3, 11, 33, 400])
def test_shards_share_out_every_run_and_every_arm_evenly(count):
    found = plan("paper_b", seeds=10)
    shares = [found.share(index, count) for index in range(count)]
    assert sorted(job.name for share in shares for job in share) == sorted(job.name for job in found.jobs)
    assert max(map(len, shares)) - min(map(len, shares)) <= 1
    assert all(n <= -(-10 // count) for share in shares for n in Counter(job.arm for job in share).values())


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.text("aAé/.-, ~:\\\0", max_size=4) | st.just("x" * 300), unique=True, max_size=6))
def test_folder_names_are_safe_and_distinct(texts):
    names = [folder_name({"model.weights": text}) for text in texts]
    assert len({name.casefold() for name in names}) == len(names)
    assert all(re.fullmatch(r"[a-z0-9._=~-]{1,220}(?<!\.)", name) for name in names)


@pytest.mark.parametrize(
    "name", ["paper_a_table4", "paper_a_table5", "paper_a_table6", "paper_a_networks", "paper_b"]
)
def test_a_paper_has_a_row_for_each_arm(name):
    experiment = load_experiment(name)
    rows = {tuple(row[key] for key in experiment.axes) for row in read_published(experiment)["rows"]}
    jobs = plan(name).jobs
    assert rows == (
        {(epochs,) for epochs in jobs[0].epochs} or {tuple(job.settings.values()) for job in jobs}
    )
