"""Where training runs."""

from dataclasses import replace

from netc.backends import Program, Target
from netc.backends.cores import usable_cores
from netc.backends.device_state import DeviceState
from netc.backends.migration import Migration
from netc.graph import Graph
from netc.train.ranks import Ranks


class Engine:
    """Builds a job's programs. If the target has no count of threads, the ranks on a machine share its cores.

    With no back end named they start on ONNX Runtime, and the `migration` moves them at the same update in
    every run. On a GPU, weights and the solver's state stay in the `device_state` until it syncs them.
    """

    def __init__(self, target: Target, ranks: Ranks | None = None) -> None:
        self.ranks, self.device_state = ranks or Ranks(), DeviceState()
        if target.threads is None and self.ranks.local_size > 1:
            target = replace(target, threads=max(usable_cores() // self.ranks.local_size, 1))
        self.migration = Migration(target, repeatable=True)

    @property
    def target(self) -> Target:
        """With the back end that is in use now."""
        return self.migration.target

    def build(self, graph: Graph) -> Program:
        return self.migration.build(graph, self.device_state)
