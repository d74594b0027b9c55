"""The portable back end: ONNX Runtime."""

from netc.backends.onnxruntime.program import build
from netc.backends.onnxruntime.session import load

__all__ = ["build", "load"]
