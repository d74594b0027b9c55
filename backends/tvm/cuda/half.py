"""Which of a plan's tensors are stored in fp16. Inputs, outputs, variables and all sums stay float32."""

from collections import Counter
from collections.abc import Iterator, Sequence

from netc.backends.tvm.cuda.gemm import Gemm
from netc.backends.tvm.cuda.loops import Map, Pack
from netc.backends.tvm.cuda.pooling import Stencil
from netc.backends.tvm.ir.elementwise import Apply, Elementwise
from netc.backends.tvm.ir.kernel import parts_of
from netc.backends.tvm.ir.kernel_list import HostOp, Step
from netc.backends.tvm.ir.tensor import Storage, Tensor
from netc.backends.tvm.lowering.copies import Scatter
from netc.graph import ops

# Through these, a relative error stays about as large as it is. They need no exact numbers, as indices do.
_SMOOTH = {ops.add, ops.mul, ops.maximum, ops.relu, ops.clip, ops.sigmoid, ops.tanh, ops.softplus, ops.mish}


def half_storages(steps: Sequence[Step]) -> set[Storage]:
    """The operands of GEMMs, which would be rounded anyway, and the maps that only lead to those.

    In conv → max pool → conv that is every map but the last, and the packed weights. What follows the last
    product, or feeds a batch's statistics, keeps all its digits.
    """
    works, tensors = [step.work for step in steps], [x for step in steps for x in step.tensors]
    users = Counter(x.storage for x in tensors)
    exact = {x.storage for step in steps if _needs_float32(step.work) for x in step.tensors}
    exact |= {x.storage for x in tensors if x.offset % 2 or not x.storage.in_arena}  # Addresses count words.
    halves = {x.tensor.storage for work in works if isinstance(work, Gemm) for x in (work.a, work.b)} - exact
    for work in reversed(works):
        for out, sources in _flows(work):
            for x in sources if out.storage in halves else ():
                users[x.storage] -= 1
                # All that is left of it is the kernel that writes it.
                if users[x.storage] == 1 and x.storage not in exact:
                    halves.add(x.storage)
    return halves


def _needs_float32(work: object) -> bool:
    return isinstance(work, HostOp | Scatter) or any(body.looks_up for body in parts_of(work, Elementwise))


def _flows(work: object) -> Iterator[tuple[Tensor, list[Tensor]]]:
    """A kernel's output, and the maps that may be rounded as much as it is."""
    match work:
        case Pack(x, out):
            yield out, [x]
        case Map(body) | Gemm(epilogue=body) | Stencil(epilogue=body):
            if all(term.op in _SMOOTH for term in body.terms if isinstance(term, Apply)):
                maps = [x for x in body.operands if x.storage.size >= body.out.size]
                yield body.out, maps + ([work.x] if isinstance(work, Stencil) else [])
