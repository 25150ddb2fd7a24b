"""The layers of operators/layers/basic.h."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torch_layers import Builder, Built, Spec


def holding(parameters: dict[str, Tensor], buffers: dict[str, Tensor]) -> Any:
    module = nn.Module()
    for name, values in parameters.items():
        module.register_parameter(name, nn.Parameter(values))
    for name, values in buffers.items():
        module.register_buffer(name, values)
    return module


def per_channel(spec: Spec, x: Tensor, **defaults: float) -> Any:
    ones = torch.ones(x.shape[-1])
    return holding({}, {name: ones * torch.tensor(spec.get(name, default)) for name, default in defaults.items()})


def leaky_relu(spec: Spec, _: Tensor) -> Built:
    return None, lambda x: F.leaky_relu(x, spec.get("slope", 0.01))


def prelu(spec: Spec, x: Tensor) -> Built:
    shape = {"single": (1,), "channel": x.shape[-1:], "element": x.shape[1:]}[spec.get("slopes", "single")]
    module = holding({"weight": torch.full(shape, spec.get("initial", 0.25))}, {})
    return module, lambda x: F.prelu(x.reshape(-1, module.weight.numel()), module.weight.flatten()).view(x.shape)


def threshold(_: Spec, x: Tensor) -> Built:
    def uniform(low: float, high: float) -> Tensor:
        return torch.empty(x.shape[1:]).uniform_(low, high)

    module = holding({"below": uniform(0.01, 0.2), "above": uniform(0.9, 1.1)}, {"threshold": uniform(-0.3, 0.3)})
    return module, lambda x: torch.where(x > module.threshold, module.above, module.below) * x


def scaling(spec: Spec, x: Tensor) -> Built:
    module = per_channel(spec, x, offset=0, scale=1)
    return module, lambda x: (x - module.offset) / module.scale


def unscaling(spec: Spec, x: Tensor) -> Built:
    module = per_channel(spec, x, offset=0, scale=1)
    return module, lambda x: torch.addcmul(module.offset, x, module.scale)


def bounding(spec: Spec, x: Tensor) -> Built:
    largest = torch.finfo(torch.float32).max
    module = per_channel(spec, x, lower=-largest, upper=largest)
    return module, lambda x: torch.clamp(x, module.lower, module.upper)


LAYERS: dict[str, Builder] = {
    builder.__name__: builder for builder in (leaky_relu, prelu, threshold, scaling, unscaling, bounding)
}
