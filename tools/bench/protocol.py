"""What compare.py and the peers share, which is all that must be equal between them.

A peer is a process for one case, which it gets as JSON in its argument. It compiles and warms up, writes a line that
introduces it, and waits for a line on standard input. Only then does it time itself, and write the result. So several
can prepare side by side, and still be timed alone.
"""

import ctypes
import json
import os
import platform
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

RESIDENT_BATCHES = 8  # A training step gathers its samples, shuffled, from this many batches' worth on the device.

WINDOWS = 5
WINDOW_SECONDS = 0.3
LONG_CALL_SECONDS = 10  # Noise averages out within such a call, so repeating it would only cost minutes.


class Case(NamedTuple):
    model: str
    batch_size: int
    device: str
    precision: str
    task: str
    mode: str

    def description(self) -> dict[str, Any]:
        return dict(json.loads(Path(self.model).read_text()))


def seconds_per_call(
    call: Callable[[], object], wait: Callable[[], object], warm_up: int = 3, window: float = WINDOW_SECONDS
) -> float:
    """The median of several windows. `wait` returns once the device has finished."""

    def timed(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return (time.perf_counter() - start) / count

    timed(warm_up)
    estimate = timed(warm_up)
    if estimate > LONG_CALL_SECONDS:
        return estimate
    count = max(1, int(window / estimate))
    return statistics.median(timed(count) for _ in range(WINDOWS))


def keep_freed_memory() -> None:
    """glibc otherwise returns each step's buffers to the kernel, which halves PyTorch's speed on the CPU."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(trim_threshold, -1)
        libc.mallopt(mmap_max, 0)


class Prepared(NamedTuple):
    call: Callable[[], object]
    wait: Callable[[], object]  # Returns once the device has finished.
    steps_in_call: int = 1
    memory_bytes: int | None = None  # At its peak, without the data.


def serve(introduce: Callable[[str], str], prepare: Callable[[Case], Prepared]) -> None:
    """A peer's main function. `introduce` starts a device, and names the libraries that run on it."""
    keep_freed_memory()
    case = Case(**json.loads(sys.argv[1]))

    # Whatever the libraries print goes to standard error, clear of the answers.
    with os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1) as answers:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        libraries = introduce(case.device)
        call, wait, steps, memory_bytes = prepare(case)
        call()
        wait()
        print(json.dumps({"libraries": libraries, "memory_bytes": memory_bytes}), file=answers)
        sys.stdin.readline()
        seconds = seconds_per_call(call, wait, warm_up=3 if steps == 1 else 1)
        print(json.dumps({"step_ms": seconds / steps * 1e3}), file=answers)
