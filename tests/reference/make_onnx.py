"""Exports small networks with both of PyTorch's exporters.

    python tests/reference/make_onnx.py           those that tests/reference/onnx keeps
    python tests/reference/make_onnx.py FOLDER    those and every family of torchvision's classifiers

NAME.WAY.onnx is the model, where a 1 in WAY means a fixed batch of one. NAME.safetensors has x and PyTorch's y.
"""

import math
import sys
from collections.abc import Callable
from pathlib import Path

import onnx
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn
from torchvision import models
from torchvision.models import convnext, efficientnet, mobilenetv3, regnet, resnet, vgg


class Recurrent(nn.Module):
    def __init__(self, core: nn.RNNBase, read: Callable[[Tensor, Tensor], Tensor], tokens: bool = False) -> None:
        super().__init__()
        self.words = nn.Embedding(20, 6) if tokens else nn.Identity()
        self.core, self.read = core, read
        self.head = nn.Linear(16 if core.bidirectional else 8, 3)

    def forward(self, x: Tensor) -> Tensor:
        states, last = self.core(self.words(x))
        return self.head(self.read(states, last[0] if isinstance(last, tuple) else last))


class Encoder(nn.Module):
    def __init__(self, mask: str = "", **options: object) -> None:
        super().__init__()
        self.mask, self.words, self.places = mask, nn.Embedding(20, 8), nn.Parameter(torch.randn(1, 12, 8))
        layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, **options)
        self.encoder, self.head = nn.TransformerEncoder(layer, 1, enable_nested_tensor=False), nn.Linear(8, 3)

    def forward(self, ids: Tensor) -> Tensor:
        x = self.words(ids) * 4 + self.places[:, : ids.size(1)]
        if self.mask == "causal":
            return self.head(self.encoder(x, mask=nn.Transformer.generate_square_subsequent_mask(7), is_causal=True))
        return self.head(self.encoder(x, src_key_padding_mask=ids == 0 if self.mask else None).mean(1))


class WrittenOut(nn.Module):
    """Attention as people write it: from one product, and then from three with a mask."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(8, 24)
        self.first, self.q, self.k, self.v, self.second = (nn.Linear(8, 8) for _ in range(5))

    def forward(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape
        q, k, v = self.qkv(x).reshape(batch, length, 3, 2, 4).permute(2, 0, 3, 1, 4).unbind(0)
        x = x + self.first(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(batch, length, width))
        q, k, v = (part(x).view(batch, length, 4, 2).transpose(1, 2) for part in (self.q, self.k, self.v))
        weights = (q @ k.transpose(-2, -1) / 3).masked_fill(torch.ones(7, 7).tril() == 0, -math.inf).softmax(-1)
        return F.gelu(self.second((weights @ v).transpose(1, 2).reshape(batch, length, width)), approximate="tanh")


def plain() -> nn.Module:
    return nn.Sequential(
        *(nn.ZeroPad2d((0, 1, 0, 1)), nn.Conv2d(3, 8, 3, 2), nn.GroupNorm(2, 8), nn.SiLU()),
        *(nn.Upsample(scale_factor=2), nn.Conv2d(8, 4, 3), nn.ReLU6(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(36, 8), nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 3), nn.LogSoftmax(1)),
    )


def with_parts(model: nn.Module, **parts: nn.Module) -> nn.Module:
    for name, part in parts.items():
        setattr(model, name, part)
    return model


def classifier(features: int) -> nn.Module:
    return nn.Sequential(nn.Linear(features, 32), nn.ReLU(), nn.Dropout(), nn.Linear(32, 10))


def mobilenet_v3() -> nn.Module:
    blocks = [(8, 3, 8, 8, True, "RE", 2, 1, 1), (8, 5, 16, 8, True, "HS", 1, 1, 1)]
    return models.MobileNetV3([mobilenetv3.InvertedResidualConfig(*block) for block in blocks], 8, 10)


def core(kind: type[nn.RNNBase], **options: object) -> nn.RNNBase:
    return kind(6, 8, batch_first=True, **options)


# Each is a model and the shape of a sample. A sample of one axis holds token ids.
KEPT = {
    "plain": (plain, (3, 8, 8)),
    "lstm": (lambda: Recurrent(core(nn.LSTM, num_layers=2), lambda y, _: y[:, -1]), (5, 6)),
    "gru": (lambda: Recurrent(core(nn.GRU, bidirectional=True), lambda _, h: torch.cat([h[-2], h[-1]], 1), True), (5,)),
    "rnn": (lambda: Recurrent(core(nn.RNN), lambda y, _: y.mean(1)), (5, 6)),
    "encoder": (Encoder, (7,)),
    "causal": (lambda: Encoder("causal", norm_first=True, activation="gelu"), (7,)),
    "padded": (lambda: Encoder("padding"), (7,)),
    "written_out": (WrittenOut, (7, 8)),
    "vit": (lambda: models.VisionTransformer(8, 4, 1, 2, 8, 16, num_classes=10), (3, 8, 8)),
    "convnext": (lambda: models.ConvNeXt([convnext.CNBlockConfig(8, None, 2)], 0.1, 0.5, 10), (3, 8, 8)),
    "mobilenet_v3": (mobilenet_v3, (3, 16, 16)),
    "shufflenet": (lambda: models.ShuffleNetV2([2, 1, 1], [4, 8, 8, 8, 8], 10), (3, 32, 32)),
}
ALSO_FIXED = {"plain", "lstm", "encoder", "written_out"}

OTHERS = {
    "resnet": (lambda: models.ResNet(resnet.BasicBlock, [1, 1, 1, 1], 10), (3, 64, 64)),
    "resnext": (lambda: models.ResNet(resnet.Bottleneck, [1, 1, 1, 1], 10, groups=4, width_per_group=4), (3, 64, 64)),
    "vgg": (
        lambda: with_parts(models.VGG(vgg.make_layers([8, "M"] * 5, True), 10), classifier=classifier(392)),
        (3, 224, 224),
    ),
    "alexnet": (lambda: with_parts(models.AlexNet(10), classifier=classifier(9216)), (3, 224, 224)),
    "squeezenet": (lambda: models.SqueezeNet("1_1", 10), (3, 66, 66)),
    "densenet": (lambda: models.DenseNet(8, (2, 2), 16, num_classes=10), (3, 32, 32)),
    "googlenet": (lambda: models.GoogLeNet(10, False, True, False), (3, 64, 64)),
    "inception": (lambda: models.Inception3(10, False, True, init_weights=False), (3, 107, 107)),
    "mobilenet_v2": (lambda: models.MobileNetV2(10, 0.5, [[1, 16, 1, 1], [6, 24, 2, 2]]), (3, 32, 32)),
    "mnasnet": (lambda: models.MNASNet(0.5, 10), (3, 64, 64)),
    "efficientnet": (
        lambda: models.EfficientNet(
            [efficientnet.FusedMBConvConfig(2, 3, 1, 8, 8, 1), efficientnet.MBConvConfig(4, 5, 2, 8, 16, 2)],
            0.2,
            0.2,
            10,
        ),
        (3, 32, 32),
    ),
    "regnet": (
        lambda: models.RegNet(regnet.BlockParams([1, 2], [16, 32], [8, 8], [1.0, 1.0], [2, 2], 0.25), 10),
        (3, 32, 32),
    ),
}

# The size of the example's batch, and the exporter's options. Opset 14 spells out layer norm and GELU.
WAYS = {
    "script": (2, {"dynamo": False, "dynamic_axes": {"x": {0: "batch"}, "y": {0: "batch"}}}),
    "dynamo": (2, {"dynamic_shapes": ({0: torch.export.Dim("batch")},), "external_data": False}),
    "script1": (1, {"dynamo": False, "opset_version": 14}),
    "dynamo1": (1, {}),
}


@torch.no_grad()
def make_telling(model: nn.Module, x: Tensor) -> None:
    """Leaves no parameter at 0 or 1, and no activation vanishing, so that a mistake shows in the output."""
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.add_(0.1 * torch.randn_like(parameter))
        elif parameter.ndim >= 3 or parameter.abs().max() < 0.1:
            parameter.normal_(0, 1.2 / math.sqrt(parameter[0].numel()))
    for _ in range(30):
        model.train()(x)
    model.eval()


def drop_notes(path: Path) -> None:
    """They hold stack traces and shapes, and most of the bytes."""
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    graph.ClearField("value_info")
    path.write_bytes(model.SerializeToString())


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "onnx"
    folder.mkdir(exist_ok=True)
    torch.set_num_threads(1)
    for name, (make, shape) in (KEPT | OTHERS if len(sys.argv) > 1 else KEPT).items():
        torch.manual_seed(0)
        model = make()
        x = torch.randint(20, (3, *shape)) if len(shape) == 1 else torch.randn(3, *shape)
        if len(shape) == 1:
            x[1, -2:] = 0
        make_telling(model, x)
        save_file({"x": x, "y": model(x).detach().contiguous()}, folder / f"{name}.safetensors")
        for way, (batch, options) in WAYS.items():
            if batch > 1 or name in ALSO_FIXED:
                path = folder / f"{name}.{way}.onnx"
                torch.onnx.export(model, (x[:batch].clone(),), path, input_names=["x"], output_names=["y"], **options)
                drop_notes(path)


if __name__ == "__main__":
    main()
