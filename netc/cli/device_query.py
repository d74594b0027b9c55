"""Describe the processor or some GPUs, as caffe device_query does."""

import ctypes
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from netc.cli.common import devices, training
from netc.errors import Error

# What Caffe lists, with the numbers of CUdevice_attribute in cuda.h.
_ATTRIBUTES = {
    "Major revision number": [75],
    "Minor revision number": [76],
    "Total shared memory per block": [8],
    "Total registers per block": [12],
    "Warp size": [10],
    "Maximum memory pitch": [11],
    "Maximum threads per block": [1],
    "Maximum dimension of block": [2, 3, 4],
    "Maximum dimension of grid": [5, 6, 7],
    "Clock rate": [13],
    "Total constant memory": [9],
    "Texture alignment": [14],
    "Number of multiprocessors": [16],
}
_ABILITIES = {"Concurrent copy and execution": 15, "Kernel execution timeout": 17}


def configure(parser: ArgumentParser) -> None:
    devices.add_gpus(parser, "GPUs by number, or all (default: the processor)")


def run(args: Namespace) -> None:
    from netc.train.log import log

    with training.logging_to_stderr(glog=True):
        log.info("Querying GPUs %s", ",".join(args.gpu or ()))
        for name, value in _of_gpus(args.gpu) if args.gpu else _of_processor():
            log.info("%-30s %s", f"{name}:", value)


def _of_processor() -> Iterator[tuple[str, object]]:
    from netc.backends.tvm.target import machine_for

    machine = machine_for()
    yield from {"Device": "CPU", "Architecture": machine.arch, "Usable cores": machine.threads}.items()


def _of_gpus(gpus: list[str]) -> Iterator[tuple[str, object]]:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        raise Error("this machine has no NVIDIA driver", remedy="Leave out --gpu.") from None

    def ask(function: str, result: Any, *arguments: int) -> Any:
        if status := getattr(driver, function)(ctypes.byref(result), *arguments):
            raise Error(f"NVIDIA's driver failed in {function}, with the status {status}")
        return result.value

    count = 0 if driver.cuInit(0) else ask("cuDeviceGetCount", ctypes.c_int())
    for number in range(max(count, 1)) if gpus == ["all"] else map(int, gpus):
        if number >= count:
            raise Error(f"there is no GPU {number}: this machine has {count}, counted from 0")
        gpu = ask("cuDeviceGet", ctypes.c_int(), number)
        yield "Device id", number
        yield "Name", ask("cuDeviceGetName", ctypes.create_string_buffer(256), 256, gpu).decode()
        yield "Total global memory", ask("cuDeviceTotalMem_v2", ctypes.c_size_t(), gpu)
        for name, attributes in _ATTRIBUTES.items():
            yield (
                name,
                ", ".join(str(ask("cuDeviceGetAttribute", ctypes.c_int(), x, gpu)) for x in attributes),
            )
        for name, attribute in _ABILITIES.items():
            yield name, "Yes" if ask("cuDeviceGetAttribute", ctypes.c_int(), attribute, gpu) else "No"
