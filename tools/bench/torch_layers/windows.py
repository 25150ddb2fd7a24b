"""The layers of operators/layers/windows.h."""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torch_layers import Builder, Built, Spec


def channels_last(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *xs: function(*(x.movedim(-1, 1) for x in xs)).movedim(1, -1)


def chosen(spec: Spec, *keys: str) -> Spec:
    return {key: spec[key] for key in keys if key in spec}


def per_axis(size: int | list[int], x: Tensor) -> list[int]:
    return size if isinstance(size, list) else [size] * (x.ndim - 2)


def convolution(spec: Spec, x: Tensor) -> Built:
    kind = getattr(nn, f"Conv{'Transpose' if 'transpose' in spec['type'] else ''}{x.ndim - 2}d")
    options = chosen(spec, "stride", "padding", "output_padding", "dilation", "groups", "bias")
    module = kind(x.shape[-1], spec["filters"], spec["kernel"], **options)
    return module, channels_last(module)


def maximum(spec: Spec, function: Callable[[Tensor], Any]) -> Built:
    """The winners are PyTorch's indices, which serve its own unpooling as Lamina's serve Lamina's."""

    def apply(x: Tensor) -> dict[str, Tensor]:
        if spec.get("nan") == "ignore":
            x = x.masked_fill(x.isnan(), -math.inf)
        y, winners = function(x.movedim(-1, 1))
        return {"": y.movedim(1, -1), "winners": winners.movedim(1, -1)}

    return None, apply


def average(spec: Spec, x: Tensor) -> Callable[[Tensor], Tensor]:
    function = getattr(F, f"avg_pool{x.ndim - 2}d")
    options = chosen(spec, "stride", "padding", "ceil_mode") | {"count_include_pad": spec.get("count_padding", True)}
    return lambda x: function(x, spec.get("window", 2), **options)


def pool(spec: Spec, x: Tensor) -> Built:
    if spec.get("method", "max") == "average":
        return None, channels_last(average(spec, x))
    kind = getattr(nn, f"MaxPool{x.ndim - 2}d")
    options = chosen(spec, "stride", "padding", "ceil_mode")
    return maximum(spec, kind(spec.get("window", 2), return_indices=True, **options))


def adaptive_pool(spec: Spec, x: Tensor) -> Built:
    if spec.get("method", "average") == "average":
        return None, channels_last(getattr(nn, f"AdaptiveAvgPool{x.ndim - 2}d")(spec["size"]))
    return maximum(spec, getattr(nn, f"AdaptiveMaxPool{x.ndim - 2}d")(spec["size"], return_indices=True))


def unpool(spec: Spec, x: Tensor, *_: Tensor) -> Built:
    window = per_axis(spec.get("window", 2), x)
    stride = per_axis(spec.get("stride", window), x)
    padding = per_axis(spec.get("padding", 0), x)
    filled = [(i - 1) * s - 2 * p + k for i, k, s, p in zip(x.shape[1:-1], window, stride, padding, strict=True)]
    size = per_axis(spec.get("size", filled), x)

    def put_back(y: Tensor, winners: Tensor) -> Tensor:
        function = getattr(F, f"max_unpool{x.ndim - 2}d")
        return function(y, winners, window, stride, padding, size)  # type: ignore[no-any-return, unused-ignore]

    def spread(y: Tensor) -> Tensor:
        """PyTorch has this only as the backward pass of a pooling, which takes a sequence as an image of one row."""
        row, none = ([1], [0]) if y.ndim == 3 else ([], [])
        rows = y.unsqueeze(2) if row else y
        layout = torch.channels_last if rows.ndim == 4 else torch.channels_last_3d
        image = torch.empty([*y.shape[:2], *row, *size], dtype=y.dtype, device=y.device, memory_format=layout)
        backward = getattr(torch.ops.aten, f"avg_pool{rows.ndim - 2}d_backward")
        settings = spec.get("ceil_mode", False), spec.get("count_padding", True), None
        result: Tensor = backward(rows, image, row + window, row + stride, none + padding, *settings)
        return result.squeeze(2) if row else result

    return None, channels_last(put_back if spec.get("method", "max") == "max" else spread)


KINDS: dict[str, Builder] = {
    "conv": convolution,
    "conv_transpose": convolution,
    "pool": pool,
    "adaptive_pool": adaptive_pool,
    "unpool": unpool,
}

# torch_model.py has conv2d itself.
LAYERS = {f"{kind}{rank}d": build for kind, build in KINDS.items() for rank in (1, 2, 3) if (kind, rank) != ("conv", 2)}
