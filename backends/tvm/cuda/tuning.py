"""Autotuning: the ways to compute a GEMM are timed on the user's card, and the cache keeps the winner."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np

from netc.backends.tvm.codegen.cache import Cache, digest
from netc.backends.tvm.cuda.device import CudaDevice
from netc.backends.tvm.cuda.plan import Way
from netc.backends.tvm.cuda.units import images_for
from netc.backends.tvm.target import Machine

REPEATS = 20  # Launches in one CUDA graph, so that the host's time counts little.
ROUNDS = 3


def by_timing(gpu: CudaDevice, machine: Machine, contests: Sequence[Sequence[Way]]) -> list[Way]:
    cache = Cache()
    names = [
        digest((gpu.name, [[step.work for step in way] for way in ways])) if ways[1:] else ""
        for ways in contests
    ]
    winners = {"": 0} | {name: entry[0] for name in filter(None, names) if (entry := cache.read(name))}
    if untimed := {name: ways for name, ways in zip(names, contests, strict=True) if name not in winners}:
        logging.getLogger("netc").info("Timing %d of this net's products on the GPU, once.", len(untimed))
        images_for(
            machine, [step.work for ways in untimed.values() for way in ways for step in way]
        )  # All at once.
    for name, ways in untimed.items():
        winners[name] = int(np.argmin([_seconds(gpu, machine, way) for way in ways]))
        cache.write(name, bytes([winners[name]]))
    return [ways[winners[name]] for name, ways in zip(names, contests, strict=True)]


def _seconds(gpu: CudaDevice, machine: Machine, way: Way) -> float:
    """On memory of its own. What that holds does not change a GEMM's work."""
    gpu.select()
    memory = {x.storage: gpu.allocate((x.storage.size,)) for step in way for x in step.tensors}
    launches = [
        partial(gpu.load(image), [memory[x.storage].pointer + 4 * x.offset for x in step.tensors])
        for step, image in zip(way, images_for(machine, [step.work for step in way]), strict=True)
    ]

    def repeat() -> None:
        for launch in launches * REPEATS:
            launch()

    graph = gpu.record(repeat)
    return min(gpu.time(graph) for _ in range(ROUNDS))
