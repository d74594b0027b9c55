"""The usual mistakes with Caffe's files, each with a message of its own."""

import gzip
import re
import tracemalloc

import numpy as np
import pytest

import netc
from netc.errors import MOST_REPORTED
from tests.frontends.darknet.nets import cfg
from tests.layers.nets import input_layer, layer
from tests.small_net import BLOBS, PROTOTXT, caffemodel

TEXT = PROTOTXT.encode()
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"


def refusal(model=TEXT, weights=None, **options):
    with pytest.raises(netc.Error) as caught:
        netc.load(model, weights, **options).lower()
    return str(caught.value)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "this file is empty"),
        (LFS, "git lfs pull"),
        (b"\n\n<!DOCTYPE html>\n<html>", "a web page"),
        (b"PK\x03\x04\x14\x00", "a zip archive"),
        (gzip.compress(TEXT), "gzip"),
    ],
    ids=["empty", "LFS", "HTML", "zip", "gzip"],
)
def test_a_failed_download_is_recognised_as_model_or_as_weights(contents, message):
    assert message in refusal(contents)
    assert message in refusal(TEXT, contents)


def test_model_and_weights_swapped():
    assert "comes first, and then its weights" in refusal(caffemodel(), TEXT)
    assert "a text file, not weights" in refusal(TEXT, TEXT)


def test_a_file_that_cannot_be_read(tmp_path):
    assert "absent.prototxt: error: cannot read this file" in refusal(tmp_path / "absent.prototxt")
    assert "Is a directory" in refusal(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", [PROTOTXT, "[net]\nwidth=4\nheight=4\nchannels=1\n[maxpool]\nsize=2\n"])
def test_a_model_saved_as_utf_16_is_the_same_net(text, encoding):
    saved = f"\N{BYTE ORDER MARK}{text}".replace("\n", "\r\n").encode(encoding)

    assert netc.load(saved).proto == netc.load(text.encode()).proto
    assert "not the text of a model" in refusal(saved[:-1])


def test_a_solver_in_place_of_a_net():
    assert "This looks like a solver" in refusal(b'net: "train.prototxt"\nbase_lr: 0.1')


def test_a_renamed_layer():
    assert re.search(
        r'(?s):4:3: error: .*"conv" has no weights.*Did you mean "conv1"',
        refusal(TEXT, caffemodel({"conv1": BLOBS["conv"]})),
    )


def test_the_weights_of_another_net():
    other = {"conv": [np.zeros((4, 3, 5, 5), np.float32), np.zeros(4, np.float32)]}

    assert re.search(r"needs \[1, 2, 1, 1\].*has \[4, 3, 5, 5\]", refusal(TEXT, caffemodel(other)))


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (
            "kernel_size",
            "kernel_sise",
            r':5:37: error: convolution_param has no field "kernel_sise".*"kernel_size"',
        ),
        (
            "convolution_param",
            "convolution_params",
            r':5:3: error: a layer has no field.*"convolution_param"',
        ),
        ('top: "twice"', 'tpo: "twice"', r':8:\d+: error: a layer has no field "tpo".*"top"'),
        ('type: "ReLU"', 'typ: "ReLU"', r':7:\d+: error: a layer has no field "typ".*"type"'),
        ('"ReLU"', '"Relu"', r':7:\d+: error: .*"Relu".*Did you mean "ReLU"'),
        ('bottom: "twice"', 'bottom: "twise"', r':9:52: error: layer "sum" reads "twise".*"twice"'),
        ('bottom: "data"', 'bottom: "twice"', r'Layer "twice", on line 8, produces it too late'),
        ("scale: 2 }", "scale: 2 } include { phase: TRAIN }", "does not belong to the phase TEST"),
        ('top: "twice"', 'top: "conv"', r'reads "twice", which no earlier layer produces'),
        ('top: "sum" }', 'top: "data" }', r'produces "data", and so does "input" on line 2'),
        ('top: "sum" }', 'top: "conv" }', r'works in place on "conv", which another layer reads too'),
        ("scale: 2 }", "scale: 2 } blobs_lr: 1", "lr_mult"),
        ("kernel_size: 1 }\n}", "kernel_size: 1 }", ":3:1: error: this block is never closed"),
    ],
)
def test_a_slip_in_the_prototxt(right, wrong, message):
    assert re.search(message, refusal(PROTOTXT.replace(right, wrong).encode()), re.DOTALL)


def test_unknown_fields_are_all_reported_at_once():
    text = PROTOTXT.replace("num_output", "outputs").replace("scale", "factor")

    assert re.findall(r":(\d+):\d+: error", refusal(text.encode())) == ["5", "8"]


def test_unknown_fields_do_not_matter_in_layers_that_are_left_out():
    in_training = PROTOTXT.replace('"Dropout"', '"Dropout" vendor_param { x: 1 }')
    after_the_cut = PROTOTXT.replace("scale: 2", "factor: 2")

    assert list(netc.load(in_training.encode()).lower().graph.outputs) == ["sum"]
    assert list(netc.load(after_the_cut.encode(), outputs=["conv"]).lower().graph.outputs) == ["conv"]
    assert "vendor_param" in refusal(in_training.encode(), phase="train")


def test_a_forks_choice_of_algorithm_is_harmless():
    text = PROTOTXT.replace("num_output", "cudnn_convolution_algo_seeker: FINDEX num_output")
    text += "default_forward_type: FLOAT16 eltwise_mem_sharing: true reduce_buckets: 2 "
    text += "global_grad_scale: 0.09 global_grad_scale_adaptive: true"

    assert list(netc.load(text.encode()).lower().graph.outputs) == ["sum"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": ["summ"]}, 'Did you mean "sum"'),
        ({"inputs": {"dta": (1, 2, 3, 3)}}, 'Did you mean "data"'),
        ({"inputs": {"data": (1, 2.5)}}, "a whole number or a name for each axis"),
        ({"inputs": {"data": np.zeros((1, 2))}}, "a whole number or a name for each axis"),
        ({"level": 1 << 40}, "whole number of 32 bits"),
        ({"phase": "deploy"}, "Choose train or test"),
        ({"dialect": "pjreddie"}, 'Caffe has no dialect "pjreddie"'),
    ],
)
def test_a_wrong_option(options, message):
    assert message in refusal(**options)


def test_the_limits_on_size(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(3 << 30)

    assert "limit of 16 MiB" in refusal(tmp_path / "huge")
    assert "limit of 2048 MiB" in refusal(TEXT, tmp_path / "huge")
    assert "limit of 20,000" in refusal(b"layer { }\n" * 20_001)


def test_a_net_far_deeper_than_pythons_stack_is_lowered():
    text = TEXT + b'layer { type: "TanH" bottom: "sum" top: "sum" }\n' * 3000

    assert len(netc.load(text).lower().graph.values) > 3000


@pytest.mark.parametrize("text", [b"layer: [%s{}]" % (b"{}," * 20_000), b"layer # why\n{}" * 20_001], ids=len)
def test_the_limit_on_layers_holds_in_every_spelling(text):
    assert "limit of 20,000" in refusal(text)


POOLED = layer("Pooling", "x", "y mask", "pooling_param { kernel_size: 101 }")
HUGE = {
    "values from fillers": cfg("[connected] output=10000 " * 30),
    "cells in its kernel": cfg("[local] size=101", "width=101 height=101 channels=1"),
    "windows of its pooling": (input_layer(x=(1, 1, 200, 200)) + POOLED + layer("Upsample", "y mask", "z")),
    "time steps": input_layer(x=(10_001, 1), c=(10_001, 1))
    + layer("RNN", "x c", "y", "recurrent_param { num_output: 1 }"),
    "cannot index": input_layer(a=(1, 4), b=(1, 10**8), c=(1, 2, 4))
    + layer("DetectionOutput", "a b c", "y", f"detection_output_param {{ num_classes: {10**8} }}"),
}


@pytest.mark.parametrize("what", HUGE)
def test_a_net_past_a_limit_is_refused_before_the_memory_is_taken(what):
    text = HUGE[what]
    tracemalloc.start()
    try:
        message = refusal(text.encode() if isinstance(text, str) else text)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert re.search(rf":\d+: error: .*{what}.* the limit is", message)
    assert peak < 100 << 20


@pytest.mark.parametrize(
    "text",
    [
        cfg(" ".join(f"[a{i}]" for i in range(100))),
        b"layer { type: 'ReLU' %s }" % b" ".join(b"a%d: 1" % i for i in range(100)),
        b"".join(b"layer { bottom: 'a%d' }" % i for i in range(100)),
        b"".join(b"layer { type: 'a%d' }" % i for i in range(100)),
    ],
    ids=["sections", "fields", "bottoms", "types"],
)
def test_a_flood_of_faults_is_cut_short(text):
    assert refusal(text).count("error: ") == MOST_REPORTED


def test_a_models_text_in_place_of_its_path():
    assert "Give a file's contents as bytes" in refusal(PROTOTXT)


def test_a_python_layers_module_is_never_imported(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "proposal_layer.py").write_text("raise SystemExit")

    for module, message in ("proposal_layer", "does not support"), ("rpn.proposal_layer", "but takes 3"):
        fields = f'python_param {{ module: "{module}" layer: "ProposalLayer" }}'
        assert message in refusal(TEXT + layer("Python", "sum", "y", fields).encode())
