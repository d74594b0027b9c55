"""Graphs and bounds for the short precisions, and integer instructions for processors that lack them."""

import numpy as np

from netc.graph import Graph, Window, ops, originating
from tests.backends.tvm.graphs import noise

# For `error`. On noise a sum of bfloat16 products is off by 0.0023. In 8 bits that is 0.02 for weights that
# are rounded to about 7, and Winograd's transforms may make it 2.5 times as large.
TOLERANCES = {"half": 0.0023, "int8": 0.05}


def error(actual, expected):
    """The root mean square of the difference, relative to that of the result."""
    return np.sqrt(np.mean((actual - expected) ** 2) / np.mean(expected**2))


def products_in(executable):
    works = (step.work for step in executable.steps[executable.signature.setup :])
    return {work.microkernel.product for work in works if hasattr(work, "microkernel")}


def marked(x, precision):
    """The input of a layer that may run in 8 bits. Kernels ignore this grid, which would round all to 0."""
    return ops.fake_quantize(x, scale=1e9, zero_point=0) if precision == "int8" else x


def mixed_net(precision):
    """Two layers, of which the one called "int8" may run in that precision."""
    x, outputs = ops.input(name="x", shape=(48, 64)), {}
    for name, rows in ("half", x), ("int8", marked(x, precision)):
        with originating(name):
            outputs[name] = rows @ ops.as_value(noise(64, 96, seed=len(outputs)))
    return Graph({"x": x}, outputs)


def short_net(precision):
    """Winograd's convolution, and then a product that waits for its weights."""
    x = ops.input(name="x", shape=SHORT_INPUTS["x"].shape)
    y = ops.conv(marked(x, precision), ops.as_value(noise(48, 40, 3, 3)), window=Window.of((3, 3), 1, 1))
    y = marked(ops.relu(y, slope=0.1).reshape(2, -1), precision)
    return Graph({"x": x}, {"y": y @ ops.as_value(noise(y.shape[1], 8))})


SHORT_INPUTS = {"x": noise(2, 40, 11, 12)}


def emulated(code, name, element, *operands):
    """`CpuBuilder.intrinsic` in plain arithmetic, after the instruction sets' manuals."""
    *total, a, b = operands
    if ".ub." in name or "ubs" in name or "busd" in name:
        a = code.bits_as(a, "uint8")
    products = code.let(code.cast(a, "int32") * code.cast(b, "int32"))
    count = code.width(products)
    terms = 4 if "busd" in name or "sdot" in name else 2
    sums = sum(total + [code.shuffle([products], range(i, count, terms)) for i in range(terms)])
    return (
        code.cast(code.max(code.min(sums, 32767), -32768), element) if element == "int16" else code.let(sums)
    )
