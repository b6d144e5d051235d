import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from leafjax.data.loader import BatchOrder, read_ahead


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 60), st.integers(1, 20), st.integers(1, 9))
def test_an_epoch_sees_every_training_photo_about_equally(count, batch_size, least):
    rows = 2 * np.arange(count)
    order = BatchOrder(rows, np.zeros(2 * count, int), batch_size=batch_size, seed=0, min_epoch_steps=least)
    seen, times = np.unique(order.rows(range(order.epoch_steps)), return_counts=True)
    assert order.epoch_steps >= least
    assert seen.tolist() == rows.tolist()
    assert np.ptp(times) <= 1


def test_batches_depend_on_the_seed_and_the_step_alone():
    def order(seed):
        return BatchOrder(np.arange(40), np.zeros(40, int), batch_size=8, seed=seed)

    used = order(0)
    first, second = used.rows(range(5)), used.rows(range(5, 10))
    np.testing.assert_array_equal(order(0).rows(range(7, 9)), second[2:4])
    assert (first != second).any()
    assert (first != order(1).rows(range(5))).any()


def test_upsampling_draws_each_class_equally():
    labels = np.repeat([0, 1, 2], [80, 12, 4])
    order = BatchOrder(np.arange(96), labels, batch_size=8, seed=0, upsample=True)
    assert np.bincount(labels[order.rows(range(12))].ravel()).tolist() == [32, 32, 32]


def test_reading_ahead_keeps_the_order():
    selections = list(np.random.default_rng(0).integers(50, size=(20, 2, 3)))
    read = [block["double"] for block in read_ahead({"double": 2 * np.arange(50)}, selections)]
    np.testing.assert_array_equal(read, 2 * np.array(selections))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.floats(0.05, 20), st.booleans())
def test_sources_are_drawn_in_proportion_to_their_weights(weight, upsample):
    sources, labels = np.repeat([0, 1], [390, 10]), np.arange(400) % 3
    order = BatchOrder(
        np.arange(400), labels, batch_size=8, seed=0, upsample=upsample, sources=sources, weights=(1, weight)
    )
    assert abs(sources[order.rows(range(50))].mean() - weight / (1 + weight)) < 0.015
