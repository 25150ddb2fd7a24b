"""Times whole commands on the CPU, from files to files, beside a PyTorch script for each, and prints a Markdown table.

Lamina's time is that of a process. PyTorch's leaves out starting Python and its imports, and its scripts slice tensors
in memory, which is faster than a DataLoader. The peer needs: pip install -r tools/bench/requirements.txt
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from protocol import keep_freed_memory
from torch_model import Model

ROOT = Path(__file__).resolve().parents[2]
INFERENCE_BATCH = 256

Samples = tuple[Tensor, Tensor]


def write_table(path: Path, model: Model, samples: int) -> None:
    table = pd.DataFrame(model.random_input(samples).numpy().round(4)).add_prefix("x")
    table.assign(y=model.random_target(samples).numpy()).to_csv(path, index=False)


def read_table(path: Path) -> Samples:
    table = pd.read_csv(path)
    target = torch.tensor(table.pop("y").to_numpy())
    x = torch.from_numpy(table.to_numpy(np.float32, copy=True))
    return (x - x.mean(0)) / x.std(0), target


def write_arrays(path: Path, model: Model, samples: int) -> None:
    save_file({model.input_name: model.random_input(samples), "target": model.random_target(samples)}, path)


def read_arrays(path: Path) -> Samples:
    tensors = load_file(path)
    target = tensors.pop("target")
    return next(iter(tensors.values())), target


@dataclass
class Script:
    """What a user of PyTorch would write for each command."""

    description: dict[str, Any]
    data: Path
    folder: Path

    def model(self) -> Model:
        model: Any = Model(self.description)  # The annotations of `to` leave out its memory format.
        result: Model = model.to(memory_format=torch.channels_last)
        return result

    def samples(self) -> Samples:
        return (read_table if self.data.suffix == ".csv" else read_arrays)(self.data)

    def train(self) -> None:
        (x, target), model = self.samples(), self.model()
        optimizer = model.optimizer(fused=True)
        for rows in torch.randperm(len(x)).split(self.description["training"]["batch_size"]):
            optimizer.zero_grad()
            model.loss(x[rows], target[rows]).backward()
            optimizer.step()
        save_file(model.weights(), self.folder / "peer.safetensors")

    def scores(self) -> Samples:
        (x, target), model = self.samples(), self.model().eval()
        weights = load_file(self.folder / "peer.safetensors")
        with torch.no_grad():
            for name, tensor in model.tensors().items():
                tensor.copy_(weights[name])
        with torch.inference_mode():
            return torch.cat([model(batch) for batch in x.split(INFERENCE_BATCH)]), target

    def evaluate(self) -> tuple[Tensor, Tensor]:
        y, target = self.scores()
        return torch.nn.functional.cross_entropy(y, target), (y.argmax(1) == target).float().mean()

    def predict_npy(self) -> None:
        np.save(self.folder / "peer.npy", self.scores()[0].numpy())

    def predict_csv(self) -> None:
        y = self.scores()[0]
        table = pd.DataFrame(y.softmax(1).numpy()).assign(prediction=y.argmax(1).numpy())
        table.to_csv(self.folder / "peer.csv", index=False)


def tasks(model: Path, data: Path, folder: Path) -> Iterator[tuple[str, list[str | Path], Callable[[], object]]]:
    """Each with its name, Lamina's arguments and the peer's function."""
    script = Script(json.loads(model.read_text()), data, folder)
    trained = folder / "trained.safetensors"
    options = ["--epochs", "1", "--validation-split", "0", *(["--target", "y"] if data.suffix == ".csv" else [])]
    yield "train", ["train", model, "--data", data, "--out", trained, *options], script.train
    yield "evaluate", ["evaluate", trained, "--data", data], script.evaluate
    yield "predict, .npy", ["predict", trained, "--data", data, "--out", folder / "y.npy"], script.predict_npy
    yield "predict, .csv", ["predict", trained, "--data", data, "--out", folder / "y.csv"], script.predict_csv
    yield "summary", ["summary", trained], lambda: str(script.model())


def least_milliseconds(action: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        action()
        return (time.perf_counter() - start) * 1e3

    return min(once() for _ in range(repeats))


def main() -> None:
    standard = ["mlp-small:500", "mlp-small:200000", "cnn-mnist:4000", "resnet18-224:4"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="MODEL:SAMPLES", default=standard, help="classifiers in models/")
    parser.add_argument("--lamina", type=Path, default=ROOT / "build/release/lamina")
    parser.add_argument("--repeats", type=int, default=3, help="the least time counts")
    args = parser.parse_args()
    keep_freed_memory()

    def time_lamina(arguments: list[str | Path]) -> float:
        command = [args.lamina, *arguments, "--device", "cpu"]
        time.sleep(0.05)  # For the peer's threads to stop spinning.
        return least_milliseconds(lambda: subprocess.run(command, check=True, capture_output=True), args.repeats)

    imports = [sys.executable, "-c", "import pandas, torch"]
    start = least_milliseconds(lambda: subprocess.run(imports, check=True), args.repeats)
    print(f"PyTorch's times leave out {start:.0f} ms to start.\n")
    print("| Model | Data | Command | Lamina, ms | PyTorch, ms | Speed |\n|---|---|---|--:|--:|--:|")
    for name, samples in (case.split(":") for case in args.cases):
        description = ROOT / "models" / f"{name}.json"
        model = Model(json.loads(description.read_text()))
        with tempfile.TemporaryDirectory() as folder:
            is_table = len(model.input_shape) == 1
            data = Path(folder) / ("data.csv" if is_table else "data.safetensors")
            (write_table if is_table else write_arrays)(data, model, int(samples))
            for task, arguments, peer in tasks(description, data, Path(folder)):
                ours, theirs = time_lamina(arguments), least_milliseconds(peer, args.repeats)
                size = f"{int(samples):,} {'rows' if is_table else 'images'}"
                print(f"| {name} | {size} | {task} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
