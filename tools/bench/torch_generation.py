"""Generation in PyTorch, one token at a time, from a key/value cache of fixed size that a CUDA graph can replay."""

from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_layers import Built, Spec, recurrent, transformer
from torch_model import FURTHER_LAYERS, Model


def decoder(description: Spec, device: str, dtype: torch.dtype) -> tuple[Callable[[], None], Tensor]:
    """A step, and the token that it reads and replaces. The position starts again after the last."""
    ((name, (length,)),) = description["inputs"].items()
    token = torch.zeros(1, 1, dtype=torch.long)
    position = torch.zeros(1, dtype=torch.long)

    def position_embedding(spec: Spec, x: Tensor) -> Built:
        module, _ = transformer.position_embedding(spec, x.expand(1, length, -1))
        return module, lambda x: x + module.weight[position]

    def attention(spec: Spec, x: Tensor) -> Built:
        if spec.keys() - {"type", "name", "from", "heads", "causal"}:
            raise ValueError("only plain attention has a cache here")
        module, _ = transformer.attention(spec, x)
        for kind in ("keys", "values"):
            transformer.with_constant(module, kind, torch.zeros(1, spec["heads"], length, x.shape[-1] // spec["heads"]))

        def attend(x: Tensor) -> Tensor:
            q, k, v = F.linear(x, module.in_proj_weight, module.in_proj_bias).view(3, 1, spec["heads"], 1, -1)
            module.keys.index_copy_(2, position, k)
            module.values.index_copy_(2, position, v)
            mask = torch.arange(length, device=x.device).view(1, -1) <= position
            y = F.scaled_dot_product_attention(q, module.keys, module.values, mask)
            return F.linear(y.reshape(x.shape), module.out_proj.weight, module.out_proj.bias)

        return module, attend

    def carrying(spec: Spec, x: Tensor) -> Built:
        module: Any = recurrent.recurrent(spec, x)[0]
        states: dict[tuple[torch.dtype, torch.device], Any] = {}  # Building the model runs it in fp32 on the CPU.

        def advance(x: Tensor) -> Tensor:
            y, states[x.dtype, x.device] = module(x, states.get((x.dtype, x.device)))
            return torch.as_tensor(y)

        return module, advance

    cached = dict.fromkeys(recurrent.LAYERS, carrying) | {
        "position_embedding": position_embedding,
        "attention": attention,
    }
    with patch.dict(FURTHER_LAYERS, cached):
        model = Model({**description, "inputs": {name: [1]}}).eval().to(device, dtype)
    token, position = token.to(device), position.to(device)

    def step() -> None:
        # Draws as torch.multinomial does, without the checks that would wait for the device.
        probabilities = model(token)[0].float().softmax(-1)
        token.copy_((probabilities / torch.empty_like(probabilities).exponential_()).argmax(-1, keepdim=True))
        position.copy_((position + 1) % length)

    return step, token
