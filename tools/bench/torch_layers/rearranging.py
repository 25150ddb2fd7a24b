"""The layers of operators/layers/rearranging.h."""

from torch_layers import Builder

LAYERS: dict[str, Builder] = {}
