from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

from netc.cli import main
from netc.module import load_compiled

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_edge_detector_measures_the_slope_of_a_ramp(tmp_path, capsys):
    y, x = np.mgrid[:5, :7]
    ramp = np.broadcast_to(3 * x + 4 * y, (1, 3, 5, 7))
    output = tmp_path / "edges.onnx"

    main(["compile", str(EXAMPLES / "edges.prototxt"), "-o", str(output), "--shape", "picture=N,3,H,W"])

    assert "warning" not in capsys.readouterr().err
    # Sobel's kernel multiplies a slope by 8.
    assert_allclose(load_compiled(output).run({"picture": ramp})["edges"], np.full((1, 1, 3, 5), 40), 1e-5)
