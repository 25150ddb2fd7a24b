"""Trains a language model on a text in Lamina and in PyTorch, from the same weights, and prints both loss curves."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from torch_model import Model

ROOT = Path(__file__).resolve().parents[2]


def samples(text: str, length: int) -> tuple[Tensor, Tensor]:
    """Runs of characters, and the character after each."""
    id_of = {character: i for i, character in enumerate(sorted(set(text)))}
    ids = torch.tensor([id_of[character] for character in text])
    size = (len(ids) - 1) // length * length
    return ids[:size].view(-1, length).clone(), ids[1 : size + 1].view(-1, length).clone()


def torch_losses(model: Model, x: Tensor, target: Tensor, epochs: int) -> Iterator[float]:
    optimizer = model.optimizer()
    size = model.description["training"]["batch_size"]
    for _ in range(epochs):
        total = 0.0
        for batch, batch_target in zip(x.split(size), target.split(size), strict=True):
            optimizer.zero_grad()
            loss = model.loss(batch, batch_target)
            loss.backward()
            optimizer.step()
            total += loss.item() * len(batch)
        yield total / len(x)


def train(lamina: Path, folder: Path, *options: str) -> list[float]:
    """On the files in the folder. Gives each epoch's loss."""
    command = [str(lamina.resolve()), "train", "model.json", "--data", "data.safetensors", "--out", "out.safetensors"]
    command += ["--log", "log", "--no-shuffle", "--validation-split", "0", "--precision", "fp32", *options]
    subprocess.run(command, cwd=folder, check=True)
    events = map(json.loads, (folder / "log").read_text().splitlines())
    return [event["training"]["loss"] for event in events if event["event"] == "epoch"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("--model", type=Path, default=ROOT / "examples/char_gpt.json")
    parser.add_argument("--lamina", type=Path, default=ROOT / "build/release/lamina")
    parser.add_argument("--epochs", type=int, default=10)
    arguments = parser.parse_args()

    text = arguments.text.read_text(encoding="utf-8")
    description = json.loads(arguments.model.read_text().replace('"auto"', str(len(set(text)))))
    ((name, (length,)),) = description["inputs"].items()
    x, target = samples(text, length)

    with tempfile.TemporaryDirectory() as path:
        folder = Path(path)
        (folder / "model.json").write_text(json.dumps(description))

        # The peer knows no blocks, and a trained model has them written out.
        safetensors.torch.save_file({name: x[:1], "target": target[:1]}, folder / "data.safetensors")
        train(arguments.lamina, folder, "--epochs", "1")
        with safetensors.safe_open(folder / "out.safetensors", "pt") as trained:
            layers = json.loads(trained.metadata()["lamina.description"])["layers"]
        torch.manual_seed(0)
        model = Model({**description, "layers": layers})

        safetensors.torch.save_file({name: x, "target": target}, folder / "data.safetensors")
        safetensors.torch.save_file(model.weights(), folder / "first.safetensors")
        own = train(arguments.lamina, folder, "--epochs", str(arguments.epochs), "--weights", "first.safetensors")

    print("| Epoch | Lamina | PyTorch |\n|---|---|---|")
    for epoch, losses in enumerate(zip(own, torch_losses(model, x, target, arguments.epochs), strict=True), 1):
        print(f"| {epoch} | {losses[0]:.5f} | {losses[1]:.5f} |", flush=True)


if __name__ == "__main__":
    main()
