"""Times JAX for compare.py, on feed-forward descriptions.

The step is the one in torch_bench.py. Modes: `jax-jit` dispatches each step; `jax` compiles a run of training steps
into one XLA loop. Inference steps pass nothing on, so XLA would reduce a loop of them to one: both dispatch those.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from protocol import RESIDENT_BATCHES, Case, Prepared, serve
from torch_model import Model, Spec

Tensors = dict[str, Array]

SCAN_STEPS = 64

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda x: x,
    "relu": jax.nn.relu,
    "leaky_relu": jax.nn.leaky_relu,
    "elu": jax.nn.elu,
    "selu": jax.nn.selu,
    "gelu": partial(jax.nn.gelu, approximate=False),
    "gelu_tanh": jax.nn.gelu,
    "silu": jax.nn.silu,
    "sigmoid": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "softplus": jax.nn.softplus,
    "softmax": jax.nn.softmax,
}


class State(NamedTuple):
    parameters: Tensors
    statistics: Tensors
    moments: Any
    position: Array


def per_axis(size: int | list[int]) -> tuple[int, ...]:
    return (size, size) if isinstance(size, int) else tuple(size)


def padding_of(spec: Spec) -> list[tuple[int, int]]:
    return [(cells, cells) for cells in per_axis(spec.get("padding", 0))]


def convolve(spec: Spec, x: Array, weight: Array) -> Array:
    return lax.conv_general_dilated(
        x,
        weight.astype(x.dtype),
        window_strides=per_axis(spec.get("stride", 1)),
        padding="SAME" if spec.get("padding") == "same" else padding_of(spec),
        rhs_dilation=per_axis(spec.get("dilation", 1)),
        dimension_numbers=("NHWC", "OHWI", "NHWC"),
        feature_group_count=spec.get("groups", 1),
    )


def max_pool(spec: Spec, x: Array) -> Array:
    window = (1, *per_axis(spec["window"]), 1)
    stride = (1, *per_axis(spec["stride"]), 1) if "stride" in spec else window
    pooled: Array = lax.reduce_window(x, -jnp.inf, lax.max, window, stride, [(0, 0), *padding_of(spec), (0, 0)])
    return pooled


def batch_norm(spec: Spec, x: Array, own: Tensors, is_training: bool) -> tuple[Array, Tensors]:
    """The output, and the new running statistics."""
    wide = x.astype(jnp.float32)
    mean, variance = own["running_mean"], own["running_var"]
    if is_training:
        axes = tuple(range(x.ndim - 1))
        mean = wide.mean(axes)
        variance = (wide * wide).mean(axes) - mean * mean
    y = (wide - mean) * (lax.rsqrt(variance + spec.get("epsilon", 1e-5)) * own["weight"]) + own["bias"]
    momentum = spec.get("momentum", 0.1)
    seen = {"running_mean": mean, "running_var": variance}
    return y.astype(x.dtype), {key: (1 - momentum) * own[key] + momentum * value for key, value in seen.items()}


def forward(model: Model, weights: Tensors, x: Array, is_training: bool) -> tuple[Array, Tensors]:
    """The output, and the new running statistics."""
    values = {model.input_name: x}
    statistics: Tensors = {}
    for spec, (name, sources, *_) in zip(model.description["layers"], model.layers, strict=True):
        inputs = [values[source] for source in sources]
        x = inputs[0]
        own = {key.rpartition(".")[2]: value for key, value in weights.items() if key.rpartition(".")[0] == name}
        match spec["type"]:
            case "dense" | "conv2d":
                x = x @ own["weight"].astype(x.dtype).T if spec["type"] == "dense" else convolve(spec, x, own["weight"])
                x = x + own["bias"].astype(x.dtype) if "bias" in own else x
            case "pool2d" if spec.get("method", "max") == "max" and not spec.get("ceil_mode"):
                x = max_pool(spec, x)
            case "global_pool":
                x = (x.max if spec.get("method") == "max" else x.mean)(tuple(range(1, x.ndim - 1)))
            case "batch_norm":
                x, updated = batch_norm(spec, x, own, is_training)
                statistics |= {f"{name}.{key}": value for key, value in updated.items()}
            case "activation":
                x = ACTIVATIONS[spec["function"]](x)
            case "add":
                x = reduce(jnp.add, inputs)
            case "concat":
                x = jnp.concatenate(inputs, -1)
            case "flatten":
                x = x.reshape(len(x), -1)
            case _:
                raise NotImplementedError(f"this peer does not cover the layer {name}")
        values[name] = x = ACTIVATIONS[spec.get("activation", "identity")](x)
    return x, statistics


def weights_of(model: Model) -> Tensors:
    return {name: jnp.asarray((t.movedim(1, -1) if t.ndim == 4 else t).numpy()) for name, t in model.weights().items()}


def optimizer_of(model: Model) -> Any:
    settings = {"learning_rate": 1e-3, **model.description["training"]["optimizer"]}
    kind = settings.pop("type")
    if unknown := settings.keys() - {"learning_rate", "momentum", "nesterov", "eps"}:
        raise NotImplementedError(f"this peer does not cover the optimizer's {', '.join(sorted(unknown))}")
    return getattr(optax, kind)(**settings)


def inference(model: Model, case: Case, dtype: Any) -> Prepared:
    weights = {name: t.astype(dtype) for name, t in weights_of(model).items()}
    x = jnp.asarray(model.random_input(case.batch_size).numpy(), dtype)
    run = jax.jit(lambda weights, x: forward(model, weights, x, is_training=False)[0])
    output = None

    def call() -> None:
        nonlocal output
        output = run(weights, x)

    return Prepared(call, lambda: jax.block_until_ready(output))


def training(model: Model, case: Case, dtype: Any) -> Prepared:
    samples = RESIDENT_BATCHES * case.batch_size
    data = [jnp.asarray(t.numpy()) for t in (model.random_input(samples), model.random_target(samples))]
    order = jax.random.permutation(jax.random.key(0), samples).reshape(RESIDENT_BATCHES, case.batch_size)
    parameters = weights_of(model)
    statistics = {name: parameters.pop(name) for name in list(parameters) if ".running_" in name}
    optimizer = optimizer_of(model)
    criterion = optax.softmax_cross_entropy_with_integer_labels if model.classifies() else optax.squared_error
    state = State(parameters, statistics, optimizer.init(parameters), jnp.zeros((), jnp.int32))

    def step(state: State, data: list[Array]) -> State:
        x, target = (t[order[state.position % RESIDENT_BATCHES]] for t in data)

        def loss(parameters: Tensors) -> tuple[Array, Tensors]:
            output, statistics = forward(model, parameters | state.statistics, x.astype(dtype), is_training=True)
            return criterion(output.astype(jnp.float32), target).mean(), statistics

        gradients, statistics = jax.grad(loss, has_aux=True)(state.parameters)
        updates, moments = optimizer.update(gradients, state.moments, state.parameters)
        return State(optax.apply_updates(state.parameters, updates), statistics, moments, state.position + 1)

    # A deep network's step is long enough as it is, and would take minutes to compile unrolled.
    steps, unroll = (SCAN_STEPS, 8) if len(parameters) < 50 else (10, 1)

    def scan(state: State, data: list[Array]) -> State:
        state, _ = lax.scan(lambda state, _: (step(state, data), None), state, length=steps, unroll=unroll)
        return state

    loops = case.mode == "jax"
    run = jax.jit(scan if loops else step, donate_argnums=0)

    def call() -> None:
        nonlocal state
        state = run(state, data)

    return Prepared(call, lambda: jax.block_until_ready(state), steps if loops else 1)


def prepare(case: Case) -> Prepared:
    dtype = jnp.bfloat16 if case.precision == "bf16" else jnp.float32
    if case.precision == "fp32":
        jax.config.update("jax_default_matmul_precision", "highest")
    return (training if case.task == "train" else inference)(Model(case.description()), case, dtype)


def introduce(device: str) -> str:
    # Left to choose, JAX takes the GPU when asked for the CPU, and the CPU when it cannot use the GPU.
    jax.config.update("jax_default_device", jax.devices(device)[0])
    return f"JAX {jax.__version__}"


if __name__ == "__main__":
    serve(introduce, prepare)
