"""Fine-tunes a published ResNet-18 on your pictures, and checks Lamina against PyTorch before and after.

    pip install timm
    python3 examples/resnet18.py photos

`photos` has a folder for each class. The layers of models/resnet18-224.json are named like the PyTorch module's, so the
published file is given to --weights as it is, and the tuned file loads into that module as it is.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import timm
import torch
from huggingface_hub import hf_hub_download
from PIL import Image

PUBLISHED = "resnet18.a1_in1k"
MOST_DIFFERENCE = 1e-4


def write_description(path: Path, classes: int | str) -> None:
    """A state dict does not say how its pictures were normalised, so the description must."""
    description = json.loads((Path(__file__).parent.parent / "models/resnet18-224.json").read_text())
    published = timm.get_pretrained_cfg(PUBLISHED)
    description["data"] = {"mean": published.mean, "deviation": published.std, "flip": True}
    description["layers"][-1]["units"] = classes
    description["training"] |= {"batch_size": 32, "validation_split": 0.2}
    path.write_text(json.dumps(description))


def pytorch_module(weights: Path) -> Any:
    state = safetensors.torch.load_file(weights)
    module = timm.create_model(PUBLISHED, num_classes=len(state["fc.bias"]))
    module.load_state_dict(state, strict=True)
    return module.eval()


def check_logits(title: str, module: Any, predict: list[str | Path], folder: Path) -> None:
    """On a picture of the input's size, which neither side has to resize."""
    blots = np.random.default_rng(0).integers(256, size=(14, 14, 3), dtype=np.uint8)
    picture = Image.fromarray(blots).resize((224, 224))
    picture.save(folder / "picture.png")
    options: list[str | Path] = ["--data", folder / "picture.png", "--out", folder / "logits.npy"]
    subprocess.run([*predict, *options, "--precision", "fp32"], check=True)

    pixels = (np.asarray(picture) / 255 - module.pretrained_cfg["mean"]) / module.pretrained_cfg["std"]
    with torch.no_grad():
        expected = module(torch.from_numpy(pixels).float().permute(2, 0, 1)[None]).numpy()
    difference = np.abs(np.load(folder / "logits.npy") - expected).max()
    print(f"{title}: the logits differ from PyTorch's by at most {difference:.1e}", flush=True)
    if not difference <= MOST_DIFFERENCE:
        sys.exit(f"error: that is over {MOST_DIFFERENCE}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pictures", type=Path, help="a folder with a folder for each class")
    parser.add_argument("--out", type=Path, default=Path("resnet18-tuned.safetensors"))
    parser.add_argument("--epochs", default="5")
    parser.add_argument("--lamina", default="lamina", help="the program")
    arguments = parser.parse_args()
    lamina, tuned = arguments.lamina, arguments.out

    weights = Path(hf_hub_download(f"timm/{PUBLISHED}", "model.safetensors"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        description = folder / "resnet18.json"
        write_description(description, classes=1000)
        check_logits(
            "Published", pytorch_module(weights), [lamina, "predict", description, "--weights", weights], folder
        )

        write_description(description, classes="auto")
        options = ["--data", arguments.pictures, "--head-only", "--epochs", arguments.epochs, "--learning-rate", "0.01"]
        subprocess.run([lamina, "train", description, "--weights", weights, *options, "--out", tuned], check=True)
        check_logits("Tuned", pytorch_module(tuned), [lamina, "predict", tuned], folder)


if __name__ == "__main__":
    main()
