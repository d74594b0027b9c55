"""Small cfgs, weights for them, and real Darknet's results."""

import struct
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np

import netc
from netc.frontends import darknet
from netc.frontends.darknet.weights import Form
from netc.graph.evaluate import evaluate
from netc.ir import Source

UNIT_CASES = sorted((Path(__file__).parents[2] / "zoo" / "darknet").glob("unit-*"))


def cfg(words, net="width=8 height=8 channels=3"):
    """A cfg with a line for each word. The first layer's header is on line 5."""
    return "\n".join(f"[net] {net} {words}".split()).encode()


def translated(text, weights=None, dialect=None, partial=False):
    stored = None if weights is None else Source("net.weights", weights)
    return darknet.load(Source("net.cfg", text), stored, dialect, partial=partial)


def weights_for(text, dialect=None, version=(0, 2, 5), seed=0):
    """Random weights that keep the values near 1."""
    rng, arrays = np.random.default_rng(seed), []
    with warnings.catch_warnings(action="ignore"):
        slots = translated(text, dialect=dialect).slots
    for slot in slots:
        bound = (3 / np.prod(slot.shape[1:])) ** 0.5 if len(slot.shape) > 1 else 1
        low = 0.5 if slot.form in (Form.VARIANCE, Form.CPU_VARIANCE) else -bound
        arrays.append(rng.uniform(low, bound, slot.stored_shape).astype("<f4").tobytes())
    return struct.pack("<3iq", *version, 640) + b"".join(arrays)


def forward(text, weights, x, **options):
    """The net's one output, computed in NumPy."""
    net = netc.load(text, weights, inputs={"data": x.shape}, **options)
    [y] = evaluate(net.lower().graph, {"data": x.astype(np.float32)}).values()
    return y


def in_darknet(program, function, folder):
    """Call a function of oracle.py on a folder, in a process of its own, since Darknet aborts and prints."""
    library = Path(program).resolve().parents[1] / "lib" / "darknet" / "libdarknet.so"
    command = [sys.executable, Path(__file__).with_name("oracle.py"), library, function]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
