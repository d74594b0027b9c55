"""Our own cfgs, weights and trees, mutated: the only failure allowed is a netc.Error."""

import random
import re
from contextlib import suppress

import pytest

import netc
from netc.frontends.darknet.forks import KEYS
from tests.frontends.darknet.nets import UNIT_CASES
from tests.zoo.case import Case

pytestmark = pytest.mark.filterwarnings("ignore::netc.errors.InputWarning")

VALUES = [
    *b"0 1 -1 2 3 5 -7 64 65536 2147483647 -2147483648 99999999999 1e38 1e-40 -.5 nan , 1,,2 # mish".split(),
    *[b"", b"\xff", b"9" * 5000],
]


def mutated_text(text, rng):
    lines = text.splitlines()
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, kind = rng.randrange(len(lines)), rng.choice(list(KEYS))
        headers = re.findall(r"\[(\w+)\]", b"\n".join(lines[: at + 1]).decode(errors="replace"))
        key = rng.choice(list(KEYS.get(headers[-1] if headers else kind, KEYS[kind]).owners)).encode()
        line, cut = lines[at], rng.randrange(len(lines[at]) + 1)
        lines[at : at + 1] = rng.choice(
            [
                [b""],
                [line, rng.choice(lines)],
                [line, b"[%s]" % kind.encode()],
                [line[:cut] + rng.randbytes(1) + line[cut + 1 :]],
                *[[line, key + b"=" + rng.choice(VALUES)]] * 3,
                *[[re.sub(rb"(?<=[= ])\S+$", rng.choice(VALUES), line)]] * 2,
            ]
        )
    return b"\n".join(lines)


def mutated_bytes(data, rng):
    at = rng.randrange(rng.choice([20, len(data)]))
    return data[:at] + rng.choice([b"", rng.randbytes(4) + data[at + 4 :], rng.randbytes(3) + data[at:]])


def every_case(test):
    rounds = pytest.mark.parametrize("rounds", [10, pytest.param(3300, marks=pytest.mark.exhaustive)])
    return rounds(pytest.mark.parametrize("folder", UNIT_CASES, ids=lambda folder: folder.name)(test))


def files_of(folder, scratch):
    case = Case.load(folder)
    return case.model.read_bytes(), case.weights(scratch).read_bytes()


@every_case
def test_cfgs(folder, rounds, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    (text, weights), rng = files_of(folder, tmp_path), random.Random(folder.name)
    for turn in range(rounds):
        with suppress(netc.Error):
            net = netc.load(mutated_text(text, rng), rng.choice([None, None, weights]))
            graph = net.lower(blank=True).graph
            assert graph.outputs
            if turn % 10 == 0 and all(value.size < 100_000 for value in graph.values):
                assert net.to_onnx().graph.output


@every_case
def test_weights(folder, rounds, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    (text, weights), rng = files_of(folder, tmp_path), random.Random(folder.name)
    for _ in range(rounds):
        with suppress(netc.Error):
            assert netc.load(text, mutated_bytes(weights, rng)).lower().graph.outputs


@pytest.mark.parametrize("rounds", [200, pytest.param(100_000, marks=pytest.mark.exhaustive)])
def test_trees(rounds, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, path = random.Random(0), tmp_path / "file"
    text = b"[net]\ninputs=4\n[softmax]\ntree=file"
    for _ in range(rounds):
        path.write_bytes(mutated_text(b"animal -1\nplant -1\ncat 0\ndog 0", rng))
        with suppress(netc.Error):
            assert netc.load(text).lower().graph.outputs
