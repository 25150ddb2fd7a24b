"""Exported files pass ONNX's checker, and ONNX Runtime computes from them what Lamina does."""

import csv
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from safetensors import safe_open
from safetensors.numpy import load_file

BUILD = Path(os.environ["LAMINA_BUILD"])
RELEASED = Path("tests/reference/format-1").resolve()


def run_onnx(path: Path, inputs: dict[str, Any]) -> dict[str, Any]:
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    results = session.run(None, {port.name: inputs[port.name] for port in session.get_inputs()})
    return {port.name: result for port, result in zip(session.get_outputs(), results, strict=True)}


def assert_agree(actual: Any, expected: Any) -> None:
    """Within 1e-4; for values above 1, within that share."""
    assert actual.shape == expected.shape, f"{actual.shape} is not {expected.shape}"
    scale = np.maximum(1, np.abs(np.nan_to_num(expected)))
    np.testing.assert_allclose(actual / scale, expected / scale, rtol=0, atol=1e-4)


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open() as file:
        return list(csv.DictReader(file))


def encoded(row: dict[str, str], columns: list[dict[str, Any]]) -> list[float]:
    """As docs/interchange.md tells users to."""
    values = []
    for column in columns:
        cell = row[column["name"]]
        if "categories" in column:
            known = cell in column["categories"]
            values += [cell == category for category in column["categories"]] if known else column["shares"]
        else:
            values += [float(cell) if cell else column.get("missing", 0)] + [not cell] * column["flags_missing"]
    return values


class Exports(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def lamina(self, *words: str | Path) -> None:
        command = [BUILD / "lamina", *words, "--device", "cpu", "--threads", "1"]
        outcome = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)

    def export(self, model: str | Path, *options: str | Path) -> dict[str, Any]:
        """Returns the metadata."""
        self.lamina("export", model, "--out", "net.onnx", *options)
        return {entry.key: json.loads(entry.value) for entry in onnx.load(self.folder / "net.onnx").metadata_props}

    def run_exported(self, values: Any) -> list[Any]:
        name = onnx.load(self.folder / "net.onnx").graph.input[0].name
        return list(run_onnx(self.folder / "net.onnx", {name: values}).values())

    def test_every_layer(self) -> None:
        environment = os.environ | {"LAMINA_ONNX_CASES": str(self.folder)}
        subprocess.run([BUILD / "tests/test_operators", "Every layer is exported to ONNX"], env=environment, check=True)
        files = sorted(self.folder.glob("*.onnx"))
        self.assertGreater(len(files), 100)
        for path in files:
            with safe_open(path.with_suffix(".safetensors"), "numpy") as file:
                name = file.metadata()["name"]
            with self.subTest(name):
                values = load_file(path.with_suffix(".safetensors"))
                for output, result in run_onnx(path, values).items():
                    assert_agree(result, values[output])

    def test_table_with_classes(self) -> None:
        metadata = self.export(RELEASED / "table.safetensors")
        self.assertEqual(metadata["lamina.classes"], ["fern", "moss", "reed"])
        columns = metadata["lamina.preprocessing"]["table"]["inputs"]
        rows = np.float32([encoded(row, columns) for row in read_rows(RELEASED / "plants.csv")])
        for count in (1, len(rows)):
            assert_agree(self.run_exported(rows[:count])[0], np.load(RELEASED / "table.npy")[:count])

    def test_targets_in_their_own_units(self) -> None:
        houses = Path("examples/houses.csv").resolve()
        self.lamina("train", "--data", houses, "--target", "price", "--epochs", "2", "--out", "net.safetensors")
        self.lamina("predict", "net.safetensors", "--data", houses, "--out", "prices.csv")
        columns = self.export("net.safetensors")["lamina.preprocessing"]["table"]["inputs"]
        (prices,) = self.run_exported(np.float32([encoded(row, columns) for row in read_rows(houses)]))
        assert_agree(prices, np.array([[float(row["prediction"])] for row in read_rows(self.folder / "prices.csv")]))

    def test_pictures(self) -> None:
        pixels = np.load(RELEASED / "pixels.npy")
        for options, values in [
            ([], np.float32(pixels)),
            (["--bytes"], pixels),
            (["--bytes", "--channels-first"], pixels.transpose(0, 3, 1, 2)),
        ]:
            self.export(RELEASED / "pictures.safetensors", *options)
            assert_agree(self.run_exported(values)[0], np.load(RELEASED / "pictures.npy"))

    def test_bytes_and_floats_mean_what_they_do_in_lamina(self) -> None:
        images = np.random.default_rng(0).integers(256, size=(6, 28, 28, 1), dtype=np.uint8)
        np.save(self.folder / "x.npy", images)
        np.save(self.folder / "y.npy", np.arange(6))
        self.lamina("train", Path("models/cnn-mnist.json").resolve(), "--data", "x.npy", "--out", "net.safetensors")
        self.lamina("predict", "net.safetensors", "--data", "x.npy", "--out", "scores.npy")
        for options, values in [([], np.float32(images / 255)), (["--bytes"], images)]:
            self.export("net.safetensors", *options)
            assert_agree(self.run_exported(values)[0], np.load(self.folder / "scores.npy"))
