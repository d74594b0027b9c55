"""Cfgs as people have them, and their usual mistakes."""

import re
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import netc
from netc.errors import InputWarning
from netc.frontends.darknet.cfg import read_data
from tests.frontends.darknet.nets import cfg, forward, translated, weights_for

HEAD = "[yolo] mask=0,1 anchors=1,2,3,4 num=2 classes=3"
DETECTOR = cfg(f"[convolutional] filters=16 size=3 pad=1 activation=leaky [route] layers=-1 {HEAD}")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: b"# caf\xe9\n" + text.replace(b"\n", b"\n\n ; \xfcber\n"),
        lambda text: text.replace(b"=", b"\t= ").replace(b",", b",  "),
        lambda text: text.replace(b"=", "\N{NO-BREAK SPACE}=".encode()),
        lambda text: re.sub(rb"(?m)([\d\]])$", rb"\1 # a comment", text),
        lambda text: text.replace(b"filters=16", b"filters=16 // 2 * (3 + 5)"),
        lambda text: text.replace(b"3,4", b"3,4,").replace(b"size=3", b"size=3.0\nsize=3.0"),
    ],
)
def test_a_cfg_as_people_save_it_gives_the_clean_net(saved):
    assert translated(saved(DETECTOR)).model.proto == translated(DETECTOR).model.proto


def test_a_data_file_is_read_like_a_cfg(tmp_path):
    (tmp_path / "a.data").write_bytes(b"\xef\xbb\xbfclasses = 2 # two\r\n#valid=x\r\nnames = a/b.names\r\n")
    data = read_data(tmp_path / "a.data")
    assert (data.count("classes"), data.text("names"), "valid" in data) == (2, "a/b.names", False)


TWO_READINGS = [
    ("activation=leky", "activation=relu", r'(?s):6: .*Did you mean "leaky".*write activation=relu'),
    ("activation=h_swish", "activation=relu", r"(?s):6: .*The choices are .*write activation=relu"),
    ("activation=leaky#slope", "activation=relu", r"(?s):6: .*for leaky, give it a line of its own"),
    ("Stride=2", "", r'(?s):6: .*no key "Stride".*Did you mean "stride".*remove the line'),
    ("stride:2", "", r'(?s):6: .*no "="|no key=value'),
    ("stride=2 stride=3", "stride=2", ":7: .*line 6"),
    ("stride=2,1", "stride=2", r':6: .*reads "2,1" in stride as 2'),
    ("filters=2.9", "filters=2", r':6: .*reads "2.9" in filters as 2'),
    ("[conv] [route] layers=-1#this,that", "[conv] [route] layers=-1,0", ":8: .*1 more number"),
    ("[conv] [route] layers=-1#was-1,1", "[conv] [route] layers=-1,1", ":8: .*1 more number"),
    ("cbn=0 dilation=1 [shortcut] from=0 alpha=2", "[shortcut] from=0", ":10: .*reads alpha"),
    ("filters=6 [yolo] classes=1 nms_kind=diou", "filters=6 [yolo] classes=1", ":9: .*takes default"),
]


@pytest.mark.parametrize(("words", "meant", "message"), TWO_READINGS)
def test_a_key_with_two_readings_is_refused(words, meant, message):
    with pytest.raises(netc.Error, match=message):
        translated(cfg(f"[conv] {words}"))


@pytest.mark.parametrize(("words", "meant", "message"), TWO_READINGS)
def test_a_dialect_chooses_darknets_reading(words, meant, message, recwarn):
    layers = translated(cfg(f"[conv] {words}"), dialect="alexeyab").model.proto.layer
    assert any(re.search(message, str(warning.message)) for warning in recwarn)
    assert layers == translated(cfg(f"[conv] {meant}")).model.proto.layer


@pytest.mark.parametrize(
    ("words", "meant", "message"),
    [
        ("filters", "", ":6: .*no key=value"),
        ("activation=", "activation=logistic", ":6: .*no key=value"),
        ("filters= filters=2", "filters=2", ":6: .*no key=value"),
        ("[max] pad=1", "[max]", ':7: .*no key "pad", and Darknet ignores it\n.*$'),
        ("learning_rate=2 learning_rate=3", "learning_rate=2", ":7: .*keeps the value of line 6"),
        (
            "filters=6 [yolo] classes=1 anchors=3",
            "filters=6 [yolo] classes=1 anchors=3,.5",
            ":9: .*takes 0.5",
        ),
    ],
)
def test_what_has_only_darknets_reading_is_read_so_and_named(words, meant, message):
    with pytest.warns(InputWarning, match=message):
        layers = translated(cfg(f"[conv] {words}")).model.proto.layer
    assert layers == translated(cfg(f"[conv] {meant}")).model.proto.layer


def test_weights_that_fit_settle_a_key_that_decides_their_size():
    text, grouped = cfg("[conv] filters=3 group=3"), cfg("[conv] filters=3 groups=3")
    with pytest.warns(InputWarning, match='Did you mean "groups"'):
        translated(text, weights_for(cfg("[conv] filters=3")))
        with pytest.raises(netc.Error, match="holds 6 weights"):
            translated(text, weights_for(grouped))


def test_a_doubt_about_training_stops_only_a_training():
    text = DETECTOR + b"\niou_loss=siou"
    with pytest.warns(InputWarning, match="siou"):
        translated(text)
    with pytest.raises(netc.Error, match=r"(?s)ciou.*write iou_loss=iou"):
        translated(text, partial=True)


@pytest.mark.parametrize("dialect", [None, "alexeyab", "pjreddie"])
def test_silu_is_swish(dialect):
    text, x = cfg("[conv] activation=silu", "width=2 height=1 channels=1"), np.array([[[[-2, 3]]]])
    weights = weights_for(text)[:20] + np.array([0, 1], "<f4").tobytes()
    assert_allclose(forward(text, weights, x, dialect=dialect), x / (1 + np.exp(-x)), 1e-6)


def test_a_pool_may_have_a_stride_for_each_axis():
    text, x = cfg("[max] size=2 stride=2,1 strideW=1 strideH=2 padding=0"), np.arange(36).reshape(1, 3, 4, 3)
    assert_array_equal(forward(text, None, x), x[..., 1::2, 1:])


@pytest.mark.parametrize("kind", ["deformableconvolutional", "route_rhalf", "implicit_2d", "extract"])
def test_another_forks_section_is_not_taken_for_a_misspelling(kind):
    with pytest.raises(netc.Error, match="from a fork that netc lacks, add it with a plug-in"):
        translated(cfg(f"[{kind}]"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"[conv] filters=255 {HEAD}", r":6: .*\(3 classes \+ 5\) x 2 anchors = 16(.|\n)*Set filters=16"),
        ("[conv] filters=9 [region] classes=1 num=5", r":6: (.|\n)*Set filters=30"),
        ("[conn] output=9 [detection] coords=4 side=2", r":6: (.|\n)*Set output=24"),
        ("[conv] filters=6 [yolo] classes=1 mask=3", ":9: .*mask names anchor 3"),
        ("[conv] filters=6 [yolo] classes=1 [conv] filters=7 [yolo] classes=2", ":8: .*1 classes.*has 2"),
        ("[conv] [route] layers=-1,7", r":7: .*names layer 7(.|\n)*Give 0 to 0, or -1 to -1"),
        ("[conv] [shortcut] from=-2", ":7: .*names layer -1"),
        ("[conv] [route]", ':6: .*"layers" is missing'),
        ("[conv] filters=4 [route] layers=0 groups=2 group_id=2", ":10: .*the last is 1"),
        ("[conv] filters=4 groups=2", ":7: .*3 input channels and 4 filters"),
        ("[convolutinal] [maxpol]", r':5: (.|\n)*"convolutional"(.|\n)*:6: (.|\n)*"maxpool"'),
        ("[softmax] spatial=1", ":6: .*on a CPU"),
        ("[max] maxpool_zero_nonmax=1", ":6: .*on a CPU"),
        ("[max] stride=2 antialiasing=1 [route] layers=0", ":9: .*antialiased"),
        ("[conv] [net]", ":6: .*only once"),
        ("[conv] stride=0", ":6: .*at least 1"),
        ("[conv] size=9", ":6: .*empty output"),
        ("[conv] size=3 dilation=2", ":7: .*garbage"),
        ("[conn] activation=mish", ":6: .*only zeros"),
        ("[reorg] stride=3", ":6: .*does not divide"),
        ("[conv] filters=2000000000", ":5: .*the limit"),
        ("[conv] filters=99999999999", ":6: .*too large"),
        ("[softmax] tree=absent.tree", ":6: .*cannot find absent.tree"),
        ("", ":1: .*no layers"),
        pytest.param("[empty] " * 20_001, "more than 20000 sections", id="too many sections"),
    ],
)
def test_a_mistake_is_named_with_its_line(words, message):
    with pytest.raises(netc.Error, match=message):
        translated(cfg(words))


@pytest.mark.parametrize("join", ["[route] layers=-1,0 [conv]", "[sam] from=0", "[shortcut] from=0"])
def test_a_size_that_the_strides_do_not_divide(join):
    text = cfg(f"[conv] [max] stride=2 [max] stride=2 [upsample] stride=4 {join}")
    netc.load(text)
    with pytest.raises(
        netc.Error, match=r":13: (.|\n)*height is 10: make it a multiple of 4, such as 8 or 12"
    ):
        netc.load(text, inputs={"data": (1, 3, 10, 8)})


@pytest.mark.parametrize(
    ("words", "version", "dialect"),
    [
        ("[conv]", (0, 1, 0), "alexeyab"),
        ("[conv]", (0, 2, 5), "alexeyab"),
        ("[conv]", (0, 2, 0), "pjreddie"),
        ("[conv] activation=mish", (0, 2, 0), "alexeyab"),
        ("mosaic=1 [conv]", (0, 2, 0), "alexeyab"),
        ("[conv] [local_avgpool]", (0, 2, 0), "alexeyab"),
        ("[conv] [shortcut] from=0 alpha=2", (0, 2, 5), "pjreddie"),
        ("[conv] [max] stride=2 [shortcut] from=0", (0, 2, 5), "pjreddie"),
        ("mosaic=1 letter_box=1 [conv] [l2norm]", (0, 2, 5), "pjreddie"),
    ],
)
def test_the_fork_is_told_from_the_cfg_and_then_from_the_header(words, version, dialect):
    weights = weights_for(cfg(words), version=version)
    with warnings.catch_warnings(action="ignore"):
        model = translated(cfg(words), weights if version[1] > 1 else weights[:16] + weights[20:]).model
    assert model.dialect == dialect


def test_the_other_forks_words_are_reported():
    with pytest.warns(InputWarning, match=":6: .*reads dilation, but this cfg is read as pjreddie's"):
        translated(cfg("[conv] dilation=2"), dialect="pjreddie")
    with pytest.raises(netc.Error, match=r":5: .*\[l2norm\] exists only in pjreddie's"):
        translated(cfg("[l2norm]"), dialect="alexeyab")
    with pytest.raises(netc.Error, match='Did you mean "alexeyab"'):
        translated(cfg("[conv]"), dialect="AlexeyAb")


def test_beside_reorg_old_the_names_mean_what_they_did_then():
    x = np.arange(4 * 8 * 8).reshape(1, 4, 8, 8)
    then, now = (
        cfg(f"[{first}] stride=2 [{second}] stride=2", "width=8 height=8 channels=4")
        for first, second in [("reorg_old", "reorg"), ("reorg", "reorg3d")]
    )
    assert_array_equal(forward(then, None, x), forward(now, None, x))


def test_a_tree_is_found_beside_its_cfg(tmp_path):
    (tmp_path / "two.tree").write_text("a -1\r\nb -1\r\n\r\n")
    (tmp_path / "net.cfg").write_bytes(cfg(r"[softmax] tree=data\two.tree", "inputs=2"))
    assert_array_equal(forward(tmp_path / "net.cfg", None, np.zeros((1, 2))), [[0.5, 0.5]])


def test_common_sections_become_caffes_own_layers():
    text = cfg(
        "[conv] batch_normalize=1 activation=leaky [max] stride=2 [shortcut] from=-1 [avg] [soft] [cost]"
    )
    net = netc.load(text)
    types = "Input Convolution BatchNorm Scale ReLU Pooling Split Eltwise Pooling Flatten Softmax"
    assert [layer.type for layer in net.proto.layer] == types.split()
    assert list(net.lower().graph.outputs) == ["layer4"]
