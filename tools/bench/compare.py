"""Times Lamina beside PyTorch, JAX and ONNX Runtime, on the same descriptions, and prints Markdown tables.

The contestants are timed in turn, on the same cores. The peers need: pip install -r tools/bench/requirements.txt
"""

import argparse
import json
import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import PIPE
from typing import Any

from protocol import Case

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

MODELS = ["mlp-small", "mlp-wide", "cnn-mnist", "resnet50-32", "resnet50-224", "lstm-forecast", "gpt-small"]
GPU_INFERENCE = ["resnet50-224.json:infer:256", "resnet50-224.json:infer:1", "gpt-small.json:generate:1"]
CPU_INFERENCE = {
    "mlp-small": [1, 256],
    "mlp-wide": [1, 256],
    "cnn-mnist": [1, 128],
    "resnet18-224": [1, 16],
    "lstm-forecast": [1, 128],
    "gpt-small": [1],
}
CPU_BATCH_SIZES = {"resnet50-32": 32, "resnet50-224": 8, "gpt-small": 4}  # Their own are meant for a GPU.

LAMINA = "lamina"
PEERS = {
    "torch_bench.py": ["eager", "graph", "compile", "compile-graph"],
    "jax_bench.py": ["jax-jit", "jax"],
    "onnxruntime_bench.py": ["onnxruntime"],
}
MODES = [mode for modes in PEERS.values() for mode in modes]
FASTEST_MODES = {"cpu": ["eager", "jax", "onnxruntime"], "cuda": ["compile-graph", "jax"]}

Result = dict[str, Any]  # Holds "step_ms" or "error".


def failure(status: int, log: str) -> Result:
    """Prefers the line that names a Python exception to the advice that may follow it."""
    lines = log.strip().splitlines() or [f"exit status {status}"]
    exceptions = [line for line in lines if re.match(r"[\w.]*(Error|Exception|Failed)\w*: ", line)]
    return {"error": signal.strsignal(-status) if status < 0 else (exceptions or lines)[-1]}


def run_lamina(program: Path, case: Case, threads: int) -> Result:
    command = [str(program), "bench", case.model, "--device", case.device, "--precision", case.precision]
    command += ["--task", case.task, "--batch-size", str(case.batch_size), "--threads", str(threads), "--json"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    return failure(process.returncode, process.stderr) if process.returncode else dict(json.loads(process.stdout))


class Peer:
    """Starts preparing at once; see protocol.py."""

    def __init__(self, case: Case) -> None:
        script = next(script for script, modes in PEERS.items() if case.mode in modes)
        command = [sys.executable, str(HERE / script), json.dumps(case._asdict())]
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=self.log, text=True)

    def wait_until_ready(self) -> Result:
        return dict(json.loads(next(self.process.stdout or iter([]), "{}")))

    def time(self) -> Result:
        answer, _ = self.process.communicate("\n")
        with self.log:
            self.log.seek(0)
            return dict(json.loads(answer)) if answer else failure(self.process.returncode, self.log.read())


def one_processor_per_core() -> list[int]:
    """Of those that this process may use. A core's second hardware thread only slows matrix arithmetic."""
    cores: dict[str, int] = {}
    for processor in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{processor}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else str(processor), processor)
    return list(cores.values())


def processor_name() -> str:
    name = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return name[1] if name else platform.machine()


def lamina_version(program: Path) -> str:
    answer = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
    return " ".join(["Lamina", *re.findall(r"\d+\.\d+\.\d+", answer)[:1]])


def milliseconds(result: Result) -> str:
    if "step_ms" not in result:
        return "failed" if result else "-"
    return f"{result['step_ms']:.0f}" if result["step_ms"] >= 1000 else f"{result['step_ms']:.4g}"


def mebibytes(result: Result) -> str:
    return f"{result['memory_bytes'] / 2**20:,.0f}" if result.get("memory_bytes") else "-"


def label(case: Case) -> str:
    return f"{Path(case.model).stem}, {case.task}, batch {case.batch_size}, {case.precision}, {case.mode}"


@dataclass
class Report:
    """Shows and saves each result as it comes, so that an interrupted run loses nothing."""

    version: str
    threads: int
    modes: list[str]
    json_file: Path | None
    results: dict[Case, Result] = field(default_factory=dict)

    def add(self, case: Case, result: Result) -> None:
        self.results[case] = result
        outcome = f"failed: {result['error']}" if "error" in result else f"{milliseconds(result)} ms"
        print(f"{label(case)}: {outcome}", file=sys.stderr)
        if self.json_file:
            results = [result | case._asdict() for case, result in self.results.items()]
            self.json_file.write_text(json.dumps({"setting": self.setting(), "results": results}, indent=2) + "\n")

    def setting(self) -> str:
        first = next(iter(self.results))
        hardware = f"{processor_name()}, {self.threads} threads"
        if first.device == "cuda":
            hardware = next((result["device"] for result in self.results.values() if "device" in result), "GPU")
        libraries = dict.fromkeys(result["libraries"] for result in self.results.values() if "libraries" in result)
        return f"{hardware}; {', '.join([self.version, *libraries])}"

    def row(self, case: Case) -> list[str]:
        ours, peers = self.results[case], [self.results.get(case._replace(mode=mode), {}) for mode in self.modes]
        best = min((peer["step_ms"] for peer in peers if "step_ms" in peer), default=None)
        ratio = f"{best / ours['step_ms']:.2f}x" if best and "step_ms" in ours else "-"
        leanest = min(peers, key=lambda peer: peer.get("memory_bytes") or float("inf"))
        work = [Path(case.model).stem, case.task, case.precision, str(case.batch_size)]
        return [*work, *map(milliseconds, [ours, *peers]), ratio, mebibytes(ours), mebibytes(leanest)]

    def table(self, cases: list[Case]) -> str:
        """Without the columns that hold nothing."""
        rows = [["Model", "Task", "Precision", "Batch", "Lamina", *self.modes, "Speed", "Lamina, MiB", "PyTorch, MiB"]]
        columns = [column for column in zip(*rows, *map(self.row, cases), strict=True) if set(column[1:]) != {"-"}]
        rows = [list(row) for row in zip(*columns, strict=True)]
        widths = [max(map(len, column)) for column in columns]
        rows.insert(1, ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])])
        lines = [f"| {' | '.join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])} |" for row in rows]
        return "\n".join(lines)

    def markdown(self) -> str:
        """A table for training, and one for the rest."""
        ours = [case for case in self.results if case.mode == LAMINA]
        groups = [[case for case in ours if (case.task == "train") == trains] for trains in (True, False)]
        failures = [f"- {label(case)}: {result['error']}" for case, result in self.results.items() if "error" in result]
        parts = [f"{self.setting()}. Milliseconds a step.", *(self.table(group) for group in groups if group)]
        return "\n\n".join([*parts, "\n".join(failures)]).rstrip()


def standard_models(device: str) -> list[str]:
    on_cpu = [f"{name}.json:infer:{size}" for name, sizes in CPU_INFERENCE.items() for size in sizes]
    names = [f"{name}.json" for name in MODELS] + (GPU_INFERENCE if device == "cuda" else on_cpu)
    return [str(ROOT / "models" / name) for name in names]


def default_precisions(device: str) -> list[str]:
    if device == "cuda":
        return ["tf32"]
    return ["fp32", "bf16"] if "avx512_bf16" in Path("/proc/cpuinfo").read_text() else ["fp32"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("models", nargs="*", metavar="MODEL.json[:TASK[:BATCH]]", help=f"default: {', '.join(MODELS)}")
    option("--lamina", type=Path, default=ROOT / "build/release/lamina", help="default: build/release/lamina")
    option("--device", choices=["cpu", "cuda"], default="cpu")
    option("--precision", nargs="+", choices=["fp32", "tf32", "bf16"], help="default: those that suit the device")
    option("--modes", nargs="+", choices=MODES, help="the peers to time; default: the fastest of each")
    option("--jobs", type=int, default=1, metavar="N", help="peers that compile at once; each is still timed alone")
    option("--threads", type=int, metavar="N", help="default: one for each core")
    option("--json", type=Path, metavar="FILE", help="also write the results here")
    args = parser.parse_args()

    usable = [mode for mode in MODES if ("onnxruntime" if args.device == "cuda" else "graph") not in mode]
    cores = len(one_processor_per_core())
    args.lamina = args.lamina.resolve()
    args.models = args.models or standard_models(args.device)
    args.infers_in_fp32_only = args.device == "cpu" and not args.precision
    args.precision = args.precision or default_precisions(args.device)
    args.modes = args.modes or FASTEST_MODES[args.device]
    args.threads = args.threads or cores

    if not args.lamina.is_file():
        parser.error(
            f"{args.lamina} is missing; build it with: cmake --preset release && cmake --build --preset release"
        )
    if not set(args.modes) <= set(usable):
        parser.error(f"the modes that run on {args.device} are {', '.join(usable)}")
    if not 1 <= args.threads <= cores:
        parser.error(f"--threads must be from 1 to {cores}, the number of cores")
    return args


def default_batch_size(model: Path, device: str) -> int:
    if device == "cpu" and model.stem in CPU_BATCH_SIZES:
        return CPU_BATCH_SIZES[model.stem]
    try:
        return int(json.loads(model.read_text())["training"]["batch_size"])
    except (ValueError, KeyError):
        sys.exit(f"{model} is not a description with a training.batch_size; add one as {model}:train:N")


def parse_case(text: str, device: str, precision: str) -> Case:
    match = re.fullmatch(r"(.+?)(?::(train|infer|generate)(?::(\d+))?)?", text)
    if not match or not Path(match[1]).is_file():
        sys.exit(f"no such description: {text}")
    batch_size = int(match[3] or default_batch_size(Path(match[1]), device))
    return Case(match[1], batch_size, device, precision, match[2] or "train", LAMINA)


def has_peer(case: Case, mode: str) -> bool:
    """ONNX Runtime only infers, and in fp32. The JAX peer has no sequence models."""
    if mode == "onnxruntime":
        return (case.task, case.precision) == ("infer", "fp32")
    types = {layer["type"] for layer in case.description()["layers"]}
    return mode not in PEERS["jax_bench.py"] or not types & {"attention", "rnn", "lstm", "gru"}


def main() -> int:
    args = parse_arguments()

    # The contestants inherit both limits. JAX has no setting for its threads, but counts the processors it may use.
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(args.threads)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # It would otherwise take most of the GPU for itself.
    if args.device == "cpu":
        os.sched_setaffinity(0, one_processor_per_core()[: args.threads])

    cases = [parse_case(model, args.device, precision) for precision in args.precision for model in args.models]
    if args.infers_in_fp32_only:
        cases = [case for case in cases if case.task == "train" or case.precision == "fp32"]
    report = Report(lamina_version(args.lamina), args.threads, args.modes, args.json)
    for case in cases:
        report.add(case, run_lamina(args.lamina, case, args.threads))
    waiting = [case._replace(mode=mode) for case in cases for mode in args.modes if has_peer(case, mode)]
    for first in range(0, len(waiting), args.jobs):
        peers = {case: Peer(case) for case in waiting[first : first + args.jobs]}
        introductions = {case: peer.wait_until_ready() for case, peer in peers.items()}
        for case, peer in peers.items():
            report.add(case, introductions[case] | peer.time())

    print(report.markdown())
    return int(any("error" in result for result in report.results.values()))


if __name__ == "__main__":
    sys.exit(main())
