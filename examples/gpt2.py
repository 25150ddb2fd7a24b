"""Turns GPT-2's published weights into a Lamina model, checks its logits, and continues a prompt with it.

    pip install torch transformers
    python3 examples/gpt2.py --prompt "The first rule of deep learning is"

It writes gpt2.json and gpt2.safetensors, 500 MB, which any `lamina` command then takes as MODEL and --weights.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from transformers import AutoTokenizer, GPT2LMHeadModel

MOST_DIFFERENCE = 1e-3

# In each block, Lamina's names for the published ones.
NAMES = {
    "ln_1.": "norm1.",
    "attn.c_attn.": "attention.in_proj_",
    "attn.c_proj.": "attention.out_proj.",
    "ln_2.": "norm2.",
    "mlp.c_fc.": "up.",
    "mlp.c_proj.": "down.",
}


def description(config: Any) -> dict[str, Any]:
    norm = {"type": "layer_norm", "epsilon": config.layer_norm_epsilon}
    block = [
        {**norm, "name": "norm1"},
        {"type": "attention", "name": "attention", "heads": config.n_head, "causal": True},
        {"type": "add", "name": "mixed", "from": ["input", "attention"]},
        {**norm, "name": "norm2"},
        {"type": "dense", "name": "up", "units": 4 * config.n_embd, "activation": "gelu_tanh"},
        {"type": "dense", "name": "down", "units": config.n_embd},
        {"type": "add", "from": ["mixed", "down"]},
    ]
    layers = [
        {"type": "embedding", "name": "wte", "vocabulary": config.vocab_size, "features": config.n_embd},
        {"type": "position_embedding", "name": "wpe"},
        {"type": "decoder", "name": "h", "repeat": config.n_layer},
        {**norm, "name": "ln_f"},
        {"type": "dense", "name": "head", "units": config.vocab_size, "bias": False, "tied_to": "wte"},
    ]
    blocks = {"decoder": {"layers": block}}
    return {"version": 1, "inputs": {"text": [config.n_positions]}, "blocks": blocks, "layers": layers}


def weights(model: Any) -> dict[str, torch.Tensor]:
    """The blocks' matrices are published as [inputs, outputs], the other way round from a dense layer's."""
    renamed = {}
    for name, tensor in model.transformer.named_parameters():
        is_transposed = name.startswith("h.") and tensor.ndim == 2
        for published, own in NAMES.items():
            name = name.replace(published, own)
        renamed[name] = (tensor.T if is_transposed else tensor).detach().contiguous()
    return renamed


def largest_difference(model: Any, ids: list[int], lamina: list[str]) -> float:
    """Between the logits of the transformers library and Lamina's, over a whole window that starts with the prompt."""
    torch.manual_seed(0)
    text = torch.randint(model.config.vocab_size, (1, model.config.n_positions))
    text[0, : len(ids)] = torch.tensor(ids[: text.shape[1]])
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        data, out = f"{folder}/text.safetensors", f"{folder}/logits.safetensors"
        safetensors.torch.save_file({"text": text}, data)
        subprocess.run([lamina[0], "predict", *lamina[1:], "--data", data, "--out", out], check=True)
        (logits,) = safetensors.torch.load_file(out).values()
        return float((logits - model(text).logits).abs().max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="openai-community/gpt2", help="a name on the model hub, or a folder")
    parser.add_argument("--folder", type=Path, default=Path(), help="where to write the two files")
    parser.add_argument("--lamina", default="lamina", help="the program")
    parser.add_argument("--prompt", default="The first rule of deep learning is")
    parser.add_argument("--count", default="40", help="tokens to generate")
    arguments = parser.parse_args()

    model = GPT2LMHeadModel.from_pretrained(arguments.model).eval()
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    description_file, weights_file = arguments.folder / "gpt2.json", arguments.folder / "gpt2.safetensors"
    description_file.write_text(json.dumps(description(model.config), indent=2))
    safetensors.torch.save_file(weights(model), weights_file)
    lamina = [arguments.lamina, str(description_file), "--weights", str(weights_file), "--precision", "fp32"]

    ids = tokenizer.encode(arguments.prompt) or [tokenizer.bos_token_id]
    difference = largest_difference(model, ids, lamina)
    print(f"The logits differ from the reference by at most {difference:.1e}")
    if not difference <= MOST_DIFFERENCE:
        sys.exit(f"error: that is over {MOST_DIFFERENCE}")

    options = ["--ids", " ".join(map(str, ids)), "--count", arguments.count, "--top-k", "40"]
    options += ["--stop-id", str(tokenizer.eos_token_id)]
    run = subprocess.run([lamina[0], "generate", *lamina[1:], *options], stdout=subprocess.PIPE, check=True)
    print(tokenizer.decode([int(word) for word in run.stdout.split()]))


if __name__ == "__main__":
    main()
