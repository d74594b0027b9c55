"""A compiled module as one file: a shared library, followed by a zip of its signature and its weights.

The loader ignores what follows a library, and a zip is read from its end, so the file is both. The zip's
comment tells where its index lies, and the index where each array does, so that C++ needs no zip library.
"""

import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from netc.backends.tvm.ir.kernel import Call
from netc.backends.tvm.ir.kernel_list import HostOp
from netc.backends.tvm.ir.tensor import extent
from netc.backends.tvm.lowering.executable import Executable, Signature
from netc.backends.tvm.target import native_architectures
from netc.errors import Error, Location, warn
from netc.files import AnyPath, reading, writing
from netc.graph import Array

FORMAT = 2
_INDEX = "netc.json"


@dataclass(frozen=True)
class Table:
    """A CPU module's `calls`, the symbols of its `kernels`, and the `private` floats of each task."""

    kernels: Sequence[str]
    calls: Sequence[Call]
    private: int


@dataclass(frozen=True)
class Archive:
    """A saved module. It runs on up to so many `threads`, or on a GPU of the `gpu_arch`.

    With no `table`, its calls are compiled into the library.
    """

    library: bytes
    signature: Signature
    arrays: dict[int, Array]
    weights: dict[int, Array]
    threads: int | None
    gpu_arch: str | None
    table: Table | None


def check_savable(executable: Executable) -> None:
    for step in executable.steps:
        if isinstance(step.work, HostOp):
            remedy = "Compile the net to .onnx, or end it before that layer with --blob."
            raise Error(f'layer "{step.origin}" runs in NumPy, so a .so cannot hold it', remedy=remedy)


def save(
    executable: Executable,
    library: bytes,
    path: AnyPath,
    trained: bool,
    threads: int | None = None,
    table: Table | None = None,
) -> None:
    machine, arrays = executable.key.machine, {**executable.arrays, **executable.weights}
    index = {
        "format": FORMAT,
        "trained": trained,
        "arch": machine.arch,
        "threads": threads,
        "gpu": machine.gpu and asdict(machine.gpu),
        "library_bytes": len(library),
        "library_crc": zlib.crc32(library),
        "layout": asdict(executable.signature),
        "table": table and vars(table),
        "arrays": sorted(executable.arrays),
        "weights": sorted(executable.weights),
    }
    with writing(path) as file:
        file.write(library)
        with zipfile.ZipFile(file, "w") as archive:
            places = []
            for region, array in sorted(arrays.items()):
                with archive.open(zipfile.ZipInfo(f"{region}.npy"), "w", force_zip64=True) as member:
                    np.save(member, floats := extent(array))
                places.append((region, file.tell() - floats.nbytes, floats.size))
            text = json.dumps({**index, "places": places})
            archive.writestr(zipfile.ZipInfo(_INDEX), text)
            archive.comment = f"{file.tell() - len(text):20}{len(text):20}".encode()


def read(path: AnyPath) -> Archive:
    """A module's parts, if it is whole and this processor can run its code."""
    where, remedy = Location(str(path)), "Compile it again with netc compile."
    try:
        with reading(path) as file, zipfile.ZipFile(file) as archive:
            index = json.loads(archive.read(_INDEX))
            if index["format"] > FORMAT:
                raise Error("a newer netc compiled this module", where, "Upgrade netc.")
            arrays, weights = (
                {region: np.load(archive.open(f"{region}.npy")) for region in index[kind]}
                for kind in ("arrays", "weights")
            )
            file.seek(0)
            library = file.read(index["library_bytes"])
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError):
        raise Error("this is not a whole module of netc's", where, remedy) from None
    if not index["trained"]:
        warn("this module is untrained", where, "Compile it again, and name its weights with -w.")
    if zlib.crc32(library) != index["library_crc"]:
        raise Error("this module is damaged", where, remedy)
    if index["arch"] not in native_architectures():
        cause = f"this module is built for {index['arch']}, which this processor lacks"
        raise Error(cause, where, f"Compile it with --arch {native_architectures()[0]}.")
    layout = index["layout"]
    for blobs in layout["inputs"], layout["outputs"]:
        blobs.update({name: (region, tuple(shape)) for name, (region, shape) in blobs.items()})
    gpu, table = index.get("gpu"), index.get("table")
    parts = library, Signature(**layout), arrays, weights
    return Archive(*parts, index["threads"], gpu and gpu["arch"], table and Table(**table))
