"""What each extra of pyproject.toml brings, on each platform."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
TVM = {"apache-tvm", "apache-tvm-ffi", "apache-tvm-ffi-orcjit"}
LINUX = "linux", "x86_64", "6.8.0-45-generic"


def packages(extra, platform):
    environment = dict(zip(("sys_platform", "platform_machine", "platform_release"), platform, strict=True))
    names = set()
    for requirement in map(Requirement, EXTRAS[extra]):
        if not requirement.marker or requirement.marker.evaluate(environment):
            if requirement.name == "netc":
                names.update(*(packages(part, platform) for part in requirement.extras))
            else:
                names.add(requirement.name)
    return names


@pytest.mark.parametrize("extra", ["run", "train", "cpu", "gpu"])
def test_the_light_extras_bring_no_opencv_or_graphviz(extra):
    heavy = {name for name in packages(extra, LINUX) if "opencv" in name or "graphviz" in name}
    assert heavy == (set() if extra in ("run", "train") else {"opencv-python-headless", "pygraphviz"})


def test_the_gpu_extra_brings_one_onnx_runtime():
    assert packages("cpu", LINUX) - packages("gpu", LINUX) == {"onnxruntime"}


@pytest.mark.parametrize(
    ("platform", "wheels"),
    [
        (LINUX, TVM),
        (("linux", "aarch64", "6.6.31+rpt-rpi-v8"), TVM),
        (("win32", "AMD64", "10"), TVM),
        (("win32", "ARM64", "11"), set()),
        (("darwin", "arm64", "23.0.0"), TVM),
        (("darwin", "arm64", "22.6.0"), TVM - {"apache-tvm-ffi-orcjit"}),
        (("darwin", "x86_64", "23.0.0"), set()),
    ],
)
def test_tvm_is_asked_for_only_where_it_has_wheels(platform, wheels):
    for extra in "run", "train", "cpu", "test":
        assert packages(extra, platform) & (TVM | {"onnxruntime"}) == wheels | {"onnxruntime"}


def test_every_package_has_a_least_version():
    for line in PROJECT["dependencies"] + [line for lines in EXTRAS.values() for line in lines]:
        requirement = Requirement(line)
        operators = {each.operator for each in requirement.specifier}
        assert requirement.name == "netc" or operators == {"<"} or operators & {">=", "=="}, line
