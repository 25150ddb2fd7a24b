"""The layers of operators/layers/basic.h."""

from torch_layers import Builder

LAYERS: dict[str, Builder] = {}
