"""The layers of operators/layers/arithmetic.h."""

from torch_layers import Builder

LAYERS: dict[str, Builder] = {}
