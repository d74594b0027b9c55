"""The manual's `sh` and `python` blocks run, in order, in a folder that holds only the examples."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
RUNNERS = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}


@pytest.mark.parametrize(
    "page",
    [
        "docs/converting.md",
        "docs/library.md",
        "docs/targets.md",
        "docs/opencv.md",
        "README.md",
        "docs/modules.md",
    ],
)
def test_the_commands_and_snippets_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    }
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)

    assert blocks
    for language, code in blocks:
        subprocess.run([*RUNNERS[language], code], cwd=tmp_path, env=environment, check=True)
