"""Times each operation beside PyTorch's eager mode, small and large, and prints Markdown tables, worst first.

A layer or loss is timed forward and backward, on tensors that are on the device already. Bandwidth is the least that
the operation must move, over its time, as a share of what a large copy reaches.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

# Under OMP_PROC_BIND, importing PyTorch binds this thread to one core, which Lamina's process would inherit.
CORES = os.sched_getaffinity(0)

import torch  # noqa: E402

from protocol import keep_freed_memory  # noqa: E402
from torch_operations import Operation, Peer  # noqa: E402

CASES = Path(__file__).with_name("operators")
FAMILIES = ["tensors", "losses", "optimizers", *map(str, sorted(CASES.glob("*.json")))]
TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}

Timer = Callable[[int], float]  # Gives the seconds that so many calls take.


class Case(NamedTuple):
    name: str
    bytes: int
    timer: Timer


class Row(NamedTuple):
    speed: float
    name: str
    ours: float
    peer: float
    bytes: int


def our_cases(args: argparse.Namespace, device: str, precision: str, family: str) -> Iterator[Case]:
    """Each case can be timed until the next is asked for."""
    cores = ",".join(map(str, CORES))
    command = ["taskset", "--cpu-list", cores, str(args.program), device, precision, family, *args.only]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as program:
        assert program.stdout

        def timer(calls: int) -> float:
            assert program.stdout
            print(calls, file=program.stdin)
            if answer := program.stdout.readline():
                return float(answer)
            raise subprocess.CalledProcessError(program.wait(), command)

        for line in program.stdout:
            yield Case(**json.loads(line), timer=timer)
            print(0, file=program.stdin)
    if program.returncode:
        raise subprocess.CalledProcessError(program.returncode, command)


def timer_of(operation: Operation, device: str) -> Timer:
    def timer(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            operation()
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - start

    return timer


def milliseconds(timers: list[Timer], device: str, turns: int) -> list[float]:
    """The median for each. They take turns, so that all meet the same changes in a shared machine's speed."""
    window, pause = (0.004, 0) if device == "cuda" else (0.02, 0.03)

    def calls_in_window(timer: Timer) -> int:
        time.sleep(pause)
        timer(2)
        return max(1, int(window / (timer(2) / 2)))

    def take_turn(timer: Timer, calls: int) -> float:
        time.sleep(pause)  # The other side's threads stop spinning.
        if calls > 1:
            timer(calls // 2)  # This side's data return to the caches.
        return 1e3 * timer(calls) / calls

    counts = list(map(calls_in_window, timers))
    rounds = [list(map(take_turn, timers, counts)) for _ in range(turns)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def copy_bytes_per_millisecond(args: argparse.Namespace) -> float:
    source = torch.rand(2**27, device=args.device)
    timer = timer_of(partial(torch.empty_like(source).copy_, source), args.device)
    return float(2 * source.nbytes / milliseconds([timer], args.device, args.turns)[0])


def compare_with_pytorch(args: argparse.Namespace, precision: str, copy_rate: float) -> None:
    # On the CPU, only the functions on tensors take bf16.
    families = ["tensors"] if (args.device, precision) == ("cpu", "bf16") else args.families
    rows = []
    for family in families:
        set_ups = dict(Peer(args.device, TYPES[precision]).cases(family))
        for case in our_cases(args, args.device, precision, family):
            timers = [case.timer, timer_of(set_ups[case.name](), args.device)]
            ours, peer = milliseconds(timers, args.device, args.turns)
            rows.append(Row(peer / ours, case.name, ours, peer, case.bytes))

    print(f"\n{precision}: {len(rows)} cases, of which {sum(row.speed < 0.97 for row in rows)} are over 3% slower.")
    for size in ("small", "large"):
        if speeds := [row.speed for row in rows if row.name.endswith(size)]:
            print(f"The median speed of the {size} ones is {statistics.median(speeds):.2f}x.")
    print("\n| Operation | Lamina, ms | PyTorch, ms | Speed over PyTorch | Bandwidth |\n|---|--:|--:|--:|--:|")
    for row in sorted(rows):
        share = f"{row.bytes / row.ours / copy_rate:.0%}" if row.name.endswith("large") and row.bytes else ""
        print(f"| {row.name} | {row.ours:.4g} | {row.peer:.4g} | {row.speed:.2f}x | {share} |")


def compare_with_cudnn(args: argparse.Namespace, precision: str, copy_rate: float) -> None:
    family = str(CASES / "cudnn" / "pooling.json")
    sides = [our_cases(args, device, precision, family) for device in ("cuda", "cudnn-legacy", "cudnn-graph")]
    print(
        f"\n| Max pooling, {precision} | Lamina, ms | Bandwidth | cuDNN legacy, ms | Speed | cuDNN graph, ms | Speed |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for cases in zip(*sides, strict=True):
        ms, *peers = milliseconds([case.timer for case in cases], args.device, args.turns)
        columns = " | ".join(f"{peer:.3g} | {peer / ms:.1f}x" for peer in peers)
        print(f"| {cases[0].name} | {ms:.3g} | {cases[0].bytes / ms / copy_rate:.0%} | {columns} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=FAMILIES, help="tensors, losses, optimizers or CASES.json")
    parser.add_argument("--only", nargs="+", default=[], metavar="TEXT", help="the cases with one of these in the name")
    parser.add_argument(
        "--program", type=Path, default="build/release/tools/time_operators", help="default: %(default)s"
    )
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--precision", nargs="+", default=list(TYPES), choices=TYPES)
    parser.add_argument("--turns", type=int, default=5, help="how often each side is timed; default: %(default)s")
    args = parser.parse_args()
    keep_freed_memory()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False

    copy_rate = copy_bytes_per_millisecond(args)
    print(f"PyTorch {torch.__version__} on {args.device}. A copy moves {copy_rate / 1e6:.0f} GB/s.")
    for precision in args.precision:
        compare_with_pytorch(args, precision, copy_rate)
        if args.device == "cuda" and args.families == FAMILIES and not args.only:
            compare_with_cudnn(args, precision, copy_rate)


if __name__ == "__main__":
    main()
