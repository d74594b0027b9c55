import numpy as np
import pytest
from google.protobuf import text_format

from netc.layers.fillers import fill
from netc.proto.schema import FillerParameter


def filled(text, shape=(200, 50, 3, 3)):
    array = fill(text_format.Parse(text, FillerParameter()), lambda: np.random.default_rng(0), shape)
    assert (array.shape, array.dtype, array.flags.c_contiguous) == (shape, np.float32, True)
    return array


@pytest.mark.parametrize(
    ("text", "mean", "variance"),
    [
        ("value: 3", 3, 0),
        ('type: "uniform" min: -1 max: 5', 2, 3),
        ('type: "gaussian" mean: 1 std: 2', 1, 4),
        ('type: "gaussian" sparse: 50', 0, 50 / 200),
        ('type: "xavier"', 0, 1 / 450),
        ('type: "xavier" variance_norm: AVERAGE', 0, 1 / 1125),
        ('type: "msra" variance_norm: FAN_OUT', 0, 2 / 1800),
    ],
)
def test_mean_and_variance(text, mean, variance):
    array = filled(text)
    assert array.mean() == pytest.approx(mean, abs=0.02 * variance**0.5)
    assert array.var() == pytest.approx(variance, rel=0.03)


def test_each_row_of_a_positive_unitball_sums_to_one():
    array = filled('type: "positive_unitball"')
    assert array.min() >= 0 and np.allclose(array.sum((1, 2, 3)), 1)


def test_the_bilinear_filler_interpolates():
    ramp = [0.25, 0.75, 0.75, 0.25]
    assert (filled('type: "bilinear"', (2, 1, 4, 4)) == np.outer(ramp, ramp)).all()
