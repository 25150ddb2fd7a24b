"""The layers of operators/layers/arithmetic.h."""

from collections.abc import Callable

import torch
from torch import Tensor

from torch_layers import Builder, Built, Spec


def broadcasting(operation: Callable[[Tensor, Tensor], Tensor]) -> Builder:
    """Samples are broadcast, so the axes that one lacks go after the batch."""

    def apply(a: Tensor, b: Tensor) -> Tensor:
        while a.ndim < b.ndim:
            a = a.unsqueeze(1)
        while b.ndim < a.ndim:
            b = b.unsqueeze(1)
        return operation(a, b)

    return lambda *_: (None, apply)


def transpose(spec: Spec, x: Tensor) -> Built:
    axes = spec["axes"] if x.ndim > 2 else [0]
    order = [0, *(axis + 1 for axis in axes)]
    return None, lambda x: x.permute(order).contiguous()


LAYERS: dict[str, Builder] = {
    "multiply": broadcasting(torch.mul),
    "minimum": broadcasting(torch.minimum),
    "maximum": broadcasting(torch.maximum),
    "transpose": transpose,
}
