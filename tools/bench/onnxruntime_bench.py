"""Times ONNX Runtime's CPU inference for compare.py, on what PyTorch exports from a description.

The graph has a fixed batch size and takes images channels-first, which suits ONNX Runtime best. Input and output are
bound once, so a call converts and allocates nothing in Python.
"""

import functools
import os
import tempfile
from pathlib import Path

import onnxruntime
import torch
from torch import Tensor, nn

from protocol import Case, Prepared, serve
from torch_model import Model, from_torch, to_torch


class InTorchOrder(nn.Module):
    """Its transposition cancels the model's own."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.model(from_torch(x))
        return y


def session_for(module: nn.Module, x: Tensor) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        torch.onnx.export(module, (x,), path, input_names=["x"], output_names=["y"], external_data=False, verbose=False)
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def prepare(case: Case) -> Prepared:
    model = Model(case.description())
    module = InTorchOrder(model).eval()
    x = to_torch(model.random_input(case.batch_size)).contiguous()
    session = session_for(module, x)
    with torch.no_grad():
        expected = module(x)

    y = torch.zeros(expected.shape)
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(tensor.numpy()) for tensor in (x, y)]
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", values[0])
    binding.bind_ortvalue_output("y", values[1])

    # Straight into the C++ session, past a Python wrapper that would count for much in a small network.
    call = functools.partial(session._sess.run_with_iobinding, binding._iobinding, onnxruntime.RunOptions())
    call()
    torch.testing.assert_close(y, expected, rtol=1e-3, atol=1e-3)
    return Prepared(call, lambda: (session, binding, values))  # The call holds only their addresses.


if __name__ == "__main__":
    serve(lambda _device: f"ONNX Runtime {onnxruntime.__version__}", prepare)
