"""What the recorded cases cannot show: dynamic sizes, lasting state, the IR as text, and GPU-only keys."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import netc
from netc.cli import main
from netc.graph.evaluate import evaluate
from tests.frontends.darknet.nets import UNIT_CASES, cfg, forward, weights_for
from tests.zoo.case import TOLERANCE, Case

CONV = "[conv] filters=8 size=3 pad=1 activation=leaky"
ANCHORS = "classes=3 anchors=3,5"


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


@pytest.mark.parametrize(
    "words",
    [
        f"[max] stride=2 [max] size=2 [upsample] [route] layers=-1,0 groups=2 {CONV} [yolo] {ANCHORS}",
        f"[conv] filters=12 [Gaussian_yolo] {ANCHORS} scale_x_y=1.1 yolo_point=left_top",
        f"[reorg] stride=2 {CONV} [region] {ANCHORS} softmax=1",
        "[reorg3d] stride=2 [reorg] stride=2 reverse=1 [crop] crop_height=5 crop_width=4",
        "[conv] stride=2 filters=4 [shortcut] from=0 alpha=2 [route] layers=0 [shortcut] from=1 beta=3",
        "[avg] [scale_channels] from=0 [conv] [scale_channels] from=2 scale_wh=1",
        f"{CONV} antialiasing=1 stride=2 coordconv=1 [local_avg] size=3 [max] maxpool_depth=1 out_channels=3",
        "[upsample] stride=-2 [lrn] [crnn] hidden=2 pad=1 [softmax] groups=2",
    ],
)
def test_one_dynamic_net_equals_static_ones(words):
    text = cfg(f"{CONV} {words}")
    weights = weights_for(text)
    module = netc.load(text, weights, inputs={"data": ("N", 3, "H", "W")}).compile("onnxruntime", threads=1)
    for shape in (1, 3, 8, 8), (3, 3, 12, 20):
        [y] = module.run({"data": noise(*shape)}).values()
        assert_allclose(y, forward(text, weights, noise(*shape)), 1e-4, 1e-5)


def test_recurrent_state_lasts_from_run_to_run(backend):
    text = cfg("[rnn] output=3 hidden=4 [gru] output=3 [lstm] output=2", "inputs=5 time_steps=4")
    weights, x = weights_for(text), noise(4, 5)
    module = netc.load(text, weights).compile(backend, threads=1)
    one_by_one = [module.run({"data": row[None]})["layer2"][0] for row in x]
    assert_allclose(one_by_one, forward(text, weights, x), 1e-4, 1e-6)


def test_coordconv_overwrites_three_channels():
    text = cfg("[conv] filters=4 coordconv=1")
    y = forward(text, weights_for(text), noise(1, 3, 2, 4))
    assert_allclose(y[0, :3, 0, 1], [-0.5, -1, 1.25**0.5], 1e-6)


def test_a_bottleneck_feeds_every_gate():
    text = cfg("[conv_lstm] size=1 bottleneck=1 lstm_activation=linear", "width=1 height=1 channels=1")
    # Each part has a bias, and then a weight for each input: h and x for the bottleneck.
    weights = weights_for(text)[:20] + np.array([1, 9, 2, 0, 9, 0, 1, 0, 2, 0, -1], "<f4").tobytes()
    neck = 1 + 2 * 0.5
    expected = 2 * neck / (1 + np.exp(-neck)) / (1 + np.exp(neck))
    assert_allclose(forward(text, weights, np.full((1, 1, 1, 1), 0.5)), expected, 1e-6)


def test_background_competes_with_the_classes():
    text = cfg("[region] classes=2 softmax=1 background=1", "width=1 height=1 channels=7")
    x = np.log([1, 1, 1, 1, 5, 2, 3]).reshape(1, 7, 1, 1)
    assert_allclose(forward(text, None, x), [[[0.5, 0.5, 0.5, 0.5, 1, 0.2, 0.3]]], 1e-6)


@pytest.mark.parametrize("folder", UNIT_CASES, ids=lambda folder: folder.name)
def test_the_ir_as_prototxt_means_the_same(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    case, model, ir = Case.load(folder), tmp_path / "net.cfg", tmp_path / "ir.prototxt"
    steps = b"[net]\ntime_steps=%d" % case.spec.get("time_steps", 1)
    model.write_bytes(case.model.read_bytes().replace(b"[net]", steps))
    options = ["-w", case.weights(tmp_path), "--dialect", case.spec["dialect"].replace("die", "die-cpu")]
    assert main(list(map(str, ["compile", model, *options, "-o", ir]))) == 0

    inputs = case.inputs()
    net = netc.load(ir, ir.with_suffix(".caffemodel"), outputs=case.spec["outputs"]).fitted_to(inputs)
    for name, blob in evaluate(net.lower().graph, inputs).items():
        assert case.error(name, blob) <= TOLERANCE
