"""The layers of operators/layers/transformer.h."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torch_layers import Builder, Built, Spec
from torch_layers.basic import holding

PADDING = -1


def angles(positions: int, width: int, base: float) -> Tensor:
    return torch.outer(torch.arange(positions), base ** -(torch.arange(0, width, 2, dtype=torch.float64) / width))


def with_constant(module: Any, name: str, values: Tensor) -> Any:
    """A constant moves with its module, and is not among the weights."""
    module.register_buffer(name, values.to(torch.get_default_dtype()), persistent=False)
    return module


def embedding(spec: Spec, _: Tensor) -> Built:
    module = nn.Embedding(spec["vocabulary"], spec["features"])
    module.weight.detach().mul_(spec.get("deviation", 1))
    return module, module


def padded_embedding(spec: Spec, ids: Tensor) -> Built:
    module, _ = embedding(spec, ids)

    def apply(ids: Tensor) -> dict[str, Tensor]:
        is_token = ids != PADDING
        return {"": module(ids * is_token) * is_token[..., None], "lengths": is_token.sum(1, keepdim=True)}

    return module, apply


def position_embedding(spec: Spec, x: Tensor) -> Built:
    module = holding({"weight": torch.randn(x.shape[1:]) * spec.get("deviation", 1)}, {})
    return module, lambda x: x + module.weight


def sinusoidal_positions(spec: Spec, x: Tensor) -> Built:
    phases = angles(x.shape[1], x.shape[2], spec.get("base", 10000))
    table = torch.stack([phases.sin(), phases.cos()], -1).flatten(1)[:, : x.shape[2]]
    module = with_constant(nn.Module(), "table", table)
    return module, lambda x: x + module.table


def layer_norm(spec: Spec, x: Tensor) -> Built:
    module = nn.LayerNorm(x.shape[-1], spec.get("epsilon", 1e-5), bias=spec.get("bias", True))
    return module, module


def rms_norm(spec: Spec, x: Tensor) -> Built:
    module = nn.RMSNorm(x.shape[-1], spec.get("epsilon", 2**-23))
    return module, module


def swiglu(spec: Spec, x: Tensor) -> Built:
    width, units, bias = x.shape[-1], spec["units"], spec.get("bias", False)
    module: Any = nn.Module()
    module.gate_proj, module.up_proj = nn.Linear(width, units, bias), nn.Linear(width, units, bias)
    module.down_proj = nn.Linear(units, width, bias)
    return module, lambda x: module.down_proj(F.silu(module.gate_proj(x)) * module.up_proj(x))


def attention_module(width: int, memory_width: int, sizes: list[int], has_bias: bool) -> Any:
    """The parameters of nn.MultiheadAttention, which has neither grouped keys nor a head size of its own."""
    shapes = {"in_proj_weight": (sum(sizes), width)}
    if memory_width != width:
        widths = width, memory_width, memory_width
        shapes = {f"{part}_proj_weight": (size, w) for part, size, w in zip("qkv", sizes, widths, strict=True)}
    module = holding({name: nn.init.xavier_uniform_(torch.empty(shape)) for name, shape in shapes.items()}, {})
    module.register_parameter("in_proj_bias", nn.Parameter(torch.zeros(sum(sizes))) if has_bias else None)
    module.out_proj = nn.Linear(sizes[0], width, has_bias)
    if has_bias:
        nn.init.zeros_(module.out_proj.bias)
    return module


def attention(spec: Spec, x: Tensor, *rest: Tensor) -> Built:
    """Through PyTorch's fused attention kernel."""
    is_cross, has_lengths = bool(rest) and rest[0].ndim == 3, bool(rest) and rest[-1].ndim == 2
    memory = rest[0] if is_cross else x
    heads, causal = spec["heads"], spec.get("causal", False)
    key_heads, head_size = spec.get("key_heads") or heads, spec.get("head_size") or x.shape[-1] // heads
    sizes = [heads * head_size, key_heads * head_size, key_heads * head_size]
    module = attention_module(x.shape[-1], memory.shape[-1], sizes, spec.get("bias", True))
    phases = angles(max(x.shape[1], memory.shape[1]), head_size, spec.get("rotary_base", 10000))
    with_constant(module, "turns", torch.stack([phases.cos(), phases.sin()]))

    def project(x: Tensor, memory: Tensor) -> list[Tensor]:
        if not is_cross:
            return list(F.linear(x, module.in_proj_weight, module.in_proj_bias).split(sizes, -1))
        joined = getattr(module, "in_proj_weight", None)
        weights = [getattr(module, f"{part}_proj_weight") for part in "qkv"] if joined is None else joined.split(sizes)
        biases = [None] * 3 if module.in_proj_bias is None else module.in_proj_bias.split(sizes)
        return list(map(F.linear, (x, memory, memory), weights, biases))

    def turn(x: Tensor) -> Tensor:
        (low, high), (cos, sin) = x.chunk(2, -1), module.turns[:, : x.shape[2]].to(x.dtype)
        return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)

    def attend(x: Tensor, *rest: Tensor) -> Tensor:
        parts = project(x, rest[0] if is_cross else x)
        q, k, v = (t.reshape(*t.shape[:-1], -1, head_size).transpose(1, 2) for t in parts)
        if spec.get("rotary"):
            q, k = turn(q), turn(k)
        mask = None
        if has_lengths:
            mask = torch.arange(k.shape[2], device=x.device) < rest[-1].view(-1, 1, 1, 1)
            mask = mask.expand(-1, 1, q.shape[2], -1).tril() if causal else mask
        dropout = spec.get("dropout", 0) if module.training else 0
        y = F.scaled_dot_product_attention(
            q, k, v, mask, dropout, is_causal=causal and mask is None, enable_gqa=key_heads != heads
        )
        result: Tensor = module.out_proj(y.transpose(1, 2).flatten(2))
        return result

    return module, attend


LAYERS: dict[str, Builder] = {
    builder.__name__: builder
    for builder in (embedding, position_embedding, sinusoidal_positions, layer_norm, rms_norm, swiglu, attention)
}

# For descriptions that read an embedding's lengths. The others are spared the masks.
WITH_LENGTHS: dict[str, Builder] = {"embedding": padded_embedding}
