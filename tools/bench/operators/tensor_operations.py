"""Times in PyTorch what tensor_operations.cpp times in Lamina, and prints the same lines."""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import torch


def milliseconds_of(operation: Callable[[], object], device: str) -> float:
    """The median of several rounds, each long enough to hide the wait at its end."""

    def one_round(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            operation()
        if device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1e3 / calls

    one_round(1)
    calls = int(min(max(5 / one_round(2), 1), 1000))
    return statistics.median(one_round(calls) for _ in range(5))


def time_all(size: str, n: int, side: int, c: int, dtype: torch.dtype, device: str) -> None:
    def tensor(*shape: int) -> torch.Tensor:
        return torch.rand(shape, dtype=dtype, device=device)

    a, b, y = (tensor(n, side, side, c) for _ in range(3))
    channels, gates, pixels, total = tensor(c), tensor(n, 1, 1, c), tensor(n, side, side, 1), tensor()
    joined = tensor(n, side, side, 2 * c)
    positions = torch.empty_like(pixels, dtype=torch.int64)
    planes = y.view(n, c, side, side)
    one = torch.ones((), dtype=dtype)

    # With how many tensors the size of `a` each must read or write.
    operations: dict[str, tuple[int, Callable[[], object]]] = {
        "fill": (1, lambda: y.fill_(1)),
        "uniform fill": (1, y.uniform_),
        "normal fill": (1, y.normal_),
        "scale": (2, lambda: y.mul_(-1)),
        "add to": (3, lambda: y.add_(a, alpha=0.5)),
        "add": (3, lambda: torch.add(a, b, out=y)),
        "add by channel": (2, lambda: torch.add(a, channels, out=y)),
        "multiply by sample and channel": (2, lambda: torch.mul(a, gates, out=y)),
        "multiply by pixel": (2, lambda: torch.mul(a, pixels, out=y)),
        "maximum": (3, lambda: torch.maximum(a, b, out=y)),
        "square root": (2, lambda: torch.sqrt(a, out=y)),
        "not": (2, lambda: torch.sub(one, a, out=y)),
        "sum of all": (1, lambda: torch.sum(a, (0, 1, 2, 3), out=total)),
        "sum by channel": (1, lambda: torch.sum(a, (0, 1, 2), out=channels)),
        "mean by sample and channel": (1, lambda: torch.mean(a, (1, 2), keepdim=True, out=gates)),
        "max by pixel": (1, lambda: torch.amax(a, 3, keepdim=True, out=pixels)),
        "argmax by pixel": (1, lambda: torch.argmax(a, 3, keepdim=True, out=positions)),
        "L2 norm": (1, lambda: torch.linalg.vector_norm(a, out=total)),
        "concat": (4, lambda: torch.cat((a, b), 3, out=joined)),
        "split": (4, lambda: torch.split_with_sizes_copy(joined, (c, c), 3, out=[a, b])),
        "to channels first": (2, lambda: planes.copy_(a.permute(0, 3, 1, 2))),
        "to channels last": (2, lambda: a.copy_(planes.permute(0, 2, 3, 1))),
    }
    for name, (passes, operation) in operations.items():
        line = {"name": name, "size": size, "ms": milliseconds_of(operation, device), "bytes": passes * a.nbytes}
        print(json.dumps(line))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("type", choices=["float32", "bfloat16"], nargs="?", default="float32")
    options = parser.parse_args()
    dtype = getattr(torch, options.type)
    time_all("small", 8, 8, 32, dtype, options.device)
    time_all("large", 16 if options.device == "cpu" else 128, 56, 128, dtype, options.device)


if __name__ == "__main__":
    main()
