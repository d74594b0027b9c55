"""NVIDIA's GPUs as a `Device`: their kernels, and the choice among them."""

from pathlib import Path

from netc.backends.tvm.cuda.convolution import conv, conv_weight_gradient, matmul
from netc.backends.tvm.cuda.loops import elementwise, pointwise, reduce
from netc.backends.tvm.cuda.pooling import max_pool, max_pool_gradient, max_pool_indices
from netc.backends.tvm.ir.kernel import CodeKey
from netc.backends.tvm.passes.pipeline import optimize
from netc.backends.tvm.target import Machine
from netc.graph import Graph, Rules

__all__ = [
    "conv",
    "conv_weight_gradient",
    "elementwise",
    "matmul",
    "max_pool",
    "max_pool_gradient",
    "max_pool_indices",
    "pointwise",
    "reduce",
    "rules",
    "run_passes",
    "write_objects",
]

rules = Rules()


def run_passes(graph: Graph, machine: Machine) -> Graph:
    return optimize(graph)


def write_objects(key: CodeKey, folder: Path) -> list[Path]:
    # That imports TVM's compiler, which a cached module does without.
    from netc.backends.tvm.cuda import codegen

    return codegen.write_objects(key, folder)
