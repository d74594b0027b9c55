"""TensorRT, as a provider of ONNX Runtime's, which runs on CUDA whatever TensorRT does not take."""

from netc.backends.onnxruntime import build, load

__all__ = ["build", "load"]
