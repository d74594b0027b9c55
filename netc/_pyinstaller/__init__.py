"""Hooks that tell PyInstaller what an app needs of netc and TVM. It finds them through an entry point."""

from pathlib import Path


def hook_folders() -> list[str]:
    return [str(Path(__file__).parent)]
