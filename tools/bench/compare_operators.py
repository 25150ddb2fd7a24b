"""Times each operation beside PyTorch's eager mode, small and large, and prints a Markdown table, worst first.

A layer is timed forward and backward, on tensors that are on the device already. Bandwidth is the least that the
operation must move, over its time, as a share of what a large copy reaches.
"""

import argparse
import json
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from protocol import keep_freed_memory, seconds_per_call
from torch_model import Spec, build_any_layer, keep, to_torch
from torch_tensor_operations import operations

CASES = Path(__file__).with_name("operators")
TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
Result = dict[str, Any]


def results_of(command: list[Any]) -> dict[str, Result]:
    output = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True).stdout
    return {result["name"]: result for result in map(json.loads, output.splitlines())}


def milliseconds(call: Callable[[], object], device: str) -> float:
    return 1e3 * seconds_per_call(call, torch.cuda.synchronize if device == "cuda" else lambda: None, window=0.02)


def both_passes(case: Spec, device: str, dtype: torch.dtype) -> Callable[[], object]:
    inputs = {
        name: to_torch(torch.rand(case["batch_size"], *shape, device=device, dtype=dtype) * 2 - 1).requires_grad_()
        for name, shape in case["inputs"].items()
    }
    layers, variables = [], list(inputs.values())
    values, previous = dict(inputs), next(iter(inputs))
    for index, spec in enumerate(case["layers"]):
        sources = spec.get("from", previous)
        sources = [sources] if isinstance(sources, str) else sources
        owner, function = build_any_layer(spec, [values[source] for source in sources])
        if owner is not None:
            owner.to(device, dtype)
            if all(parameter.ndim in (1, 4) for parameter in owner.parameters()):
                owner.to(memory_format=torch.channels_last)
            variables += owner.parameters()
        previous = spec.get("name", f"{spec['type']}_{index}")
        values[previous] = keep(values, previous, function(*(values[source] for source in sources)))
        layers.append((previous, sources, function))
    delta = torch.rand_like(values[previous])

    def run() -> object:
        values = dict(inputs)
        for name, sources, function in layers:
            values[name] = keep(values, name, function(*(values[source] for source in sources)))
        return torch.autograd.grad(values[previous], variables, delta, allow_unused=True)

    return run


def layer_rows(args: argparse.Namespace) -> Iterator[tuple[Result, float]]:
    for family in args.families:
        ours = results_of([args.programs / "layer_operations", args.device, args.precision, family])
        for name, case in json.loads(family.read_text()).items():
            yield ours[name], milliseconds(both_passes(case, args.device, TYPES[args.precision]), args.device)


def tensor_rows(args: argparse.Namespace) -> Iterator[tuple[Result, float]]:
    ours = results_of([args.programs / "tensor_operations", args.device, args.precision])
    for size, extents in {"small": (8, 8, 32), "large": (16 if args.device == "cpu" else 128, 56, 128)}.items():
        for name, operation in operations(*extents, TYPES[args.precision], args.device).items():
            yield ours[f"tensor {name} {size}"], milliseconds(operation, args.device)


def copy_bytes_per_millisecond(device: str) -> float:
    source = torch.rand(2**27, device=device)
    destination = torch.empty_like(source)
    return float(2 * source.nbytes / milliseconds(lambda: destination.copy_(source), device))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", type=Path, metavar="CASES.json", help="default: all, and the tensors'")
    parser.add_argument("--programs", type=Path, default=Path("build/release/tools"), help="default: %(default)s")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--precision", default="fp32", choices=TYPES)
    args = parser.parse_args()
    keep_freed_memory()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False

    rows = [] if args.families else list(tensor_rows(args))
    args.families = args.families or sorted(CASES.glob("*.json"))
    rows += layer_rows(args)
    copy_rate = copy_bytes_per_millisecond(args.device)

    print(f"PyTorch {torch.__version__} on {args.device}, {args.precision}. A copy moves {copy_rate / 1e6:.0f} GB/s.\n")
    print("| Operation | Lamina, ms | PyTorch, ms | Speed over PyTorch | Bandwidth |\n|---|--:|--:|--:|--:|")
    for ours, peer in sorted(rows, key=lambda row: row[1] / row[0]["ms"]):
        share = f"{ours['bytes'] / ours['ms'] / copy_rate:.0%}" if ours["name"].endswith("large") else ""
        print(f"| {ours['name']} | {ours['ms']:.4g} | {peer:.4g} | {peer / ours['ms']:.2f}x | {share} |")


if __name__ == "__main__":
    main()
