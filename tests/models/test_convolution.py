from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leafjax.models.compiling import compiler_options, plain_forms
from leafjax.models.convolution import convolve
from leafjax.models.windows import Slide
from leafjax.models.winograd import best_tiles, convolve_winograd

quick = partial(settings, deadline=None, derandomize=True, database=None)
# LLVM's optimiser takes most of the time here. The tests on real layers run with it.
QUICKLY = {"xla_backend_optimization_level": 0}


def reference(x, kernel, *, stride=1, padding=(0, 0), groups=1):
    return jax.lax.conv_general_dilated(
        x,
        kernel,
        (stride, stride),
        [(side, side) for side in padding],
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=groups,
        precision="highest",
    )


def errors(ours, theirs, *shapes, options=QUICKLY):
    """The relative error of the value, and of the gradient in each argument."""
    random = np.random.default_rng(0)
    arguments = [random.standard_normal(shape, np.float32) for shape in shapes]
    dy = random.standard_normal(jax.eval_shape(theirs, *arguments).shape, np.float32)

    def outcome(function, dy, *arguments):
        y, backward = jax.vjp(function, *arguments)
        return function(*arguments), *backward(dy.astype(y.dtype))

    both = jax.jit(
        lambda *given: (outcome(ours, *given), outcome(theirs, *given)),
        compiler_options=compiler_options() | options,
    )
    found, expected = jax.device_get(both(dy, *arguments))
    assert [array.shape for array in found] == [array.shape for array in expected]
    return [abs(a - b).max() / max(abs(b).max(), 1e-9) for a, b in zip(found, expected, strict=True)]


@st.composite
def axes(draw, sizes):
    """A length, a kernel size and a padding that leave at least one window."""
    size = draw(st.sampled_from(sizes))
    padding = draw(st.integers(0, size))
    return draw(st.integers(max(1, size - 2 * padding), 11)), size, padding


@pytest.mark.parametrize(("width_in", "width", "groups"), [(3, 5, 1), (9, 4, 1), (6, 6, 6)])
@quick(max_examples=6)
@given(down=axes([3, 1, 2, 7]), across=axes([3, 1, 4]), stride=st.integers(1, 3), batch=st.integers(1, 4))
def test_any_shape_matches_xla(width_in, width, groups, down, across, stride, batch):
    lengths, sizes, padding = zip(down, across, strict=True)
    geometry = {"stride": stride, "padding": padding, "groups": groups}
    ours, theirs = partial(convolve, **geometry, precision="float32"), partial(reference, **geometry)
    assert max(errors(ours, theirs, (batch, *lengths, width_in), (*sizes, width_in // groups, width))) < 1e-5


@quick(max_examples=8)
@given(down=axes([3, 2, 5]), across=axes([3, 1, 4]), points=st.sampled_from([6, 5, 4]))
def test_any_winograd_tiling_matches_xla(down, across, points):
    lengths, sizes, padding = zip(down, across, strict=True)
    counts, tiles = [], []
    for length, size, margin in (down, across):
        counts.append(length + 2 * margin - size + 1)
        step = 1 if size == 1 else max(2, points - size + 1)
        tiles.append(Slide(length, step + size - 1, step, margin, -(-counts[-1] // step)))

    def ours(x, kernel):
        return convolve_winograd(x, kernel, *tiles)[:, : counts[0], : counts[1]]

    assert max(errors(ours, partial(reference, padding=padding), (2, *lengths, 3), (*sizes, 3, 4))) < 1e-5


@pytest.mark.parametrize(
    ("shape", "kernel", "stride", "groups"),
    [
        pytest.param((8, 23, 24, 64), (3, 3, 64, 64), 1, 1, id="winograd"),
        pytest.param((2, 23, 20, 3), (7, 7, 3, 32), 2, 1, id="stem"),
        pytest.param((2, 9, 9, 32), (1, 7, 32, 24), 1, 1, id="row"),
        pytest.param((2, 7, 7, 24), (1, 1, 24, 144), 1, 1, id="pointwise"),
        pytest.param((2, 7, 8, 32), (1, 1, 32, 64), 2, 1, id="shortcut"),
        pytest.param((2, 16, 15, 24), (3, 3, 1, 24), 1, 24, id="depthwise"),
        pytest.param((4, 21, 22, 24), (3, 3, 1, 24), 2, 24, id="strided depthwise"),
        pytest.param((2, 5, 5, 4), (3, 3, 2, 6), 1, 2, id="grouped"),
    ],
)
def test_real_layers_match_xla(shape, kernel, stride, groups):
    geometry = {"stride": stride, "padding": (kernel[0] // 2, kernel[1] // 2), "groups": groups}
    ours, theirs = partial(convolve, **geometry, precision="float32"), partial(reference, **geometry)
    assert max(errors(ours, theirs, shape, kernel, options={})) < 1e-5


def test_winograd_is_chosen_only_where_it_saves_work():
    def tiles(batch, side, kernel):
        slide = Slide.along(side, kernel[0], 1, kernel[0] // 2)
        best = best_tiles(batch, kernel, slide, slide)
        return best and best[0].stride

    assert tiles(16, 56, (3, 3, 64, 64)) == 4
    assert tiles(32, 3, (3, 3, 512, 512)) == 3
    assert tiles(16, 27, (5, 5, 64, 192)) == 2
    assert tiles(16, 224, (3, 3, 3, 64)) is None
    assert tiles(2, 8, (3, 3, 64, 64)) is None
    assert tiles(1, 7, (3, 3, 512, 512)) is None
    assert tiles(16, 56, (1, 1, 64, 64)) is None
    assert tiles(16, 56, (7, 7, 64, 64)) is None


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="about the CPU's forms")
class TestOnTheCpu:
    x, kernel = np.ones((8, 24, 24, 64), np.float32), np.ones((3, 3, 64, 64), np.float32)

    def trace(self, precision):
        layer = partial(convolve, stride=1, padding=(1, 1), groups=1, precision=precision)
        return jax.make_jaxpr(layer)(self.x, self.kernel)

    def test_plain_forms_use_xlas_convolution_even_after_an_earlier_trace(self):
        assert "conv_general_dilated" not in str(self.trace("float32"))
        with plain_forms():
            plain = self.trace("bfloat16")
        assert "conv_general_dilated" in str(plain) and "barrier" not in str(plain)
        assert plain.out_avals[0].dtype == "bfloat16"

    def test_winograd_stays_float32(self):
        assert "bf16" not in str(self.trace("bfloat16"))
