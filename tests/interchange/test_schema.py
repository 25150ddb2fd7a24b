"""The published schema takes every description that we have, and refuses what Lamina refuses."""

import copy
import json
import re
import subprocess
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft7Validator
from safetensors import safe_open

SCHEMA = json.loads(Path("docs/description.schema.json").read_text())
VALIDATOR = Draft7Validator(SCHEMA)
SMALLEST = {"inputs": {"x": [4]}, "layers": [{"type": "dense", "units": 2}]}


def tracked(pattern: str) -> list[Path]:
    listing = subprocess.run(["git", "ls-files", pattern], capture_output=True, text=True, check=True)
    return [Path(line) for line in listing.stdout.splitlines()]


def descriptions_in(value: Any) -> Iterator[dict[str, Any]]:
    """A file may also hold many networks, as cases for tests or benchmarks, with keys of their own beside each."""
    if isinstance(value, dict) and "inputs" in value and "layers" in value:
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            for case in descriptions_in(part):
                yield {key: case[key] for key in case if key in SCHEMA["properties"]}


def completed(snippet: str) -> dict[str, Any] | None:
    """A page may show a whole description, some of its keys, or some layers."""
    if snippet.startswith('"'):
        return SMALLEST | json.loads(f"{{{snippet}}}")
    if snippet.startswith(('{"type"', '[{"type"')):
        return SMALLEST | {"layers": json.loads(snippet if snippet.startswith("[") else f"[{snippet}]")}
    return json.loads(snippet) if '"layers"' in snippet else None


def all_descriptions() -> Iterator[tuple[Path, dict[str, Any]]]:
    for path in tracked("*.json"):
        if path.name != "description.schema.json":
            yield from ((path, found) for found in descriptions_in(json.loads(path.read_text())))
    for path in tracked("*.md"):
        for snippet in re.findall(r"```json\n(.*?)```", path.read_text(), re.DOTALL):
            if '"data": "' not in snippet and (description := completed(snippet)):  # Not a tensor's record.
                yield path, description
    for path in tracked("*.safetensors"):
        with safe_open(path, "numpy") as file:
            if text := (file.metadata() or {}).get("lamina.description"):
                yield path, json.loads(text)


def misspellings(value: Any) -> Iterator[Any]:
    """Copies in which one key has a wrong ending. The keys of "inputs" are the user's own."""
    if isinstance(value, list):
        for i, part in enumerate(value):
            yield from ([*value[:i], wrong, *value[i + 1 :]] for wrong in misspellings(part))
    elif isinstance(value, dict):
        for key, part in value.items():
            yield {(name + "x" if name == key else name): kept for name, kept in value.items()}
            if key != "inputs":
                yield from (value | {key: wrong} for wrong in misspellings(part))


class Schema(unittest.TestCase):
    def test_is_a_schema(self) -> None:
        Draft7Validator.check_schema(SCHEMA)

    def test_takes_our_descriptions(self) -> None:
        descriptions = list(all_descriptions())
        self.assertGreater(len(descriptions), 30)
        for path, description in descriptions:
            with self.subTest(str(path)):
                VALIDATOR.validate(description)

    def test_refuses_each_misspelt_key(self) -> None:
        description = {
            "$schema": "description.schema.json",
            "inputs": {"image": "auto"},
            "layers": [{"type": "conv2d", "filters": "auto", "kernel": [3, 1], "padding": "same", "name": "stem"}],
            "classes": ["cat", "dog"],
            "data": {"flip": True},
            "training": {
                "loss": {"type": "cross_entropy", "label_smoothing": 0.1},
                "optimizer": {"type": "sgd", "momentum": 0.9},
                "schedule": {"type": "step", "step_epochs": 2},
                "clipping": {"norm": 1},
                "epochs": 3,
            },
        }
        VALIDATOR.validate(description)
        for wrong in misspellings(description):
            self.assertFalse(VALIDATOR.is_valid(wrong), wrong)

    def test_refuses_wrong_values(self) -> None:
        for change in [{"type": "dens"}, {"units": 0}, {"units": "ten"}, {"activation": "rellu"}, {"kernel": 3}]:
            wrong = copy.deepcopy(SMALLEST)
            wrong["layers"][0] |= change
            self.assertFalse(VALIDATOR.is_valid(wrong), change)

    def test_looks_into_blocks(self) -> None:
        def with_layer(layer: dict[str, Any]) -> dict[str, Any]:
            block = {"parameters": {"size": 3}, "layers": [{"type": "conv2d", "filters": 1} | layer]}
            return SMALLEST | {"blocks": {"stage": block}, "layers": [{"type": "stage", "size": 5}]}

        VALIDATOR.validate(with_layer({"kernel": ["$size", 1]}))
        self.assertFalse(VALIDATOR.is_valid(with_layer({"kernel": 3, "strides": "$size"})))
