"""Times training from a folder of JPEG files, in Lamina and with PyTorch's DataLoader, and prints a Markdown table.

Each contestant resizes, crops, flips and normalises the pictures and trains the same network, on the same cores.
The peers need: pip install -r tools/bench/requirements.txt
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torchvision.datasets import ImageFolder
from torchvision.io import decode_image
from torchvision.transforms import v2

from protocol import keep_freed_memory
from torch_model import Model, from_torch

HERE = Path(__file__).resolve().parent
THREADS = len(os.sched_getaffinity(0))
CLASSES = 10
DISTINCT_PICTURES = 50
MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def write_picture(path: Path) -> None:
    """Noise at every scale, with the usual dimensions and file size of ImageNet's photos."""
    size = (500, 375)
    picture = Image.new("RGB", size)
    for layer, grain in enumerate([64, 16, 4, 1], start=1):
        cells = (size[0] // grain, size[1] // grain)
        noise = Image.merge("RGB", [Image.effect_noise(cells, 80) for _ in range(3)])
        picture = Image.blend(picture, noise.resize(size), 1 / layer)
    picture.save(path, quality=90)


def fill_folder(folder: Path, originals: list[Path], count: int) -> None:
    for index in range(count):
        subfolder = folder / str(index % CLASSES)
        subfolder.mkdir(parents=True, exist_ok=True)
        (subfolder / f"{index}.jpg").hardlink_to(originals[index % len(originals)])


def lamina_epochs(folder: Path, options: argparse.Namespace, description: dict[str, Any], stream: bool) -> list[float]:
    """The time at which each epoch ended."""
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model.json")
        model.write_text(json.dumps(description))
        command = [options.lamina, "train", model, "--data", folder, "--out", Path(scratch, "model.safetensors")]
        command += ["--device", options.device, "--threads", str(THREADS), "--epochs", str(options.epochs)]
        command += ["--precision", "bf16" if options.device == "cuda" else "fp32", "--flip", "--crop", "0.125"]
        with subprocess.Popen(command + ["--stream"] * stream, stderr=subprocess.STDOUT, stdout=subprocess.PIPE) as run:
            lines = [(line, time.perf_counter()) for line in run.stdout or []]
    if run.returncode:
        raise RuntimeError(lines[-1][0].decode())
    return [moment for line, moment in lines if line.startswith(b"Epoch")]


def torch_epochs(folder: Path, options: argparse.Namespace, description: dict[str, Any], tuned: bool) -> list[float]:
    """The usual recipe decodes with Pillow. The tuned one uses torchvision's decoder, and normalises batches."""
    augment = [v2.RandomResizedCrop(description["inputs"]["image"][:2]), v2.RandomHorizontalFlip()]
    normalize = v2.Compose([v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, DEVIATION, inplace=True)])
    if tuned:
        pictures = ImageFolder(folder, v2.Compose(augment), loader=decode_image)
    else:
        pictures = ImageFolder(folder, v2.Compose([*augment, v2.PILToTensor(), normalize]))

    device, on_gpu = options.device, options.device == "cuda"
    batch_size = description["training"]["batch_size"]
    loader = torch.utils.data.DataLoader(
        pictures, batch_size, shuffle=True, num_workers=THREADS, persistent_workers=True, pin_memory=on_gpu
    )
    model: Any = Model(description)  # The annotations of `to` leave out its memory format.
    model.to(device, memory_format=torch.channels_last)
    optimizer = model.optimizer(fused=True)

    ends = []
    for _ in range(options.epochs):
        for batch, classes in loader:
            x = batch.to(device, non_blocking=True).contiguous(memory_format=torch.channels_last)
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=on_gpu):
                loss = model.loss(from_torch(normalize(x) if tuned else x), classes.to(device, non_blocking=True))
            loss.backward()
            optimizer.step()
        loss.item()
        ends.append(time.perf_counter())
    return ends


CONTESTANTS: dict[str, tuple[Callable[[Path, argparse.Namespace, dict[str, Any], bool], list[float]], bool]] = {
    "lamina-resident": (lamina_epochs, False),
    "lamina-streamed": (lamina_epochs, True),
    "torch-pillow": (torch_epochs, False),
    "torch-tuned": (torch_epochs, True),
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lamina", type=Path, default=HERE.parents[1] / "build/release/lamina")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--model", type=Path, default=HERE / "light-224.json", help="one whose input is 'image'")
    parser.add_argument("--pictures", type=int, nargs="+", default=[1000, 10000])
    parser.add_argument("--epochs", type=int, default=4, help="the first is a warm-up")
    parser.add_argument("--contestants", nargs="+", choices=CONTESTANTS, default=list(CONTESTANTS))
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    keep_freed_memory()
    torch.backends.cudnn.benchmark = True
    description = json.loads(options.model.read_text())
    description["layers"][-1]["units"] = CLASSES

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        originals = [Path(scratch, f"{index}.jpg") for index in range(DISTINCT_PICTURES)]
        list(pool.map(write_picture, originals))
        kilobytes = statistics.mean(path.stat().st_size for path in originals) / 1e3
        print(f"{options.model.stem} on {options.device}, {THREADS} cores, files of {kilobytes:.0f} kB\n")
        print("| Contestant | Pictures | Seconds to the end of epoch 1 | Pictures a second after |\n|---|--:|--:|--:|")
        for count in options.pictures:
            folder = Path(scratch, str(count))
            fill_folder(folder, originals, count)
            for name in options.contestants:
                train, variant = CONTESTANTS[name]
                start = time.perf_counter()
                ends = train(folder, options, description, variant)
                seconds = statistics.median(end - begin for begin, end in pairwise(ends))
                print(f"| {name} | {count} | {ends[0] - start:.2f} | {count / seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
