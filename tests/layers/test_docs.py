"""The pages on layers stay true. Run as a module, this rewrites the table in docs/layers.md."""

import re
from itertools import groupby
from pathlib import Path

import numpy as np
import onnx
import pytest

import netc
from netc.layers import REGISTRY
from tests.layers.nets import Net, assert_close, layer, noise

DOCS = Path(__file__).parents[2] / "docs"
MARK = "python -m tests.layers.test_docs -->\n"


def page_with_current_table():
    ours = [(x.function.__module__, name, x) for name, x in REGISTRY.items() if x.built_in]
    text = (DOCS / "layers.md").read_text("utf-8").partition(MARK)[0] + MARK
    for package, title in ("caffe", "Caffe and its forks"), ("darknet", "Darknet"):
        text += f"\n### {title}\n\n| Type | Bottoms | What it computes |\n|---|---|---|\n"
        entries = sorted((name.lower(), name, x) for module, name, x in ours if f".{package}." in module)
        for lowering, spellings in groupby(entries, lambda entry: entry[2]):
            names = ", ".join(f"`{name}`" for _, name, _ in spellings)
            text += (
                f"| {names} | {lowering.bottoms_in_words} | {lowering.function.__doc__.splitlines()[0]} |\n"
            )
    return text


def test_the_table_of_layers_is_current():
    written = (DOCS / "layers.md").read_text("utf-8")
    assert written == page_with_current_table(), "run: python -m tests.layers.test_docs"


@pytest.fixture
def plugins():
    """The plug-ins of docs/plugins.md, registered by running its examples."""
    before = dict(REGISTRY)
    exec(
        "\n".join(re.findall(r"```python\n(.*?)```", (DOCS / "plugins.md").read_text("utf-8"), re.S)),
        {"__name__": "plugin"},
    )
    yield
    REGISTRY.clear()
    REGISTRY.update(before)


X = noise(2, 3, 4, 4)


def test_a_plugin_runs_exports_and_learns(plugins, backend):
    net = Net(layer("Gate", fields="gate_param { sharpness: 2 } loss_weight: 1"), {"x": X})
    gate = 1 / (1 + np.exp(1 - 2 * X))
    assert_close(net.run(backend)["y"], X * gate)
    assert_close(net.step()["d y 0"].ravel(), (-2 * X * gate * (1 - gate)).sum((0, 2, 3)))
    onnx.checker.check_model(net.load().to_onnx(), full_check=True)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("sharpnes: 2", "3:1: .* has no field gate_param.sharpnes"),
        ("sharpness: high", "3:1: .* needs float values"),
    ],
)
def test_a_plugins_fields_are_checked(plugins, fields, message):
    with pytest.raises(netc.Error, match=message):
        Net(layer("Gate", fields=f"gate_param {{\n{fields} }}"), {"x": X}).lower()


def test_a_python_layer_resolves_only_to_a_registered_one(plugins):
    def python(module):
        fields = f'python_param {{ module: "{module}" layer: "AddConstant" param_str: "3" }}'
        return Net(layer("Python", fields=fields), {"x": X})

    assert_close(python("my_layers").run()["y"], X + 3)
    with pytest.raises(netc.Error, match=r'"Python:os.AddConstant", which netc does not support'):
        python("os").lower()


if __name__ == "__main__":
    (DOCS / "layers.md").write_text(page_with_current_table(), "utf-8")
