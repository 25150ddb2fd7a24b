"""The layers of operators/layers/recurrent.h, and the others that deal in sequences' lengths."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from torch_layers import Builder, Built, Spec


def recurrent(spec: Spec, x: Tensor, *_lengths: Tensor) -> Built:
    kinds: dict[str, Any] = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}
    options = {key: spec[key] for key in ("bias", "bidirectional", "dropout", "nonlinearity") if key in spec}
    module = kinds[spec["type"]](x.shape[-1], spec["units"], spec.get("layers", 1), batch_first=True, **options)

    def apply(x: Tensor, lengths: Tensor | None = None) -> Tensor:
        if lengths is None:
            states, final = module(x)
        else:
            packed, final = module(pack_padded_sequence(x, lengths[:, 0].cpu(), batch_first=True, enforce_sorted=False))
            states, _ = pad_packed_sequence(packed, batch_first=True, total_length=x.shape[1])
        if spec.get("return_sequences", False):
            return torch.as_tensor(states)
        final = final[0] if spec["type"] == "lstm" else final
        return torch.cat([final[-2], final[-1]], 1) if module.bidirectional else torch.as_tensor(final[-1])

    return module, apply


def pool_within_lengths(spec: Spec, *_inputs: Tensor) -> Built:
    def apply(x: Tensor, lengths: Tensor) -> Tensor:
        is_padding = (torch.arange(x.shape[1], device=x.device) >= lengths)[..., None]
        if spec.get("method", "average") == "max":
            return x.masked_fill(is_padding, -torch.inf).max(1).values
        return x.masked_fill(is_padding, 0).sum(1) / lengths

    return None, apply


LAYERS: dict[str, Builder] = dict.fromkeys(("rnn", "lstm", "gru"), recurrent)

# For descriptions that read an embedding's lengths. The others are spared the masks.
WITH_LENGTHS: dict[str, Builder] = {"global_pool": pool_within_lengths}
