"""The layers of operators/layers/rearranging.h and normalizing.h."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torch_layers import Builder, Built, Spec


def pair(value: int | list[int]) -> list[int]:
    return [value, value] if isinstance(value, int) else value


def reshape(spec: Spec, _: Tensor) -> Built:
    shape = spec["shape"] if isinstance(spec["shape"], list) else [spec["shape"]]
    return None, lambda x: x.reshape(len(x), *shape)


def slice_(spec: Spec, _: Tensor) -> Built:
    index = spec["index"]
    return None, lambda x: (x[:, index] if x.ndim > 2 else x[:, index, None]).contiguous()


def nearest_with_aligned_corners(x: Tensor, size: list[int]) -> Tensor:
    """Which PyTorch lacks."""
    for axis, count in enumerate(size, 1):
        gaps = max(count - 1, 1)
        x = x.index_select(axis, (2 * torch.arange(count, device=x.device) * (x.shape[axis] - 1) + gaps) // (2 * gaps))
    return x


def resize(spec: Spec, example: Tensor) -> Built:
    size = pair(spec["size"]) if "size" in spec else [math.floor(side * spec["scale"]) for side in example.shape[1:3]]
    method = spec.get("method", "nearest")
    aligned = spec.get("align_corners", False)
    if method == "nearest" and aligned:
        return None, lambda x: nearest_with_aligned_corners(x, size)
    return None, lambda x: F.interpolate(x.movedim(3, 1), size, mode=method, align_corners=aligned or None).movedim(
        1, 3
    )


class TiledAxis(NamedTuple):
    side: int
    tile: int
    stride: int
    tiles: int

    @property
    def padded(self) -> int:
        return max(self.side, (self.tiles - 1) * self.stride + self.tile)


def tiled_axes(spec: Spec, image: list[int], tile: list[int]) -> list[TiledAxis]:
    axes = []
    for side, size, stride in zip(image, tile, pair(spec.get("stride", tile)), strict=True):
        pads = {"auto": stride == size, "pad": True, "drop": False}[spec.get("overhang", "auto")]
        tiles = (math.ceil if pads else math.floor)((side - size) / stride) + 1
        axes.append(TiledAxis(side, size, stride, min(tiles, math.ceil(side / stride))))
    return axes


def shape_to_batch(spec: Spec, example: Tensor) -> Built:
    rows, columns = tiled_axes(spec, list(example.shape[1:3]), pair(spec["tile"]))
    padding = (0, 0, 0, columns.padded - columns.side, 0, rows.padded - rows.side)

    def cut(x: Tensor) -> Tensor:
        x = F.pad(x, padding) if any(padding) else x
        tiles = x.unfold(1, rows.tile, rows.stride).unfold(2, columns.tile, columns.stride)
        return tiles.movedim(3, 5).flatten(0, 2).contiguous()

    return None, cut


def batch_to_shape(spec: Spec, example: Tensor) -> Built:
    rows, columns = tiled_axes(spec, pair(spec["size"]), list(example.shape[1:3]))
    tiles = rows.tiles * columns.tiles

    def join(x: Tensor) -> Tensor:
        if len(x) == 1:  # A model finds its shapes with one sample, which may be less than an image.
            x = x.expand(tiles, -1, -1, -1)
        x = x.unflatten(0, (-1, rows.tiles, columns.tiles))
        if all(axis.stride == axis.tile and axis.tiles * axis.tile >= axis.side for axis in (rows, columns)):
            images = x.transpose(2, 3).flatten(3, 4).flatten(1, 2)
        else:
            blocks = x.permute(0, 5, 3, 4, 1, 2).flatten(4).flatten(1, 3)
            size, tile = (rows.padded, columns.padded), (rows.tile, columns.tile)
            images = F.fold(blocks, size, tile, stride=(rows.stride, columns.stride)).movedim(1, 3)
        return images[:, : rows.side, : columns.side].contiguous()

    return None, join


def group_norm(spec: Spec, example: Tensor) -> Built:
    module = nn.GroupNorm(spec["groups"], example.shape[-1], spec.get("epsilon", 1e-5), spec.get("affine", True))
    return module, lambda x: module(x.movedim(-1, 1)).movedim(1, -1)


LAYERS: dict[str, Builder] = {
    "reshape": reshape,
    "slice": slice_,
    "resize": resize,
    "shape_to_batch": shape_to_batch,
    "batch_to_shape": batch_to_shape,
    "group_norm": group_norm,
}
