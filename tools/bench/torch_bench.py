"""Times PyTorch for compare.py.

A training step gathers a shuffled batch from resident data, then runs forward, loss, backward and the optimizer.
Modes: `eager`; `compile` (torch.compile); `graph` (eager, the whole step replayed as one CUDA graph);
`compile-graph` (both).
"""

from collections.abc import Callable
from typing import Any

import torch
import torch._inductor.config
from torch import Tensor

from protocol import RESIDENT_BATCHES, Case, Prepared, serve
from torch_generation import decoder
from torch_model import Model, fastest_update

Step = Callable[[], object]


def compiled_if_asked(function: Callable[..., Any], case: Case) -> Callable[..., Any]:
    return torch.compile(function) if "compile" in case.mode else function


def inference_step(model: Model, case: Case) -> tuple[Step, int]:
    model.eval()
    x = model.random_input(case.batch_size).to(case.device)
    if case.precision == "bf16":
        model.bfloat16()
        x = x.bfloat16() if x.is_floating_point() else x
    forward = compiled_if_asked(model, case)
    return lambda: forward(x), 0


def training_step(model: Model, case: Case) -> tuple[Step, int]:
    """And the bytes of its data."""
    samples = RESIDENT_BATCHES * case.batch_size
    x = model.random_input(samples).to(case.device)
    target = model.random_target(samples).to(case.device)
    order = torch.randperm(samples, device=case.device).view(RESIDENT_BATCHES, case.batch_size)
    position = torch.zeros(1, dtype=torch.long, device=case.device)  # On the device, so that a graph can advance it.
    rule = case.description()["training"]["optimizer"]["type"]
    options = {fastest_update(rule, case.device): True}
    if rule not in ("sgd", "adagrad"):
        options["capturable"] = "graph" in case.mode
    optimizer = model.optimizer(**options)
    device, half = case.device, case.precision == "bf16"

    def next_batch() -> tuple[Tensor, Tensor]:
        rows = order[position][0]
        position.copy_((position + 1) % RESIDENT_BATCHES)
        return x[rows], target[rows]

    def batch_loss(x: Tensor, target: Tensor) -> Tensor:
        with torch.autocast(device, torch.bfloat16, enabled=half, cache_enabled=False):
            return model.loss(x, target)

    gather, loss = compiled_if_asked(next_batch, case), compiled_if_asked(batch_loss, case)

    def step() -> None:
        optimizer.zero_grad()
        loss(*gather()).backward()
        optimizer.step()

    return step, x.nbytes + target.nbytes


def captured(step: Step) -> Step:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(stream)
    torch.cuda.reset_peak_memory_stats()  # Tuning is over, and its trials do not count.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return lambda: (graph.replay(), step)  # The graph holds only addresses, so `step` has to stay alive.


def generation(case: Case) -> Prepared:
    """Each token comes to the host, as it must to be streamed."""
    step, token = decoder(
        case.description(), case.device, torch.bfloat16 if case.precision == "bf16" else torch.float32
    )
    compiled = compiled_if_asked(step, case)
    run = captured(compiled) if "graph" in case.mode else compiled
    return Prepared(lambda: (run(), token.item()), lambda: None)


def prepare(case: Case) -> Prepared:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = case.precision != "fp32"
    torch._inductor.config.freezing = case.task == "infer"
    torch.set_grad_enabled(case.task == "train")
    if case.task == "generate":
        return generation(case)

    model: Any = Model(case.description())  # The annotations of `to` leave out its memory format.
    model.to(case.device, memory_format=torch.channels_last)
    step, data_bytes = (training_step if case.task == "train" else inference_step)(model, case)
    if "graph" in case.mode:
        return Prepared(captured(step), torch.cuda.synchronize, 1, torch.cuda.max_memory_allocated() - data_bytes)
    return Prepared(step, torch.cuda.synchronize if case.device == "cuda" else lambda: None)


def introduce(device: str) -> str:
    if device == "cpu":
        return f"PyTorch {torch.__version__}"
    torch.zeros(1, device=device)  # Without a GPU, fails once here and not once for each case.
    return f"PyTorch {torch.__version__} (CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()})"


if __name__ == "__main__":
    serve(introduce, prepare)
