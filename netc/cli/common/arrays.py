"""Named arrays in NumPy's files."""

import zipfile
import zlib
from collections.abc import Mapping
from tokenize import TokenError

import numpy as np

from netc.errors import Error, Location
from netc.files import reading, writing
from netc.graph import Array


def read_arrays(path: str, default_name: str) -> dict[str, Array]:
    """The arrays of an .npz, or the one array of an .npy under `default_name`. Nothing is unpickled."""
    with reading(path) as file:
        try:
            loaded = np.load(file)
            arrays = {default_name: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
            return {name: np.asarray(x).astype(np.float32, casting="same_kind") for name, x in arrays.items()}
        except (ValueError, TypeError, EOFError, RuntimeError, TokenError, zipfile.BadZipFile, zlib.error):
            remedy = (
                "Write one with numpy.savez(path, data=array). For pictures, use netc detect or classify."
            )
            raise Error("this is not an .npz or .npy file of real numbers", Location(path), remedy) from None


def write_arrays(path: str, arrays: Mapping[str, Array]) -> None:
    """An .npz. `numpy.savez` takes names as keywords, so it cannot store a blob called "file"."""
    with writing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
