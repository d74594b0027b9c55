"""Our own files, damaged at random. The only failure allowed is netc.Error."""

import random
import re
import warnings
from functools import cache

import pytest

import netc
from netc.frontends import caffe
from netc.ir import Source
from netc.proto import schema
from tests.mutation import mutate_bytes
from tests.small_net import PROTOTXT, caffemodel

OLD = """name: "old" input: "x" input_dim: 1 input_dim: 2 input_dim: 6 input_dim: 6
layers { layer { name: "pad" type: "padding" pad: 1 } bottom: "x" top: "padded" }
layers { layer { name: "c" type: "conv" num_output: 2 kernelsize: 3 blobs_lr: 1 } bottom: "padded" top: "c" }
layers { name: "p" type: POOLING bottom: "c" top: "p" loss_weight: 2 pooling_param { kernel_size: 2 } }
layers { name: "f" type: INNER_PRODUCT bottom: "p" top: "f" param: "w" inner_product_param { num_output: 3 } }
"""
SOLVER = 'solver_type: ADAM base_lr: 0.001 test_iter: [1, 2] net_param { layer { name: "a" } } stepvalue: 3'
WEIGHTS = caffemodel()
WORDS = [
    *'{ } < > [ ] : , ; # \\ \' " 0 -1 1e99 nan 4294967296 0x 09 true TRAIN "x" "Split" "data" é'.split(),  # noqa: SIM905
    *(
        field.name
        for message in (schema.V0LayerParameter, schema.NetParameter)
        for field in message.DESCRIPTOR.fields
    ),
    *("top", "bottom", "include", "exclude", "my_param", "input_param", "loss_weight"),
]


def mutate_text(text, rng):
    tokens = re.findall(r'"[^"]*"|[\w.]+|\S', text)
    for _ in range(rng.randint(1, 2)):
        at, other = rng.randrange(len(tokens)), rng.randrange(len(tokens))
        # Most edits put like in place of like, so that they get past the syntax.
        kind = _kind(tokens[at])
        alike = [word for word in WORDS + tokens if _kind(word) == kind]
        choices = [], [rng.choice(WORDS)], tokens[other : other + 3] + tokens[at : at + 1]
        tokens[at : at + 1] = rng.choice(choices) if rng.random() < 0.3 else [rng.choice(alike)]
    return " ".join(tokens).encode()


@cache
def _kind(word):
    return "name" if word.isidentifier() else "number" if word[-1].isdigit() else word[0]


TARGETS = {
    "prototxt": lambda rng: netc.load(mutate_text(PROTOTXT, rng)).lower(blank=True),
    "old prototxt": lambda rng: netc.load(mutate_text(OLD, rng)).lower(blank=True),
    "prototxt's bytes": lambda rng: netc.load(mutate_bytes(PROTOTXT.encode(), rng)),
    "solver": lambda rng: caffe.read_solver(mutate_text(SOLVER, rng)),
    "caffemodel": lambda rng: caffe.read_weights(Source("w", mutate_bytes(WEIGHTS, rng))),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [500, pytest.param(200_000, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("target", TARGETS)
def test_a_damaged_file_is_read_or_refused(target, count):
    refused = 0
    for seed in range(count):
        try:
            with warnings.catch_warnings(action="ignore", category=netc.InputWarning):
                TARGETS[target](random.Random(seed))
        except netc.Error as error:
            refused += "error: " in str(error)

    assert 0 < refused < count
