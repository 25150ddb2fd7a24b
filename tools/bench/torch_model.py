"""A Lamina model description as a PyTorch module: the reference for what each key means.

Inputs and outputs are channels-last, as in Lamina; images in between use PyTorch's own axis order, which its
compiler is tuned for. `weights()` gives the parameters under the names and in the layouts of Lamina's model files.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torch_layers import arithmetic, basic, rearranging, recurrent, transformer, windows

FURTHER_LAYERS = arithmetic.LAYERS | basic.LAYERS | rearranging.LAYERS | recurrent.LAYERS
FURTHER_LAYERS |= transformer.LAYERS | windows.LAYERS

Spec = dict[str, Any]
Function = Callable[..., Tensor]

ACTIVATIONS: dict[str, Function] = {
    "identity": lambda x: x,
    "relu": F.relu,
    "leaky_relu": F.leaky_relu,
    "elu": F.elu,
    "selu": F.selu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "softplus": F.softplus,
    "sqrt": torch.sqrt,
    "not": lambda x: 1 - x,
    "relu6": F.relu6,
    "hard_sigmoid": F.hardsigmoid,
    "hard_swish": F.hardswish,
    "exp": torch.exp,
    "log": torch.log,
    "abs": torch.abs,
    "erf": torch.erf,
    "reciprocal": torch.reciprocal,
    "softmax": lambda x: F.softmax(x, channel_axis(x)),
}

OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "sgd": torch.optim.SGD,
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "adagrad": torch.optim.Adagrad,
    "adadelta": torch.optim.Adadelta,
    "rmsprop": torch.optim.RMSprop,
}


def fastest_update(rule: str, device: str) -> str:
    """The option of an optimizer that makes it fastest: PyTorch has fused kernels for only some of the rules."""
    return "fused" if rule in ("sgd", "adam", "adamw") or (rule, device) == ("adagrad", "cpu") else "foreach"


# Each takes the output, the target and the loss's own keys.
LOSSES: dict[str, Function] = {
    "cross_entropy": lambda y, target, class_weights=None, ignore_padding=False, **keys: F.cross_entropy(
        y.flatten(0, -2),
        target.flatten(),
        y.new_tensor(class_weights) if class_weights else None,
        ignore_index=transformer.PADDING,
        **keys,
    ),
    "binary_cross_entropy": F.binary_cross_entropy_with_logits,
    "mse": F.mse_loss,
    "mae": F.l1_loss,
    "huber": F.huber_loss,
    "minkowski": lambda y, target, p=1.5, reduction="mean": getattr(torch, reduction)((y - target).abs() ** p),
}


def channel_axis(x: Tensor) -> int:
    return 1 if x.ndim == 4 else -1


def to_torch(x: Tensor) -> Tensor:
    return x.permute(0, 3, 1, 2) if x.ndim == 4 else x


def from_torch(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1) if x.ndim == 4 else x


def build_layer(spec: Spec, x: Tensor) -> tuple[nn.Module | None, Function]:
    """For an input like `x`: the module that owns the layer's parameters, if any, and the function it computes."""
    width = x.shape[channel_axis(x)]
    module: Any
    options: Spec
    match spec["type"]:
        case "dense":
            module = nn.Linear(width, spec["units"], spec.get("bias", True))
            return module, lambda x: to_torch(module(from_torch(x)))
        case "conv2d":
            options = {key: spec[key] for key in ("stride", "padding", "dilation", "groups", "bias") if key in spec}
            module = nn.Conv2d(width, spec["filters"], spec["kernel"], **options)
            return module, module
        case "pool2d":
            options = {key: spec[key] for key in ("stride", "padding", "ceil_mode") if key in spec}
            if spec.get("method", "max") == "max":
                return None, nn.MaxPool2d(spec["window"], **options)
            return None, nn.AvgPool2d(spec["window"], **options, count_include_pad=spec.get("count_padding", True))
        case "global_pool":
            largest = spec.get("method", "average") == "max"
            if x.ndim == 4:
                pool: Function = F.adaptive_max_pool2d if largest else F.adaptive_avg_pool2d
                return None, lambda x: pool(x, 1).flatten(1)
            return None, lambda x: x.max(1).values if largest else x.mean(1)
        case "batch_norm":
            kind = nn.BatchNorm2d if x.ndim == 4 else nn.BatchNorm1d
            module = kind(width, spec.get("epsilon", 1e-5), spec.get("momentum", 0.1))
            return module, module if x.ndim != 3 else lambda x: module(x.mT).mT
        case "activation":
            return None, ACTIVATIONS[spec["function"]]
        case "dropout":
            module = nn.Dropout(spec["rate"])
            return module, module
        case "flatten":
            return None, lambda x: from_torch(x).flatten(1)
        case "add":
            return None, lambda first, *rest: sum(rest, first)
        case "concat":
            return None, lambda *xs: torch.cat(xs, channel_axis(xs[0]))
    raise ValueError(f"unknown layer type {spec['type']!r}")


def build_any_layer(
    spec: Spec, inputs: list[Tensor], pads: bool = False
) -> tuple[nn.Module | None, Callable[..., Any]]:
    builders = FURTHER_LAYERS | recurrent.WITH_LENGTHS | transformer.WITH_LENGTHS if pads else FURTHER_LAYERS
    if spec["type"] not in builders:
        return build_layer(spec, inputs[0])
    owner, function = builders[spec["type"]](spec, *map(from_torch, inputs))

    def in_torch_order(*xs: Tensor) -> Tensor | dict[str, Tensor]:
        result = function(*map(from_torch, xs))
        return {key: to_torch(y) for key, y in result.items()} if isinstance(result, dict) else to_torch(result)

    return owner, in_torch_order


def keep(values: dict[str, Tensor], name: str, result: Tensor | dict[str, Tensor]) -> Tensor:
    """Notes a layer's further outputs, and returns its result."""
    if not isinstance(result, dict):
        return result
    values.update({f"{name}:{key}": value for key, value in result.items() if key})
    return result[""]


class Layer(NamedTuple):
    name: str
    sources: list[str]
    function: Function
    activation: Function


class Model(nn.Module):
    """One input; the last layer is the output."""

    def __init__(self, description: Spec) -> None:
        super().__init__()
        self.description = description
        ((self.input_name, self.input_shape),) = description["inputs"].items()
        self.vocabulary: int | None = description["layers"][0].get("vocabulary")
        self.pads = any(":lengths" in str(spec.get("from")) for spec in description["layers"])
        self.layers: list[Layer] = []
        # Not a ModuleDict, whose keys cannot hold the dots that layer names may.
        self.owners = nn.ModuleList()
        self.owner_names: list[str] = []
        self.frozen: list[nn.Module] = []

        # One sample passes through the layers as they are built, to give each the shape of its input.
        previous = self.input_name
        values = {previous: to_torch(self.random_input(1))}
        for index, spec in enumerate(description["layers"]):
            name = spec.get("name", f"{spec['type']}_{index}")
            sources = spec.get("from", previous)
            sources = [sources] if isinstance(sources, str) else sources
            owner, function = build_any_layer(spec, [values[source] for source in sources], self.pads)
            if owner is not None:
                if "tied_to" in spec:
                    self.tie(owner, self.owners[self.owner_names.index(spec["tied_to"])])
                self.owners.append(owner.eval())
                self.owner_names.append(name)
                if spec.get("frozen", False):
                    self.frozen.append(owner.requires_grad_(False))
            with torch.no_grad():
                values[name] = keep(values, name, function(*(values[source] for source in sources)))
            self.layers.append(Layer(name, sources, function, ACTIVATIONS[spec.get("activation", "identity")]))
            previous = name
        self.output_shape = list(from_torch(values[previous]).shape[1:])
        self.train()
        for owner in self.frozen:
            owner.eval()

    @staticmethod
    def tie(module: nn.Module, earlier: nn.Module) -> None:
        own = dict(module.named_parameters())
        for name, parameter in earlier.named_parameters():
            if name in own:
                path, _, key = name.rpartition(".")
                module.get_submodule(path).register_parameter(key, parameter)

    def forward(self, x: Tensor) -> Tensor:
        values = {self.input_name: to_torch(x)}
        for name, sources, function, activation in self.layers:
            x = values[name] = activation(keep(values, name, function(*[values[source] for source in sources])))
        return from_torch(x)

    def tensors(self) -> dict[str, Tensor]:
        """The parameters and running statistics themselves, each named `<layer>.<parameter>`; tied ones once."""
        names: dict[Tensor, str] = {}
        for name, owner in zip(self.owner_names, self.owners, strict=True):
            for key, tensor in owner.state_dict(keep_vars=True).items():
                if key != "num_batches_tracked":
                    names.setdefault(tensor, f"{name}.{key}")
        return {name: tensor for tensor, name in names.items()}

    def weights(self) -> dict[str, Tensor]:
        """A copy of `tensors()`."""
        return {name: t.detach().clone(memory_format=torch.contiguous_format) for name, t in self.tensors().items()}

    def loss_spec(self) -> Spec:
        loss = self.description["training"]["loss"]
        return {"type": loss} if isinstance(loss, str) else dict(loss)

    def classifies(self) -> bool:
        return bool(self.loss_spec()["type"] == "cross_entropy")

    def random_input(self, count: int) -> Tensor:
        if self.vocabulary:
            tokens = torch.randint(self.vocabulary, (count, *self.input_shape))
            if self.pads:
                steps = tokens.shape[1]
                tokens[torch.arange(steps) > torch.randint(steps, (count, 1))] = transformer.PADDING
            return tokens
        return torch.randn(count, *self.input_shape)

    def random_target(self, count: int) -> Tensor:
        if self.classifies():
            return torch.randint(self.output_shape[-1], (count, *self.output_shape[:-1]))
        if self.loss_spec()["type"] == "binary_cross_entropy":
            return torch.rand(count, *self.output_shape)
        return torch.randn(count, *self.output_shape)

    def loss(self, x: Tensor, target: Tensor) -> Tensor:
        spec = self.loss_spec()
        return LOSSES[spec.pop("type")](self(x), target, **spec)

    def optimizer(self, **options: Any) -> torch.optim.Optimizer:
        spec = dict(self.description["training"]["optimizer"])
        kind = OPTIMIZERS[spec.pop("type")]
        if "learning_rate" in spec:
            spec["lr"] = spec.pop("learning_rate")
        return kind(self.parameters(), **spec, **options)
