"""Makes the files beside this script: PyTorch's results, in float64, for the tests to compare with Lamina's.

    pip install -r tools/bench/requirements.txt
    PYTHONPATH=tools/bench python3 tests/reference/make_references.py

training_<name>.safetensors   One unshuffled pass of the network under the metadata key "description":
                              inputs, target, initial.<weight>, final.<weight>, and the loss over all samples.
activations.safetensors       x, and <activation>.y and <activation>.slope there.
layers.safetensors            One forward and backward pass in training mode for each description in the metadata:
                              <case>/input, output, output_delta, input_delta, weight.<weight>, gradient.<weight>.

layers_<family>.safetensors   The same for the cases in layers_<family>.json.

All that a test starts from is exact in float32, so one file serves both precisions.
"""

import json
import math
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor

from torch_model import ACTIVATIONS, Model, Spec

Tensors = dict[str, Tensor]


def seed(name: str) -> None:
    """Each case has a stream of its own, so that adding one leaves the others as they are."""
    torch.manual_seed(zlib.crc32(name.encode()))


def uniform(shape: Sequence[int]) -> Tensor:
    """In [-1, 1). Drawn as integers, which are exact in float32 and the same on every processor."""
    return torch.randint(-(2**20), 2**20, tuple(shape)) / 2**20


def randomized(description: Spec) -> Model:
    """Leaves no weight at a default of 0 or 1, which would hide a kernel that ignores it."""
    model = Model(description)
    for name, tensor in model.tensors().items():
        values = uniform(tensor.shape) / 2
        is_scale = tensor.ndim == 1 and name.endswith((".weight", ".running_var"))
        tensor.detach().copy_(1 + values if is_scale else values)
    return model


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def save(name: str, tensors: Tensors, descriptions: dict[str, Spec]) -> None:
    content = safetensors.torch.save(
        {key: tensor.detach().clone(memory_format=torch.contiguous_format) for key, tensor in tensors.items()},
        {key: json.dumps(description) for key, description in descriptions.items()} or None,
    )
    # The library orders the metadata differently in each run. Sorting it makes the file reproducible.
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.dumps(json.loads(content[8:end]), separators=(",", ":"), sort_keys=True).encode()
    Path(__file__).with_name(f"{name}.safetensors").write_bytes(content[:8] + header.ljust(end - 8) + content[end:])


# Training. No bias comes directly before a batch norm: its gradient would be rounding noise, which Adam amplifies.

# fmt: off
BRANCHING: Spec = {
    "inputs": {"image": [9, 7, 2]},
    "layers": [
        {"type": "conv2d", "name": "stem", "filters": 4, "kernel": 3, "stride": [2, 1], "padding": 1, "bias": False},
        {"type": "batch_norm", "name": "trunk", "activation": "relu"},
        {"type": "conv2d", "name": "depthwise", "filters": 4, "kernel": 3, "padding": 2, "dilation": 2, "groups": 4,
         "bias": False},
        {"type": "batch_norm", "name": "norm", "epsilon": 1e-3, "momentum": 0.3},
        {"type": "add", "name": "residual", "from": ["norm", "trunk"], "activation": "relu"},
        {"type": "conv2d", "name": "grouped", "from": "trunk", "filters": 2, "kernel": [2, 4], "padding": "same",
         "groups": 2, "activation": "tanh"},
        {"type": "concat", "name": "joined", "from": ["residual", "grouped"]},
        {"type": "pool2d", "method": "max", "window": [4, 2], "stride": 2, "padding": 1, "ceil_mode": True},
        {"type": "pool2d", "method": "average", "window": 2, "stride": [1, 2]},
        {"type": "flatten", "name": "local"},
        {"type": "global_pool", "name": "global", "from": "joined"},
        {"type": "concat", "from": ["local", "global"]},
        {"type": "dense", "name": "hidden", "units": 5, "activation": "silu"},
        {"type": "dense", "name": "logits", "units": 3},
    ],
}
# fmt: on

REGRESSION: Spec = {
    "inputs": {"features": [5]},
    "layers": [
        {"type": "dense", "units": 7, "bias": False},
        {"type": "batch_norm", "activation": "relu"},
        {"type": "dense", "units": 6, "activation": "tanh"},
        {"type": "dense", "units": 2},
    ],
}

STACKED: Spec = {
    "inputs": {"series": [6, 3]},
    "layers": [
        {"type": "rnn", "units": 3, "return_sequences": True},
        {"type": "lstm", "units": 4, "layers": 2, "bidirectional": True, "return_sequences": True},
        {"type": "gru", "units": 5, "layers": 2},
        {"type": "dense", "units": 2},
    ],
}

WORDS = ["words", "words:lengths"]

PADDED: Spec = {
    "inputs": {"tokens": [6]},
    "layers": [
        {"type": "embedding", "name": "words", "vocabulary": 7, "features": 3},
        {"type": "lstm", "name": "final", "from": WORDS, "units": 3, "layers": 2, "bidirectional": True},
        {"type": "gru", "name": "each", "from": WORDS, "units": 2, "bidirectional": True, "return_sequences": True},
        {"type": "global_pool", "name": "mean", "from": ["each", "words:lengths"]},
        {"type": "global_pool", "name": "most", "from": ["each", "words:lengths"], "method": "max"},
        {"type": "concat", "from": ["final", "mean", "most"]},
        {"type": "dense", "units": 3},
    ],
}

# fmt: off
TRANSFORMER: Spec = {
    "inputs": {"text": [7]},
    "layers": [
        {"type": "embedding", "name": "tokens", "vocabulary": 11, "features": 8},
        {"type": "position_embedding", "name": "positions"},
        {"type": "layer_norm"},
        {"type": "attention", "name": "attention", "heads": 2, "causal": True, "bias": False},
        {"type": "add", "name": "mixed", "from": ["positions", "attention"]},
        {"type": "layer_norm"},
        {"type": "dense", "units": 16, "activation": "gelu_tanh"},
        {"type": "dense", "name": "down", "units": 8},
        {"type": "add", "from": ["mixed", "down"]},
        {"type": "layer_norm"},
        {"type": "dense", "units": 11, "bias": False, "tied_to": "tokens"},
    ],
}

PADDED_TRANSFORMER: Spec = {
    "inputs": {"text": [7]},
    "layers": [
        {"type": "embedding", "name": "tokens", "vocabulary": 11, "features": 8},
        {"type": "rms_norm", "name": "norm"},
        {"type": "attention", "name": "attention", "from": ["norm", "tokens:lengths"], "heads": 4, "key_heads": 2,
         "rotary": True},
        {"type": "sinusoidal_positions", "name": "queries"},
        {"type": "attention", "name": "cross", "from": ["queries", "tokens", "tokens:lengths"], "heads": 2},
        {"type": "swiglu", "name": "gated", "units": 12},
        {"type": "add", "from": ["attention", "gated"]},
        {"type": "dense", "units": 5},
    ],
}
# fmt: on

BATCH_SIZE = 4
SAMPLES = 19  # Five steps, the last of three samples.


def with_training(network: Spec, loss: str | Spec, optimizer: str, **settings: Any) -> Spec:
    training = {"loss": loss, "optimizer": {"type": optimizer, **settings}, "batch_size": BATCH_SIZE}
    return {"version": 1, **network, "training": training}


def classifier(optimizer: str, **settings: Any) -> Spec:
    return with_training(BRANCHING, "cross_entropy", optimizer, **settings)


TINY: Spec = {
    "inputs": {"features": [3]},
    "layers": [{"type": "dense", "units": 4, "activation": "tanh"}, {"type": "dense", "units": 3}],
}

PARTLY_FROZEN: Spec = {
    "inputs": {"features": [3]},
    "layers": [
        {"type": "dense", "units": 4},
        {"type": "batch_norm", "activation": "tanh", "frozen": True},
        {"type": "dense", "units": 3, "frozen": True},
    ],
}


def with_optimizer(optimizer: str, **settings: Any) -> Spec:
    return with_training(TINY, "mse", optimizer, **settings)


def with_loss(loss: str, **settings: Any) -> Spec:
    return with_training(TINY, {"type": loss, **settings}, "sgd", learning_rate=0.05)


def regularized(description: Spec, **penalties: float) -> Spec:
    return {**description, "training": {**description["training"], "regularization": penalties}}


TRAININGS = {
    "sgd": classifier("sgd", learning_rate=0.1),
    "sgd_momentum": classifier("sgd", learning_rate=0.05, momentum=0.9, dampening=0.25),
    "sgd_nesterov": classifier("sgd", learning_rate=0.05, momentum=0.8, nesterov=True, weight_decay=0.1),
    "adam": classifier("adam", learning_rate=0.02),
    "adam_amsgrad": classifier("adam", learning_rate=0.02, betas=[0.8, 0.6], eps=1e-3, weight_decay=0.1, amsgrad=True),
    "adamw": classifier("adamw", learning_rate=0.02, weight_decay=0.5),
    "regression": with_training(REGRESSION, "mse", "adam", learning_rate=0.02),
    "recurrent": with_training(STACKED, "mse", "adam", learning_rate=0.02),
    "recurrent_lengths": with_training(PADDED, "cross_entropy", "sgd", learning_rate=0.3, momentum=0.5),
    "transformer": with_training(TRANSFORMER, "cross_entropy", "adamw", learning_rate=0.02, weight_decay=0.1),
    "transformer_padded": with_training(
        PADDED_TRANSFORMER, {"type": "cross_entropy", "ignore_padding": True}, "sgd", learning_rate=0.3, momentum=0.5
    ),
    "adagrad": with_optimizer("adagrad"),
    "adagrad_decayed": with_optimizer("adagrad", lr_decay=0.2, weight_decay=0.1, initial_accumulator_value=0.05),
    "adadelta": with_optimizer("adadelta"),
    "adadelta_decayed": with_optimizer("adadelta", learning_rate=0.7, rho=0.6, eps=1e-3, weight_decay=0.1),
    "rmsprop": with_optimizer("rmsprop"),
    "rmsprop_centered": with_optimizer("rmsprop", alpha=0.8, eps=1e-3, weight_decay=0.1, momentum=0.5, centered=True),
    "mse_sum": with_loss("mse", reduction="sum"),
    "mae": with_loss("mae"),
    "huber": with_loss("huber", delta=0.5),
    "minkowski": with_loss("minkowski"),
    "binary_cross_entropy": with_loss("binary_cross_entropy"),
    "label_smoothing": with_loss("cross_entropy", label_smoothing=0.2),
    "class_weights": with_loss("cross_entropy", class_weights=[0.5, 2, 1.25], label_smoothing=0.1),
    "regularized": regularized(with_optimizer("adam", learning_rate=0.02), l1=0.02, l2=0.1),
    "frozen": with_training(PARTLY_FROZEN, "mse", "adamw", learning_rate=0.02, weight_decay=0.5),
}


def divisor(model: Model, target: Tensor) -> float:
    """In proportion to what the loss of these samples divides the sum of its terms by."""
    spec = model.loss_spec()
    if spec.get("reduction") == "sum":
        return 1
    if spec.get("ignore_padding"):
        return int((target >= 0).sum())
    return float(torch.tensor(spec["class_weights"])[target].sum()) if "class_weights" in spec else len(target)


def penalty(model: Model) -> Tensor | int:
    weights = model.description["training"].get("regularization")
    if not weights:
        return 0
    total: Tensor = sum(
        weights["l1"] * w.abs().sum() + weights["l2"] / 2 * w.square().sum() for w in model.parameters()
    )
    return total


def train(model: Model, inputs: Tensor, target: Tensor) -> float:
    """One pass; returns the loss as if of one batch."""
    optimizer = model.optimizer()
    total = 0.0
    for batch, batch_target in zip(inputs.split(BATCH_SIZE), target.split(BATCH_SIZE), strict=True):
        optimizer.zero_grad()
        loss = model.loss(batch, batch_target)
        (loss + penalty(model)).backward()
        optimizer.step()
        total += loss.item() * divisor(model, batch_target)
    return total / divisor(model, target)


def make_training(name: str, description: Spec) -> None:
    seed(name)
    model = randomized(description)
    initial = model.weights()
    inputs = model.random_input(SAMPLES) if model.vocabulary else 2 * uniform([SAMPLES, *model.input_shape])
    target = model.random_target(SAMPLES) if model.classifies() else uniform([SAMPLES, *model.output_shape])
    if model.loss_spec()["type"] == "binary_cross_entropy":
        target = target.abs()
    if model.loss_spec().get("ignore_padding"):
        target = target.where(inputs >= 0, inputs)
    loss = train(model, inputs, target)

    # A case that rounding alone can throw off, at a ReLU's kink say, would fail a correct float32 implementation.
    seed(name)
    single = randomized(description).float()
    train(single, inputs if model.vocabulary else inputs.float(), target if model.classifies() else target.float())
    torch.testing.assert_close(single.weights(), model.weights(), rtol=0, atol=1e-5, check_dtype=False)

    tensors = {"inputs": inputs, "target": target, "loss": torch.tensor([loss])}
    tensors |= prefixed("initial.", initial) | prefixed("final.", model.weights())
    save(f"training_{name}", tensors, {"description": description})


def make_activations() -> None:
    near_zero = [sign * 2.0**-power for sign in (-1, 1) for power in (2, 4, 10, 20)]
    near_softplus_threshold = [19.875, 20.125]
    finite = [*(half / 2 for half in range(-12, 13)), *range(-30, 31, 2), *near_zero, *near_softplus_threshold]
    x = torch.tensor([*sorted({-100, *finite, 100}), math.nan, math.inf, -math.inf]).unsqueeze(1).requires_grad_()

    tensors = {"x": x}
    # PyTorch's own hardsigmoid rounds its slope to fp32 in every type.
    for name, function in (ACTIVATIONS | {"hard_sigmoid": lambda x: ACTIVATIONS["relu6"](x + 3) / 6}).items():
        if name != "softmax":
            y = function(x)
            (slope,) = torch.autograd.grad(y, x, torch.ones_like(y))
            tensors |= {f"{name}.y": y, f"{name}.slope": slope}
    save("activations", tensors, {})


# Single layers.


def with_ties(shape: Sequence[int]) -> Tensor:
    return torch.randint(-1, 2, tuple(shape)).double()


def with_nans(shape: Sequence[int]) -> Tensor:
    """Windows hold none, one or several."""
    return uniform(shape).masked_fill(uniform(shape) > 0.7, math.nan)


def with_minus_infinities(shape: Sequence[int]) -> Tensor:
    """Windows in two corners hold nothing else."""
    x = uniform(shape).masked_fill(uniform(shape) > 0, -math.inf)
    x[:, :4, :2] = x[:, -2:, -2:] = -math.inf
    return x


class Case(NamedTuple):
    shape: list[int]
    layer: Spec
    draw_input: Callable[[Sequence[int]], Tensor] = uniform


def pool(method: str, **settings: Any) -> Spec:
    return {"type": "pool2d", "method": method, **settings}


def conv(**settings: Any) -> Spec:
    return {"type": "conv2d", **settings}


VECTOR, SEQUENCE, SMALL_IMAGE, IMAGE = [5], [4, 3], [3, 2, 3], [6, 5, 2]

LAYERS = {
    "max_pool": Case(IMAGE, pool("max", window=2)),
    "max_pool_per_axis": Case(IMAGE, pool("max", window=[3, 2], stride=[2, 1], padding=[1, 0])),
    "max_pool_with_gaps": Case(IMAGE, pool("max", window=[1, 2], stride=3)),
    "max_pool_ceil": Case(IMAGE, pool("max", window=[3, 2], stride=2, padding=1, ceil_mode=True)),
    "max_pool_ties": Case(IMAGE, pool("max", window=3, stride=2, padding=1), with_ties),
    "max_pool_nan": Case(IMAGE, pool("max", window=3, stride=2, padding=1), with_nans),
    "max_pool_minus_infinity": Case(IMAGE, pool("max", window=3, stride=2, padding=1), with_minus_infinities),
    "average_pool": Case(IMAGE, pool("average", window=2)),
    "average_pool_per_axis": Case(IMAGE, pool("average", window=[2, 3], stride=[1, 2], padding=[0, 1])),
    "average_pool_uncounted": Case(IMAGE, pool("average", window=3, stride=2, padding=1, count_padding=False)),
    "average_pool_ceil": Case(IMAGE, pool("average", window=[3, 2], stride=2, padding=1, ceil_mode=True)),
    "average_pool_ceil_unpadded": Case(IMAGE, pool("average", window=[4, 2], ceil_mode=True)),
    "average_pool_ceil_uncounted": Case(
        IMAGE, pool("average", window=[3, 2], stride=2, padding=1, ceil_mode=True, count_padding=False)
    ),
    "global_max_image": Case(SMALL_IMAGE, {"type": "global_pool", "method": "max"}, with_ties),
    "global_max_sequence": Case(SEQUENCE, {"type": "global_pool", "method": "max"}, with_ties),
    "global_average_image": Case(SMALL_IMAGE, {"type": "global_pool", "method": "average"}),
    "global_average_sequence": Case(SEQUENCE, {"type": "global_pool", "method": "average"}),
    "softmax_vector": Case(VECTOR, {"type": "activation", "function": "softmax"}),
    "softmax_image": Case(SMALL_IMAGE, {"type": "activation", "function": "softmax"}),
    "dense_image": Case(SMALL_IMAGE, {"type": "dense", "units": 4}),
    "dense_sequence": Case(SEQUENCE, {"type": "dense", "units": 2, "bias": False}),
    "batch_norm_vector": Case(VECTOR, {"type": "batch_norm", "epsilon": 0.01}),
    "batch_norm_sequence": Case(SEQUENCE, {"type": "batch_norm"}),
    "batch_norm_image": Case(SMALL_IMAGE, {"type": "batch_norm"}),
    "conv_pointwise": Case(IMAGE, conv(filters=3, kernel=1, stride=2, bias=False)),
    "conv_per_axis": Case(IMAGE, conv(filters=3, kernel=[3, 2], stride=[2, 1], padding=[1, 0], dilation=[1, 2])),
    "conv_same_even": Case(IMAGE, conv(filters=2, kernel=[4, 2], padding="same", dilation=[1, 3])),
    "conv_grouped": Case([4, 3, 4], conv(filters=6, kernel=2, groups=2)),
    "conv_depthwise": Case(IMAGE, conv(filters=4, kernel=3, stride=2, padding=1, groups=2)),
}


def run_layer(description: Spec, x: Tensor) -> Tensors:
    model = randomized(description)
    weights = model.weights()  # Before the pass moves the running statistics.
    output = model(x.requires_grad_())
    output_delta = uniform(output.shape)
    output.backward(output_delta)
    gradients = {name: tensor.grad for name, tensor in model.tensors().items() if tensor.grad is not None}
    flows = {"input": x, "output": output, "output_delta": output_delta, "input_delta": x.grad}
    return flows | prefixed("weight.", weights) | prefixed("gradient.", gradients)


def make_layers() -> None:
    tensors, descriptions = {}, {}
    for name, case in LAYERS.items():
        seed(name)
        descriptions[name] = {"version": 1, "inputs": {"input": case.shape}, "layers": [case.layer]}
        tensors |= prefixed(f"{name}/", run_layer(descriptions[name], case.draw_input([2, *case.shape])))
    save("layers", tensors, descriptions)


def make_family(cases: Path) -> None:
    """From a JSON object of {"input": shape, "layers": [...]} by name."""
    tensors, descriptions = {}, {}
    for name, case in json.loads(cases.read_text()).items():
        seed(name)
        descriptions[name] = {"version": 1, "inputs": {"input": case["input"]}, "layers": case["layers"]}
        tensors |= prefixed(f"{name}/", run_layer(descriptions[name], uniform([2, *case["input"]])))
    save(cases.stem, tensors, descriptions)


def main() -> None:
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)  # Sums then have one order.
    for name, description in TRAININGS.items():
        make_training(name, description)
    make_activations()
    make_layers()
    for cases in Path(__file__).parent.glob("layers_*.json"):
        make_family(cases)


if __name__ == "__main__":
    main()
