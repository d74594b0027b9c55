"""A compiled graph at run time."""

import time
from collections.abc import Callable, Mapping

import numpy as np

from netc.backends.tvm.ir.kernel_list import HostOp
from netc.backends.tvm.lowering.executable import Executable
from netc.backends.tvm.runtime.library import Library
from netc.graph import Array, Value
from netc.graph.evaluate import compute

HostCall = Callable[
    [dict[Value, Array], dict[str, int]], None
]  # With the values and the counts known so far.


class Program:
    """A library, with NumPy between its calls where the graph needs that."""

    def __init__(self, executable: Executable, library: Library) -> None:
        self.library = library
        self.outputs = {name: y if isinstance(y, Value) else None for name, y in executable.outputs.items()}
        self.host_calls = {
            number: self._host_call(step.work, executable)
            for number, step in enumerate(executable.steps)
            if isinstance(step.work, HostOp)
        }

    def _host_call(self, host: HostOp, executable: Executable) -> HostCall:
        library, value = self.library, host.value
        reads = {x: (executable.address(tensor), tensor.shape, tensor.strides) for x, tensor in host.reads}
        result = host.writes and executable.address(host.writes)

        def host_call(known: dict[Value, Array], sizes: dict[str, int]) -> None:
            known.update({x: library.read(*place) for x, place in reads.items()})
            compute([value], known, sizes)
            if result:
                library.write(result, np.broadcast_to(known[value], value.shape))
            else:  # It outlives the arena's hold on what it may be a view of.
                known[value] = known[value].copy()

        return host_call

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        library, known, sizes = self.library, dict[Value, Array](), dict[str, int]()
        with library.running(inputs) as outputs:
            first = library.signature.setup
            for number, host_call in self.host_calls.items():
                if first < number:
                    library.call(first, number)
                host_call(known, sizes)
                first = number + 1
            library.call(first, library.signature.calls)
        return {name: outputs[name] if y is None else known[y] for name, y in self.outputs.items()}

    def profile(self, inputs: Mapping[str, Array]) -> list[float]:
        """The seconds that each step of one run takes."""
        library, known, sizes, seconds = self.library, dict[Value, Array](), dict[str, int](), []
        with library.running(inputs):
            for number in range(library.signature.setup, library.signature.calls):
                start = time.perf_counter()
                if number in self.host_calls:
                    self.host_calls[number](known, sizes)
                else:
                    library.call(number, number + 1)
                seconds.append(time.perf_counter() - start)
        return seconds
