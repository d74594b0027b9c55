"""Other people's runtimes, each as a function from a file and its inputs to its outputs."""

import json
import subprocess
from base64 import b64decode, b64encode
from contextlib import contextmanager
from pathlib import Path

import numpy as np


def onnxruntime(path, inputs):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return dict(zip((y.name for y in session.get_outputs()), session.run(None, inputs), strict=True))


def opencv(path, inputs):
    import cv2

    net = cv2.dnn.readNetFromONNX(str(path))
    for name, array in inputs.items():
        net.setInput(cv2.Mat(array, wrap_channels=False), name)
    names = net.getUnconnectedOutLayersNames()
    return dict(zip(names, net.forward(names), strict=True))


def openvino(path, inputs):
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
    results = openvino.Core().compile_model(path, "CPU", settings)(inputs)
    return {name: array for output, array in results.items() for name in output.names}


@contextmanager
def web(folder):
    """onnxruntime-web's WebAssembly build, in one Node process for all runs."""
    command = ["node", Path(__file__).with_name("run_web.mjs"), folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:

        def run(path, inputs):
            encoded = {
                name: {"type": str(x.dtype), "shape": x.shape, "data": b64encode(x.tobytes()).decode()}
                for name, x in inputs.items()
            }
            print(json.dumps({"path": str(path), "inputs": encoded}), file=node.stdin, flush=True)
            reply = json.loads(node.stdout.readline())
            assert "error" not in reply, reply
            return {
                name: np.frombuffer(b64decode(y["data"]), np.float32).reshape(y["shape"])
                for name, y in reply["outputs"].items()
            }

        yield run
