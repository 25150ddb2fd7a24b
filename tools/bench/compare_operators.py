"""Times each operation beside PyTorch's eager mode, small and large, and prints Markdown tables, worst first.

A layer or loss is timed forward and backward, on tensors that are on the device already. Bandwidth is the least that
the operation must move, over its time, as a share of what a large copy reaches.
"""

import argparse
import json
import statistics
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

import torch

from protocol import keep_freed_memory, seconds_per_call
from torch_operations import Operation, Peer

CASES = Path(__file__).with_name("operators")
FAMILIES = ["tensors", "losses", "optimizers", *map(str, sorted(CASES.glob("*.json")))]
TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


class Row(NamedTuple):
    speed: float
    name: str
    ours: float
    peer: float
    bytes: int


def time_ours(program: Path, device: str, precision: str, families: list[str], only: list[str]) -> dict[str, Any]:
    command = [str(program), device, precision, ",".join(families), *only]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return {result["name"]: result for result in map(json.loads, output.splitlines())}


def milliseconds(operation: Operation, device: str) -> float:
    wait, window = (torch.cuda.synchronize, 0.004) if device == "cuda" else (lambda: None, 0.02)
    return 1e3 * seconds_per_call(operation, wait, warm_up=2, window=window)


def copy_bytes_per_millisecond(device: str) -> float:
    source = torch.rand(2**27, device=device)
    destination = torch.empty_like(source)
    return float(2 * source.nbytes / milliseconds(lambda: destination.copy_(source), device))


def compare_with_pytorch(args: argparse.Namespace, precision: str, copy_rate: float) -> None:
    # On the CPU, only the functions on tensors take bf16.
    families = ["tensors"] if (args.device, precision) == ("cpu", "bf16") else args.families
    ours = time_ours(args.program, args.device, precision, families, args.only)
    rows = []
    for family in families:
        for name, set_up in Peer(args.device, TYPES[precision]).cases(family):
            if name in ours:
                peer = milliseconds(set_up(), args.device)
                rows.append(Row(peer / ours[name]["ms"], name, ours[name]["ms"], peer, ours[name]["bytes"]))

    print(f"\n{precision}: {len(rows)} cases, of which {sum(row.speed < 0.97 for row in rows)} are over 3% slower.")
    for size in ("small", "large"):
        if speeds := [row.speed for row in rows if row.name.endswith(size)]:
            print(f"The median speed of the {size} ones is {statistics.median(speeds):.2f}x.")
    print("\n| Operation | Lamina, ms | PyTorch, ms | Speed over PyTorch | Bandwidth |\n|---|--:|--:|--:|--:|")
    for row in sorted(rows):
        share = f"{row.bytes / row.ours / copy_rate:.0%}" if row.name.endswith("large") and row.bytes else ""
        print(f"| {row.name} | {row.ours:.4g} | {row.peer:.4g} | {row.speed:.2f}x | {share} |")


def compare_with_cudnn(args: argparse.Namespace, precision: str, copy_rate: float) -> None:
    ours, *peers = (
        time_ours(args.program, device, precision, [str(CASES / "cudnn" / "pooling.json")], [])
        for device in ("cuda", "cudnn-legacy", "cudnn-graph")
    )
    print(
        f"\n| Max pooling, {precision} | Lamina, ms | Bandwidth | cuDNN legacy, ms | Speed | cuDNN graph, ms | Speed |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, result in ours.items():
        ms = result["ms"]
        columns = " | ".join(f"{peer[name]['ms']:.3g} | {peer[name]['ms'] / ms:.1f}x" for peer in peers)
        print(f"| {name} | {ms:.3g} | {result['bytes'] / ms / copy_rate:.0%} | {columns} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=FAMILIES, help="tensors, losses, optimizers or CASES.json")
    parser.add_argument("--only", nargs="+", default=[], metavar="TEXT", help="the cases with one of these in the name")
    parser.add_argument(
        "--program", type=Path, default="build/release/tools/time_operators", help="default: %(default)s"
    )
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--precision", nargs="+", default=list(TYPES), choices=TYPES)
    args = parser.parse_args()
    keep_freed_memory()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False

    copy_rate = copy_bytes_per_millisecond(args.device)
    print(f"PyTorch {torch.__version__} on {args.device}. A copy moves {copy_rate / 1e6:.0f} GB/s.")
    for precision in args.precision:
        compare_with_pytorch(args, precision, copy_rate)
        if args.device == "cuda" and args.families == FAMILIES and not args.only:
            compare_with_cudnn(args, precision, copy_rate)


if __name__ == "__main__":
    main()
