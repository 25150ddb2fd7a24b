"""The layers of operators/layers/windows.h."""

from torch_layers import Builder

LAYERS: dict[str, Builder] = {}
