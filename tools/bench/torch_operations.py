"""The cases that operators/*.cpp time, in PyTorch."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from torch_model import LOSSES, OPTIMIZERS, Spec, build_any_layer, fastest_update, keep, to_torch

Operation = Callable[[], object]
Cases = Iterator[tuple[str, Callable[[], Operation]]]  # Each name, and what sets the case up.


class Peer(NamedTuple):
    device: str
    dtype: torch.dtype

    def tensor(self, *shape: int, low: float = -1) -> Tensor:
        return torch.empty(shape, device=self.device, dtype=self.dtype).uniform_(low, 1)

    def cases(self, family: str) -> Cases:
        named = {"tensors": self.tensors, "losses": self.losses, "optimizers": self.optimizers}
        return named[family]() if family in named else self.layers(Path(family))

    def layers(self, path: Path) -> Cases:
        for name, case in json.loads(path.read_text()).items():
            yield name, partial(self.both_passes, case)

    def losses(self) -> Cases:
        for kind in LOSSES:
            for size, shape in {"small": (256, 10), "large": (32768, 1000)}.items():
                yield f"loss {kind} {size}", partial(self.loss, kind, *shape)

    def optimizers(self) -> Cases:
        for kind in OPTIMIZERS:
            for size, side in {"small": 128, "large": 5120}.items():
                yield f"optimizer {kind} {size}", partial(self.update, kind, side)

    def tensors(self) -> Cases:
        for size, extents in {"small": (8, 8, 32), "large": (16 if self.device == "cpu" else 128, 56, 128)}.items():
            operations = self.tensor_operations(*extents)
            for name in operations:
                yield f"tensor {name} {size}", partial(operations.__getitem__, name)

    def both_passes(self, case: Spec) -> Operation:
        inputs = {
            name: to_torch(self.tensor(case["batch_size"], *shape)).requires_grad_()
            for name, shape in case["inputs"].items()
        }
        layers, variables = [], list(inputs.values())
        values, previous = dict(inputs), next(iter(inputs))
        for index, spec in enumerate(case["layers"]):
            sources = spec.get("from", previous)
            sources = [sources] if isinstance(sources, str) else sources
            owner, function = build_any_layer(spec, [values[source] for source in sources])
            if owner is not None:
                owner.to(self.device, self.dtype)
                if all(parameter.ndim in (1, 4) for parameter in owner.parameters()):
                    owner.to(memory_format=torch.channels_last)
                variables += owner.parameters()
            previous = spec.get("name", f"{spec['type']}_{index}")
            values[previous] = keep(values, previous, function(*(values[source] for source in sources)))
            layers.append((previous, sources, function))
        delta = torch.rand_like(values[previous])

        def run() -> object:
            values = dict(inputs)
            for name, sources, function in layers:
                values[name] = keep(values, name, function(*(values[source] for source in sources)))
            return torch.autograd.grad(values[previous], variables, delta, allow_unused=True)

        return run

    def loss(self, kind: str, rows: int, columns: int) -> Operation:
        y = self.tensor(rows, columns).requires_grad_()
        classifies = kind == "cross_entropy"
        target = (
            torch.randint(columns, (rows,), device=self.device) if classifies else self.tensor(rows, columns, low=0)
        )
        return lambda: torch.autograd.grad(LOSSES[kind](y, target), y)

    def update(self, kind: str, side: int) -> Operation:
        """Weights are fp32 in any precision."""
        weights = torch.rand(side, side, device=self.device, requires_grad=True)
        weights.grad = torch.rand_like(weights)
        optimizer = OPTIMIZERS[kind]([weights], **{fastest_update(kind, self.device): True})
        step: Operation = optimizer.step
        return step

    def tensor_operations(self, n: int, side: int, c: int) -> dict[str, Operation]:
        tensor = partial(self.tensor, low=0)
        a, b, y = (tensor(n, side, side, c) for _ in range(3))
        channels, gates, pixels, total = tensor(c), tensor(n, 1, 1, c), tensor(n, side, side, 1), tensor()
        joined = tensor(n, side, side, 2 * c)
        positions = torch.empty_like(pixels, dtype=torch.int64)
        planes = y.view(n, c, side, side)
        one = torch.ones((), dtype=self.dtype)
        bytes_ = [torch.zeros(4 * side, 4 * side, dtype=torch.uint8) for _ in range(3 * n)]

        def swap(first: Tensor, second: Tensor) -> None:
            spare = y[: len(first)].copy_(first)
            first.copy_(second)
            second.copy_(spare)

        return {
            "fill": lambda: y.fill_(1),
            "uniform fill": y.uniform_,
            "normal fill": y.normal_,
            "scale": lambda: y.mul_(-1),
            "add to": lambda: y.add_(a, alpha=0.5),
            "add": lambda: torch.add(a, b, out=y),
            "add by channel": lambda: torch.add(a, channels, out=y),
            "multiply by sample and channel": lambda: torch.mul(a, gates, out=y),
            "multiply by pixel": lambda: torch.mul(a, pixels, out=y),
            "maximum": lambda: torch.maximum(a, b, out=y),
            "square root": lambda: torch.sqrt(a, out=y),
            "not": lambda: torch.sub(one, a, out=y),
            "sum of all": lambda: torch.sum(a, (0, 1, 2, 3), out=total),
            "sum by channel": lambda: torch.sum(a, (0, 1, 2), out=channels),
            "mean by sample and channel": lambda: torch.mean(a, (1, 2), keepdim=True, out=gates),
            "max by pixel": lambda: torch.amax(a, 3, keepdim=True, out=pixels),
            "argmax by pixel": lambda: torch.argmax(a, 3, keepdim=True, out=positions),
            "L2 norm": lambda: torch.linalg.vector_norm(a, out=total),
            "concat": lambda: torch.cat((a, b), 3, out=joined),
            "split": lambda: torch.split_with_sizes_copy(joined, (c, c), 3, out=[a, b]),
            "to channels first": lambda: planes.copy_(a.permute(0, 3, 1, 2)),
            "to channels last": lambda: a.copy_(planes.permute(0, 2, 3, 1)),
            "swap every other": lambda: swap(a[::2], b[::2]),
            "swap halves": lambda: swap(a[: n // 2], b[n // 2 :]),
            "planar batch": lambda: torch.stack(bytes_).unflatten(0, (n, 3)).to(self.device).to(self.dtype),
        }
