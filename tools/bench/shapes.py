"""Writes the descriptions of the benchmarks' other shapes, and prints them as arguments for compare.py."""

import argparse
import json
from pathlib import Path
from typing import Any

MODELS = Path(__file__).resolve().parents[2] / "models"

Description = dict[str, Any]


def standard(name: str, activation: str, optimizer: str) -> Description:
    """One of models/, with another activation and optimizer."""
    description: Description = json.loads((MODELS / f"{name}.json").read_text())
    description["training"]["optimizer"] = {"type": optimizer, "learning_rate": 0.001}
    for layer in description["layers"]:
        if "activation" in layer:
            layer["activation"] = activation
    return description


def having(option: str, description: Description) -> list[Description]:
    return [layer for layer in description["layers"] if option in layer]


def dense(widths: list[int], activation: str, optimizer: str = "adam") -> Description:
    description = standard("mlp-small", activation, optimizer)
    description["inputs"]["features"] = widths[:1]
    for layer, units in zip(description["layers"], widths[1:], strict=True):
        layer["units"] = units
    return description


def cnn(image: list[int], filters: list[int], units: int, activation: str, optimizer: str) -> Description:
    description = standard("cnn-mnist", activation, optimizer)
    description["inputs"]["image"] = image
    for layer, count in zip(having("filters", description), filters, strict=True):
        layer["filters"] = count
    having("units", description)[0]["units"] = units
    return description


def resnet(name: str, side: int, most_filters: int, activation: str, optimizer: str = "adam") -> Description:
    description = standard(name, activation, optimizer)
    description["inputs"]["image"] = [side, side, 3]
    convolutions = having("filters", description)
    scale = most_filters / convolutions[-1]["filters"]
    for layer in convolutions:
        layer["filters"] = round(layer["filters"] * scale)
    return description


def gpt(
    *, blocks: int, width: int, heads: int, positions: int, ids: int, activation: str, optimizer: str
) -> Description:
    description = standard("gpt-small", activation, optimizer)
    description["inputs"]["text"] = [positions]
    layers = description["layers"]
    last = next(index for index, layer in enumerate(layers) if layer["name"] == f"block{blocks - 1}")
    del layers[last + 1 : -2]
    for layer in having("units", description):
        layer["units"] = 4 * width if "activation" in layer else width
    for layer in having("heads", description):
        layer["heads"] = heads
    layers[0] |= {"vocabulary": ids, "features": width}
    layers[-1]["units"] = ids
    return description


def recurrent(series: list[int], *layers: Description) -> Description:
    description: Description = json.loads((MODELS / "lstm-forecast.json").read_text())
    description["inputs"]["series"] = series
    description["layers"][:1] = layers
    return description


def lstm(series: list[int], units: int, *, bidirectional: bool = False) -> Description:
    return recurrent(series, {"type": "lstm", "units": units, "bidirectional": bidirectional})


def cpu_cases() -> dict[str, Description]:
    gru = {"type": "gru", "units": 253}
    small_cnn = cnn([32, 32, 1], [21, 66], 182, "gelu", "sgd")
    return {
        "dense-45:train:356": dense([45, 106, 143, 8], "relu"),
        "dense-14:train:192": dense([14, 213, 137, 10], "elu", "adamw"),
        "dense-36:train:287": dense([36, 191, 79, 7], "gelu", "sgd"),
        "dense-76:train:6061": dense([76, 1153, 946, 8], "tanh", "sgd"),
        "dense-57:train:7642": dense([57, 1053, 753, 9], "gelu", "rmsprop"),
        "dense-48:infer:1": dense([48, 141, 169, 4], "relu"),
        "cnn-21:train:149": small_cnn,
        "cnn-21:infer:1": small_cnn,
        "resnet50-1792:train:37": resnet("resnet50-32", 27, 1792, "leaky_relu", "adamw"),
        "resnet18-617:infer:1": resnet("resnet18-224", 255, 617, "silu"),
        "lstm-52:train:84": lstm([67, 11], 52),
        "lstm-72:train:24": lstm([67, 47], 72, bidirectional=True),
        "gru-253:train:105": recurrent([55, 32], gru | {"return_sequences": True}, gru),
        "gpt-200:train:7": gpt(
            blocks=2, width=200, heads=5, positions=496, ids=197, activation="silu", optimizer="adam"
        ),
        "gpt-256:train:5": gpt(
            blocks=2, width=256, heads=8, positions=237, ids=1431, activation="gelu", optimizer="adam"
        ),
        "lstm-512:train:16": lstm([24, 128], 512),
    }


def gpu_cases() -> dict[str, Description]:
    return {
        "dense-45:train:137": dense([45, 184, 116, 7], "gelu", "adamw"),
        "dense-97:train:9502": dense([97, 947, 1378, 2], "gelu"),
        "dense-11:train:9916": dense([11, 714, 1401, 9], "silu", "sgd"),
        "dense-21:train:8797": dense([21, 1307, 1272, 15], "gelu"),
        "cnn-45:train:94": cnn([32, 32, 3], [45, 71], 105, "gelu", "sgd"),
        "resnet50-1312:train:136": resnet("resnet50-32", 32, 1312, "silu"),
        "resnet50-2304:train:162": resnet("resnet50-224", 160, 2304, "leaky_relu", "adamw"),
        "gpt-640:train:30": gpt(
            blocks=6, width=640, heads=10, positions=512, ids=96, activation="gelu_tanh", optimizer="sgd"
        ),
        "gpt-256:train:75": gpt(
            blocks=6, width=256, heads=4, positions=192, ids=96, activation="gelu_tanh", optimizer="adamw"
        ),
        "lstm-80:train:64": lstm([165, 8], 80),
        "lstm-208:train:186": lstm([184, 8], 208),
        "lstm-559:train:33": lstm([64, 8], 559),
        "lstm-940:train:63": lstm([36, 8], 940),
        "lstm-1024:train:63": lstm([36, 8], 1024),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    device = parser.parse_args().device

    folder = Path("build/shapes") / device
    folder.mkdir(parents=True, exist_ok=True)
    for case, description in (gpu_cases() if device == "cuda" else cpu_cases()).items():
        name, work = case.split(":", 1)
        (folder / f"{name}.json").write_text(json.dumps(description))
        print(f"{folder / name}.json:{work}")


if __name__ == "__main__":
    main()
