"""Reading .weights files that fit or do not, and writing them back."""

import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose

import netc
from netc.errors import InputWarning
from netc.graph.evaluate import evaluate
from netc.layers import lower
from netc.passes import prepare
from netc.proto.schema import TRAIN, NetState
from tests.frontends.darknet.nets import UNIT_CASES, cfg, translated, weights_for
from tests.zoo.case import Case


def detector(classes=1):
    block = "[conv] filters=4 size=3 batch_normalize=1"
    return cfg(f"{block} {block} [conv] filters={classes + 5} [yolo] classes={classes}")


WEIGHTS = weights_for(detector())
FIRST_LAYER = 20 + 4 * (4 * 4 + 4 * 27)


def loaded(network):
    return {name.partition("/")[0] for name, blobs in network.model.weights.blobs.items() if blobs}


def test_filters_are_views_of_the_file():
    [filters] = translated(detector(), WEIGHTS).model.weights.blobs["layer1"]
    assert np.shares_memory(filters, np.frombuffer(WEIGHTS, np.uint8))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (WEIGHTS[:-200], r":9: .*holds 264 weights, but this cfg needs 314: .* in layer1(.|\n)*cut short"),
        (WEIGHTS + bytes(400), r"holds 414 weights.*400 bytes are left over(.|\n)*another cfg"),
        (WEIGHTS + bytes(1), "1 bytes are left over"),
        (WEIGHTS[:FIRST_LAYER], r"run out in layer1(.|\n)*only start a training"),
        (WEIGHTS[:16] + WEIGHTS[20:], "0.2.5, decides if it has 16 bytes or 20"),
        (WEIGHTS[:18], "too few even for the header"),
    ],
    ids=range(6),
)
def test_weights_that_do_not_fit_are_refused(weights, message):
    with pytest.raises(netc.Error, match=message):
        netc.load(detector(), weights)


def test_a_connected_layer_fixes_the_size_of_the_input():
    with pytest.raises(netc.Error, match="needs the width and height that it was trained with"):
        netc.load(cfg("[conn]"), weights_for(cfg("[conn]")), inputs={"data": (1, 3, 9, 9)})


def test_the_oldest_header_holds_floats_and_a_short_counter():
    old = struct.pack("<3fi", 0.01, 0.9, 0.0005, 77) + WEIGHTS[20:]
    assert translated(detector(), old).seen == 77


@pytest.mark.parametrize("start", [lambda *files: netc.load(*files).to_onnx(), netc.solver])
@pytest.mark.parametrize(
    ("index", "value", "message"),
    [
        (0, np.nan, ":5: .*layer0.* has NaN or infinity"),
        (12, -1, ":5: .*negative variances in layer0"),
        (124 + 9, -np.inf, ":9: .*layer1.* has NaN or infinity"),
        (-1, np.inf, ":13: .*layer2.* has NaN or infinity"),
    ],
)
def test_weights_of_a_diverged_training_are_refused(index, value, message, start):
    values = np.frombuffer(WEIGHTS, "<f4", offset=20).copy()
    values[index] = value
    with pytest.raises(netc.Error, match=message):
        start(detector(), WEIGHTS[:20] + values.tobytes())


@pytest.mark.parametrize("key", ["dontload=1", "numload=1"])
def test_a_layer_that_is_not_loaded_gives_no_results(key):
    text = cfg(f"[conv] [conv] filters=2 {key}")
    translated(text, weights_for(text), partial=True)
    with pytest.raises(netc.Error, match=r":8: .*layer1 keeps untrained values"):
        netc.load(text, weights_for(text))


@pytest.mark.parametrize("size", [FIRST_LAYER + 40, len(WEIGHTS) - 8])
def test_a_training_does_not_start_from_a_file_that_was_cut_short(size):
    with pytest.raises(netc.Error, match="cut short"):
        translated(detector(), WEIGHTS[:size], partial=True)


@pytest.mark.filterwarnings("error")
def test_a_training_starts_from_the_first_layers():
    assert loaded(translated(detector(), WEIGHTS[:FIRST_LAYER], partial=True)) == {"layer0"}


@pytest.mark.parametrize(("ours", "theirs"), [(1, 80), (80, 1)])
def test_a_training_takes_the_trunk_of_a_net_with_other_classes(ours, theirs):
    with pytest.warns(InputWarning, match=":13: .*only the layers before this one"):
        network = translated(detector(ours), weights_for(detector(theirs)), partial=True)
    assert loaded(network) == {"layer0", "layer1"}


def test_a_training_does_not_start_from_another_nets_weights():
    with pytest.raises(netc.Error, match="another cfg"):
        translated(detector(), weights_for(cfg("[conv] filters=999")), partial=True)


# Darknet saves all of a layer that it loaded in part, and always with a new header.
SAVED_OTHERWISE = "dontload", "numload", "header"


@pytest.mark.filterwarnings("ignore::netc.errors.InputWarning")
@pytest.mark.parametrize(
    "folder",
    [folder for folder in UNIT_CASES if not any(word in folder.name for word in SAVED_OTHERWISE)],
    ids=lambda folder: folder.name,
)
def test_saving_gives_the_file_back(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    case = Case.load(folder)
    original, dialect = case.weights(tmp_path).read_bytes(), case.spec["dialect"].replace("die", "die-cpu")
    network = translated(case.model.read_bytes(), original, dialect)
    network.save(tmp_path / "saved", lower(prepare(network.model, NetState()), trainable=True).blobs, 2**40)

    saved = (tmp_path / "saved").read_bytes()
    assert struct.unpack("<3iq", saved[:20]) == (0, 2, 5 if dialect == "alexeyab" else 0, 2**40)
    assert_allclose(np.frombuffer(saved[20:], "<f4"), np.frombuffer(original[20:], "<f4"), 1e-6)


def test_statistics_roll_by_a_hundredth_and_only_weights_decay(tmp_path):
    text = cfg("[batchnorm] [conv] learning_rate=.5", "width=2 height=1 channels=1")
    network = translated(text, struct.pack("<3iq6f", 0, 2, 5, 0, 0, 1, 10, 4, 0, 1))
    lowered = lower(prepare(network.model, NetState(phase=TRAIN)), trainable=True)
    evaluate(lowered.graph, {"data": np.array([[[[1, 5]]]], np.float32)})
    network.save(tmp_path / "saved", lowered.blobs, 0)

    assert_allclose(np.fromfile(tmp_path / "saved", "<f4", offset=20)[2:4], [9.9 + 0.03, 3.96 + 0.08], 1e-6)
    learned = [(each.lr_mult, each.decay_mult) for each in lowered.parameters if each.lr_mult]
    assert learned == [(1, 0), (1, 0), (0.5, 1), (0.5, 0)]
