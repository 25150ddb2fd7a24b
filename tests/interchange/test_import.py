"""The program takes ONNX files, and computes from them what ONNX Runtime does.

LAMINA_ONNX_MODELS names another folder from tests/reference/make_onnx.py, such as one with every family.
"""

import json
import os
import struct
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from safetensors.numpy import load_file

PROGRAM = Path(os.environ["LAMINA_BUILD"]) / "lamina"
KEPT = Path("tests/reference/onnx").resolve()


def run_each_sample(model: Path, x: Any) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    return np.concatenate([session.run(None, {"x": sample[None]})[0] for sample in x])


def write_png(path: Path, pixels: Any) -> None:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + rows) + chunk(b"IEND"))


class Imports(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def lamina(self, *words: str | Path, status: int = 0) -> str:
        command = [PROGRAM, *words, "--device", "cpu", "--threads", "1"]
        outcome = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(outcome.returncode, status, outcome.stderr)
        return outcome.stderr if status else outcome.stdout

    def predict(self, model: str | Path, data: str | Path, *options: str) -> Any:
        self.lamina("predict", model, "--data", data, "--out", "y.npy", *options)
        return np.load(self.folder / "y.npy")

    def test_every_export(self) -> None:
        models = sorted(Path(os.environ.get("LAMINA_ONNX_MODELS", KEPT)).resolve().glob("*.onnx"))
        self.assertGreater(len(models), 30)
        for model in models:
            with self.subTest(model.name):
                data = model.with_suffix("").with_suffix(".safetensors")
                expected = run_each_sample(model, load_file(data)["x"])
                np.testing.assert_allclose(self.predict(model, data), expected, rtol=1e-4, atol=1e-4)

    def test_pictures(self) -> None:
        model = KEPT / "plain.dynamo.onnx"
        pixels = np.random.default_rng(0).integers(0, 100, (16, 8, 8, 3), np.uint8)
        pixels[:8, :4] += 150
        for number, picture in enumerate(pixels):
            write_png(self.folder / "photos" / ("dawn" if number < 8 else "night") / f"{number:02}.png", picture)

        scaling = ("--mean", "0.5,0.4,0.3", "--deviation", "0.25")
        x = ((pixels / 255 - [0.5, 0.4, 0.3]) / 0.25).transpose(0, 3, 1, 2).astype(np.float32)
        np.testing.assert_allclose(self.predict(model, "photos", *scaling), run_each_sample(model, x), atol=1e-4)

        training = ("train", model, "--data", "photos", "--out", "tuned.safetensors", "--new-head", *scaling)
        self.assertIn("--loss", self.lamina(*training, status=1))
        self.lamina(*training, "--loss", "cross_entropy", "--epochs", "40", "--learning-rate", "0.01")
        self.assertEqual(self.predict("tuned.safetensors", "photos").shape, (16, 2))
        scores = json.loads(self.lamina("evaluate", "tuned.safetensors", "--data", "photos", "--json"))
        self.assertEqual(scores["accuracy"], 1)

    def test_other_commands(self) -> None:
        model, data = KEPT / "lstm.dynamo.onnx", KEPT / "lstm.safetensors"
        expected = run_each_sample(model, load_file(data)["x"])
        np.savez(self.folder / "data.npz", x=load_file(data)["x"], y=expected + 1)
        scores = json.loads(self.lamina("evaluate", model, "--data", "data.npz", "--loss", "mse", "--json"))
        self.assertAlmostEqual(scores["loss"], 1, places=4)

        self.assertIn("lstm", self.lamina("summary", model, "--axis", "batch=1"))
        self.assertIn("'batch'", self.lamina("summary", model, "--axis", "bach=1", status=1))
        self.lamina("summary", model, "--axis", "batch", status=2)
        self.lamina("export", model, "--out", "again.onnx")
        again = run_each_sample(self.folder / "again.onnx", load_file(data)["x"])
        np.testing.assert_allclose(again, expected, atol=1e-4)
