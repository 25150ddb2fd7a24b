"""What operators/tensor_operations.cpp times, in PyTorch."""

from collections.abc import Callable

import torch


def operations(n: int, side: int, c: int, dtype: torch.dtype, device: str) -> dict[str, Callable[[], object]]:
    def tensor(*shape: int) -> torch.Tensor:
        return torch.rand(shape, dtype=dtype, device=device)

    a, b, y = (tensor(n, side, side, c) for _ in range(3))
    channels, gates, pixels, total = tensor(c), tensor(n, 1, 1, c), tensor(n, side, side, 1), tensor()
    joined = tensor(n, side, side, 2 * c)
    positions = torch.empty_like(pixels, dtype=torch.int64)
    planes = y.view(n, c, side, side)
    one = torch.ones((), dtype=dtype)

    return {
        "fill": lambda: y.fill_(1),
        "uniform fill": y.uniform_,
        "normal fill": y.normal_,
        "scale": lambda: y.mul_(-1),
        "add to": lambda: y.add_(a, alpha=0.5),
        "add": lambda: torch.add(a, b, out=y),
        "add by channel": lambda: torch.add(a, channels, out=y),
        "multiply by sample and channel": lambda: torch.mul(a, gates, out=y),
        "multiply by pixel": lambda: torch.mul(a, pixels, out=y),
        "maximum": lambda: torch.maximum(a, b, out=y),
        "square root": lambda: torch.sqrt(a, out=y),
        "not": lambda: torch.sub(one, a, out=y),
        "sum of all": lambda: torch.sum(a, (0, 1, 2, 3), out=total),
        "sum by channel": lambda: torch.sum(a, (0, 1, 2), out=channels),
        "mean by sample and channel": lambda: torch.mean(a, (1, 2), keepdim=True, out=gates),
        "max by pixel": lambda: torch.amax(a, 3, keepdim=True, out=pixels),
        "argmax by pixel": lambda: torch.argmax(a, 3, keepdim=True, out=positions),
        "L2 norm": lambda: torch.linalg.vector_norm(a, out=total),
        "concat": lambda: torch.cat((a, b), 3, out=joined),
        "split": lambda: torch.split_with_sizes_copy(joined, (c, c), 3, out=[a, b]),
        "to channels first": lambda: planes.copy_(a.permute(0, 3, 1, 2)),
        "to channels last": lambda: a.copy_(planes.permute(0, 2, 3, 1)),
    }
