"""Cfgs as people have them, and their usual mistakes."""

import re
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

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
        lambda text: text.replace(b"3,4", b"3,4,").replace(b"size=3", b"size=3.0\nsize=3.0"),
    ],
)
def test_a_cfg_as_people_save_it_gives_the_clean_net(saved):
    assert translated(saved(DETECTOR)).model.proto == translated(DETECTOR).model.proto


def test_a_data_file_is_read_like_a_cfg(tmp_path):
    (tmp_path / "a.data").write_bytes(b"\xef\xbb\xbfclasses = 2 # two\r\n#valid=x\r\nnames = a/b.names\r\n")
    data = read_data(tmp_path / "a.data")
    assert (data.count("classes"), data.text("names"), "valid" in data) == (2, "a/b.names", False)


@pytest.mark.parametrize(
    ("words", "meant", "message"),
    [
        ("activation=leky", "activation=relu", r':6: warning: .*takes relu(.|\n)*Did you mean "leaky"'),
        ("activation=leaky#slope", "activation=relu", r":6: (.|\n)*comment after a name"),
        ("filter=4", "", r':6: .*no key "filter"(.|\n)*Did you mean "filters"'),
        ("filters=2 filters=3", "filters=2", ":7: .*keeps the value of line 6"),
        ("filters=2.9", "filters=2", r':6: .*reads "2.9" in filters as 2'),
        ("filters", "", ":6: .*no key=value"),
        ("activation=", "activation=logistic", ":6: .*no key=value"),
        ("filters= filters=2", "filters=2", ":6: .*no key=value"),
        ("[conv] [route] layers=-1#this,that", "[conv] [route] layers=-1,0", ':8: .*"that" in layers as 0'),
        (
            "filters=6 [yolo] classes=1 anchors=3",
            "filters=6 [yolo] classes=1 anchors=3,.5",
            ":9: .*takes 0.5",
        ),
    ],
)
def test_what_darknet_reads_surprisingly_is_read_so_and_named(words, meant, message):
    with pytest.warns(InputWarning, match=message):
        layers = translated(cfg(f"[conv] {words}")).model.proto.layer
    assert layers == translated(cfg(f"[conv] {meant}")).model.proto.layer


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
    with pytest.warns(InputWarning, match=":6: .*pjreddie's Darknet ignores dilation"):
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
    with pytest.warns(InputWarning, match=r":7: .*meant today's \[reorg3d\]"):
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
