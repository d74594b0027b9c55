"""The transforms of Winograd's minimal filtering."""

import numpy as np
import pytest

from netc.backends.tvm.cpu.winograd.matrices import Winograd1D
from tests.backends.tvm.graphs import noise


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("taps", range(1, 8))
def test_every_precise_algorithm_is_a_correlation(taps, stride):
    for outputs in range(1, 8):
        if (algorithm := Winograd1D(outputs, taps, stride)).is_precise:
            (_, g, a), x, w = algorithm.matrices, noise(algorithm.span), noise(taps, 1)[:, 0]
            assert len(np.unique(g, axis=0)) == algorithm.distinct
            for needed in range(1, outputs + 1):
                b, expected = algorithm.matrices_for(needed)[0], np.correlate(x, w)[::stride][:needed]
                assert np.count_nonzero(b.any(axis=1)) == algorithm.points_for(needed)
                np.testing.assert_allclose(a[:needed] @ ((g @ w) * (b @ x)), expected, atol=1e-5)
