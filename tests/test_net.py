import gc
import hashlib
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import netc
from tests.small_net import PROTOTXT, caffemodel, conv, data


def load(text=PROTOTXT, **options):
    return netc.load(text.encode(), caffemodel(), **options)


def test_importing_netc_loads_nothing_heavy():
    script = (
        "import netc, netc.cli, sys; print(*{'numpy', 'google.protobuf', 'onnx', 'rich'} & {*sys.modules})"
    )

    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_what_the_manual_names_needs_no_import_of_its_own():
    script = "import netc; netc.module.load_compiled, netc.to_caffe.save, netc.export.save, netc.load"

    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


GUEST = """
import logging, os, pickle, random, signal, sys, warnings
import numpy as np
import netc
from tests.small_net import PROTOTXT, caffemodel, data

def state():
    hooks = sys.excepthook, warnings.showwarning, [*map(signal.getsignal, signal.valid_signals())]
    settings = sys.getrecursionlimit(), [*sys.path], [*warnings.filters], dict(os.environ), os.getcwd()
    numbers = np.geterr(), random.getstate(), pickle.dumps(np.random.get_state())
    return hooks, settings, numbers, logging.root.level, [*logging.root.handlers]

before = state()
net = netc.load(PROTOTXT.encode(), caffemodel())
net.to_onnx()
for backend in "onnxruntime", "tvm":
    net.compile(backend, threads=1).run({"data": data()})
assert "tvm" in sys.modules and state() == before
"""


def test_the_library_prints_nothing_and_leaves_the_process_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setenv("NETC_CACHE", str(tmp_path))

    run = subprocess.run([sys.executable, "-c", GUEST], capture_output=True, cwd=Path(__file__).parents[1])

    assert (run.stdout, run.stderr, run.returncode) == (b"", b"", 0)


def test_threads_may_convert_at_once():
    with ThreadPoolExecutor(4) as pool:
        files = set(pool.map(lambda _: load().to_onnx().SerializeToString(), range(16)))

    assert files == {load().to_onnx().SerializeToString()}


def test_blobs_in_the_prototxt_must_fit():
    net = netc.load(Path(__file__).parents[1] / "examples/edges.prototxt", inputs={"picture": (1, 1, 5, 7)})

    with pytest.raises(netc.Error, match=r"needs \[1, 1, 1, 1\] for blob 0, but .* has \[1, 3, 1, 1\]"):
        net.lower()


def test_a_net_runs_from_bytes(backend):
    blobs = load().compile(backend, threads=1).run({"data": data()})

    assert list(blobs) == ["sum"]
    assert_allclose(blobs["sum"], 3 * conv(data()), atol=1e-5)


def test_outputs_have_their_values_after_in_place_layers(backend):
    blobs = load(outputs=["conv"]).compile(backend, threads=1).run({"data": data()})

    assert_allclose(blobs["conv"], conv(data()), atol=1e-5)


def test_dynamic_axes_take_any_size(backend):
    module = load(inputs={"data": ("N", 2, "S", "S")}).compile(backend, threads=1)

    assert module.inputs == {"data": ("N", 2, "S", "S")}
    for x in data((2, 2, 5, 5)), data((1, 2, 1, 1)):
        assert_allclose(module.run({"data": x})["sum"], 3 * conv(x), atol=1e-5)
    with pytest.raises(netc.Error, match="Axes of one name take one size"):
        module.run({"data": data((1, 2, 4, 5))})


def test_threads_may_share_a_module(backend):
    module, inputs = load().compile(backend, threads=1), [data() + i * data()[:, ::-1] for i in range(64)]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: module.run({"data": x})["sum"], inputs))

    assert_allclose(results, [3 * conv(x) for x in inputs], atol=1e-3)


def test_a_module_lets_go_of_the_weights_that_were_read(backend):
    net = load()
    view_of_the_file = weakref.ref(net.model.weights.blobs["conv"][0].base)

    module = net.compile(backend, threads=1)
    del net
    gc.collect()

    assert view_of_the_file() is None
    assert_allclose(module.run({"data": data()})["sum"], 3 * conv(data()), atol=1e-5)


@pytest.mark.parametrize("x", [data().astype(float), data().tolist(), np.asfortranarray(data()), data() > 0])
def test_any_array_of_real_numbers_is_taken(x):
    blobs = load().compile("onnxruntime", threads=1).run({"data": x})

    assert_allclose(blobs["sum"], 3 * conv(np.array(x, np.float32)), atol=1e-5)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (data(), "by name, not a ndarray"),
        ({"image": data()}, 'no array is given for the input "data".*no input called image'),
        ({"data": data()[0]}, r"takes \[1, 2, 3, 3\], but the array is \[2, 3, 3\].*batch axis"),
        ({"data": data((1, 3, 3, 2))}, r"transpose\(0, 3, 1, 2\)"),
        ({"data": data((4, 2, 3, 3))}, "--shape data=4,2,3,3"),
        ({"data": data() * 1j}, "not an array of real numbers"),
        ({"data": None}, "not an array of real numbers"),
    ],
)
def test_a_wrong_input_is_explained(inputs, message):
    with pytest.raises(netc.Error, match=f"(?s){message}"):
        load().compile("onnxruntime", threads=1).run(inputs)


def test_a_net_knows_its_sources(tmp_path):
    (tmp_path / "my nét.PROTOTXT.txt").write_text(PROTOTXT)

    net = netc.load(tmp_path / "my nét.PROTOTXT.txt")

    assert net.sources == {"my nét.PROTOTXT.txt": hashlib.sha256(PROTOTXT.encode()).hexdigest()}
    assert (net.trained, load().trained) == (False, True)


def test_the_data_layer_of_the_phase_tells_the_preprocessing():
    text = b"""
    layer { type: "Data" top: "x" transform_param { scale: 2 } include { phase: TRAIN } }
    layer { type: "Data" top: "x" transform_param { scale: 0.5 mean_value: [1, 2, 3] }
            include { phase: TEST } }"""

    steps = netc.load(text).model.preprocessing

    assert (steps.order, steps.scale, steps.mean) == ("BGR", 0.5, (1, 2, 3))


@pytest.mark.parametrize("kind", [bytearray, memoryview])
def test_any_buffer_is_taken_as_contents(kind):
    assert netc.load(kind(PROTOTXT.encode()), kind(caffemodel())).sources == load().sources


def test_converting_leaves_no_weights_for_the_garbage_collector():
    load().to_onnx()  # The first run imports modules, which leaves frames behind.
    net = load()
    view_of_the_file = weakref.ref(net.model.weights.blobs["conv"][0].base)

    gc.disable()
    try:
        net.to_onnx()
        del net
        assert view_of_the_file() is None
    finally:
        gc.enable()


TWO_GAINS = b"""input: "x" input_shape { dim: [1, 2] }
    layer { name: "a" type: "Scale" bottom: "x" top: "a" scale_param { filler { value: 2 } } }
    layer { name: "b" type: "Scale" bottom: "a" top: "b" scale_param { filler { value: 3 } } }"""


def test_weights_are_read_and_replaced_without_a_change_to_the_first_net():
    given = np.array([5.0, 7.0])
    first = netc.load(TWO_GAINS).with_weights({"a": [[1, 2]], "b": [given]})
    second = first.with_weights({"a": [-first.weights["a"][0]]})
    given[...] = 0

    results = [
        net.compile("onnxruntime").run({"x": np.ones((1, 2))})["b"].tolist() for net in (first, second)
    ]

    assert results == [[[5, 14]], [[-5, -14]]] and second.trained
    assert not first.weights["a"][0].flags.writeable
    assert not netc.load(TWO_GAINS).with_weights({"a": [[1, 2]]}).trained


@pytest.mark.parametrize(
    ("weights", "message"),
    [({"c": []}, 'no layer with weights called "c"'), ({"a": [[1]]}, "needs arrays of")],
)
def test_weights_that_do_not_fit_are_refused(weights, message):
    with pytest.raises(netc.Error, match=message):
        netc.load(TWO_GAINS).with_weights(weights)
