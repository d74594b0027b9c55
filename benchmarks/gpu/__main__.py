"""Build a bundle for a machine with a GPU. Run it there as `python BUNDLE.zip`.

That machine needs the same version of Python, NumPy and, for the comparison, PyTorch. It needs no network,
no TVM compiler and no CUDA toolkit.
"""

import importlib.util
import json
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from benchmarks.gpu.jobs import BundleEngine, Job
from benchmarks.nets import Model, parser_for
from netc.backends import GPU_PRECISIONS, Target, tvm
from netc.backends.tvm.cuda.device import toolkit_folders
from netc.backends.tvm.lowering.executable import Executable
from netc.backends.tvm.target import native_architectures

PACKAGES = (
    "netc",
    "netc.proto",
    "netc.frontends",
    "netc.backends",
    "benchmarks",
    "tvm_ffi",
    "tvm_ffi_orcjit",
    "google",
)

# Libraries cannot be loaded from a zip. Without a package called tvm, netc looks for the runtime by name.
MAIN = """\
import os, subprocess, sys, tempfile, zipfile

with tempfile.TemporaryDirectory() as folder:
    zipfile.ZipFile(sys.argv[0]).extractall(folder)
    os.chmod(f"{folder}/cache", 0o700)
    paths = os.pathsep.join(filter(None, [f"{folder}/lib", os.environ.get("LD_LIBRARY_PATH")]))
    environment = {**os.environ, "NETC_CACHE": f"{folder}/cache", "LD_LIBRARY_PATH": paths}
    environment["TVM_FFI_DISABLE_TORCH_C_DLPACK"] = "1"  # Beside PyTorch it would compile an extension.
    command = [sys.executable, *["-S"] * sys.flags.no_site, "-m", "benchmarks.gpu.measure"]
    sys.exit(subprocess.run(command, cwd=folder, env=environment).returncode)
"""


class Compiled(Exception):
    """Ends a job at the point where it would need the device."""


def compile_only(executable: Executable, *_: object) -> None:
    tvm.precompile(executable)
    raise Compiled


def fill_cache(job: Job, engines: list[BundleEngine]) -> None:
    graph, batch = job.graph(), job.model.shape[0]
    for engine in engines:
        print(
            f"Compiling {job.name}, batch {batch}, for {engine.target.arch} in {engine.target.precision}",
            file=sys.stderr,
        )
        with suppress(Compiled):
            engine.build(graph) if graph else job.solver(engine).step(job.batch)


def place_of(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    assert spec, name
    return Path(next(iter(spec.submodule_search_locations or [spec.origin or ""])))


def add_runtime(folder: Path) -> None:
    unwanted = shutil.ignore_patterns("__pycache__", "include", "src", "3rdparty")
    for name in PACKAGES:
        shutil.copytree(place_of(name), folder / name.replace(".", "/"), ignore=unwanted, dirs_exist_ok=True)
    shutil.copy(place_of("typing_extensions"), folder)
    for name in "apache-tvm", "apache-tvm-ffi":  # The first one's version is part of the cache's keys.
        source = metadata.distribution(name)
        record = folder / f"{name.replace('-', '_')}-{source.version}.dist-info"
        record.mkdir()
        for file in "METADATA", "RECORD":
            (record / file).write_text(source.read_text(file) or "")
    (folder / "lib").mkdir()
    libraries = [place_of("tvm") / "lib" / f"libtvm_runtime{part}.so" for part in ("", "_cuda")]
    for library in (
        *libraries,
        *(path for each in toolkit_folders("lib") for path in each.glob("libcudart.so.*")),
    ):
        shutil.copy(library, folder / "lib")


def main(argv: list[str] | None = None) -> None:
    parser = parser_for(__doc__)
    parser.add_argument("bundle", type=Path, help="the .zip to write")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--precision", nargs="+", choices=GPU_PRECISIONS, default=GPU_PRECISIONS)
    for option, help in ("--run", "time their forward passes"), ("--train", "time their updates"):
        parser.add_argument(option, nargs="+", type=Model.parse, default=[], metavar="MODEL", help=help)
    parser.add_argument("--batch", nargs="+", type=int, default=[1, 32], help="for --run")
    parser.add_argument("--tiny", action="store_true", help="narrow nets on small pictures, for the emulator")
    args = parser.parse_args(argv)

    jobs = [Job(str(model), model.with_batch(n), trains=False) for model in args.run for n in args.batch]
    jobs += [Job(f"{model}, update", model, trains=True) for model in args.train]
    if not jobs:
        parser.error("name a model with --run or --train")
    cpu = next(arch for arch in native_architectures() if arch != "avx512")
    engines = [BundleEngine(Target(arch=cpu), start=compile_only)]
    engines += [
        BundleEngine(Target(device="cuda", precision=each, arch=args.arch), start=compile_only)
        for each in args.precision
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["NETC_CACHE"] = str(folder / "cache")
        add_runtime(folder)
        jobs = [job.copied_to(folder, args.tiny) for job in jobs]
        for job in jobs:
            fill_cache(job, engines)
        rows = [(job.name, job.model.path.name, job.model.shape, job.trains) for job in jobs]
        plan = {"cpu": cpu, "arch": args.arch, "precisions": args.precision, "jobs": rows}
        (folder / "plan.json").write_text(json.dumps({**plan, "seconds": 0 if args.tiny else 1}))
        (folder / "__main__.py").write_text(MAIN)
        bundle = Path(shutil.make_archive(str(args.bundle.absolute().with_suffix("")), "zip", folder))
    print(
        f"Wrote {bundle}, of {bundle.stat().st_size / 2**20:.1f} MiB. Run it with Python {sys.version[:4]}."
    )


if __name__ == "__main__":
    main()
