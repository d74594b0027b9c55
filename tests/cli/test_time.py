import re

import pytest

from netc.cli import main

NET = """
layer { name: "data" type: "Input" top: "data" input_param { shape { dim: 2 dim: 16 dim: 12 dim: 12 } } }
layer { name: "conv[1]" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 8 kernel_size: 1 } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
"""


@pytest.fixture
def model(tmp_path):
    (tmp_path / "net.prototxt").write_text(NET)
    return str(tmp_path / "net.prototxt")


@pytest.mark.parametrize(("flags", "products"), [([], 1), (["--backward"], 2)])
def test_time_lists_the_kernels_that_layers_fuse_into(model, capsys, flags, products):
    assert main(["time", model, "--iterations", "2", "--threads", "1", *flags]) == 0
    out = capsys.readouterr().out
    assert len(re.findall(r"(?m)^conv\[1\] +\w*Gemm .*%$", out)) == products
    assert re.search(r"[\d.]+ ms on tvm, the median of 2 runs", out)


def test_time_gives_a_total_on_onnxruntime(model, capsys):
    assert main(["time", model, "--backend", "onnxruntime"]) == 0
    assert re.fullmatch(r"[\d.]+ ms on onnxruntime, the median of 20 runs.\n", capsys.readouterr().out)
