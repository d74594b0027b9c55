import tracemalloc

import numpy as np
import onnx
import pytest

import netc
from netc.backends import Target, onnxruntime
from netc.backends.onnx import Style, convert
from netc.graph import Graph, ops
from tests.graph.primitive_cases import noise


def chain(weights):
    x = y = ops.input(name="x", shape=(1, len(weights[0])))
    for w in weights:
        y = y @ ops.as_value(w) + 1
    return convert(Graph({"x": x}, {"y": y}), Style())


def test_a_streamed_file_holds_what_protobuf_would_write(tmp_path):
    file = chain([noise(37, 64), noise(64, 3), noise(3, 1)])
    file.save(tmp_path / "net.onnx")
    assert onnx.load(tmp_path / "net.onnx") == file.proto()


def test_saving_holds_one_array_at_a_time(tmp_path):
    weights = [np.ones((256, 256), np.float32) for _ in range(16)]
    file = chain(weights)

    tracemalloc.start()
    file.save(tmp_path / "net.onnx")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 2 * weights[0].nbytes


@pytest.mark.parametrize("asked", [True, False])
def test_weights_go_beside_the_file_if_asked_or_too_large(asked, tmp_path, monkeypatch):
    if not asked:
        monkeypatch.setattr("netc.backends.onnx.file.LARGEST_MESSAGE", 20_000)
    first, second, x = noise(37, 64), noise(64, 99), noise(1, 37)
    (tmp_path / "old").mkdir()
    chain([first, second]).save(tmp_path / "old" / "net.onnx", asked)
    path = (tmp_path / "old").rename(tmp_path / "new") / "net.onnx"

    onnx.checker.check_model(path, full_check=True)
    assert path.stat().st_size < 2000 < path.with_name("net.onnx.data").stat().st_size
    y = onnxruntime.load(path, Target(threads=1)).run({"x": x})["y"]
    np.testing.assert_allclose(y, (x @ first + 1) @ second + 1, atol=1e-3)


def test_a_file_is_kept_if_its_new_weights_cannot_be_written(tmp_path):
    path = tmp_path / "net.onnx"
    path.write_text("the old one")
    (tmp_path / "net.onnx.data").mkdir()
    with pytest.raises(netc.Error, match=r"net\.onnx\.data"):
        chain([noise(37, 64)]).save(path, external=True)
    assert path.read_text() == "the old one"


@pytest.mark.exhaustive
def test_more_than_2_gb_of_weights_run_and_are_saved(tmp_path):
    x = ops.input(name="x", shape=(1, 8192))
    blocks = [x @ ops.as_value(np.broadcast_to(np.float32(i), (8192, 8192))) for i in range(9)]
    graph, ones = Graph({"x": x}, {"y": sum(blocks)}), {"x": np.ones(x.shape, np.float32)}
    assert (onnxruntime.build(graph, Target(threads=1)).run(ones)["y"] == 36 * 8192).all()

    convert(graph, Style()).save(tmp_path / "net.onnx")
    assert (onnxruntime.load(tmp_path / "net.onnx", Target(threads=1)).run(ones)["y"] == 36 * 8192).all()
    (tmp_path / "net.onnx.data").unlink()
