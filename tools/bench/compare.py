"""Times Lamina beside PyTorch and JAX, on the same descriptions, and prints a Markdown table.

The contestants run one after the other, on the same cores. The peers need: pip install -r tools/bench/requirements.txt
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
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from protocol import Case

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

MODELS = ["mlp-small", "mlp-wide", "cnn-mnist", "resnet50-32", "resnet50-224"]
CPU_BATCH_SIZES = {"resnet50-32": 32, "resnet50-224": 8}  # Their own are meant for a GPU.

LAMINA = "lamina"
PEERS = {"torch_bench.py": ["eager", "graph", "compile", "compile-graph"], "jax_bench.py": ["jax-jit", "jax-scan"]}
MODES = [mode for modes in PEERS.values() for mode in modes]

Result = dict[str, Any]  # Holds "step_ms" or "error".


def applies(mode: str, device: str, task: str) -> bool:
    # Nothing passes from one inference step to the next, so XLA would reduce a loop of them to one.
    return not ("graph" in mode and device == "cpu") and not (mode == "jax-scan" and task == "infer")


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


def run_peer(script: str, cases: list[Case]) -> Iterator[tuple[Case, Result]]:
    """One process serves as many cases as it survives, since starting one takes seconds."""
    pending = list(cases)
    while pending:
        with tempfile.TemporaryFile("w+") as questions, tempfile.TemporaryFile("w+", errors="replace") as log:
            questions.writelines(json.dumps(case._asdict()) + "\n" for case in pending)
            questions.seek(0)
            command = [sys.executable, str(HERE / script)]
            with subprocess.Popen(command, stdin=questions, stdout=subprocess.PIPE, stderr=log, text=True) as peer:
                answers = map(json.loads, peer.stdout or [])
                introduction: Result = next(answers, {})
                for answer in answers:
                    yield pending.pop(0), introduction | answer
            log.seek(0)
            result = introduction | failure(peer.returncode, log.read())

        # A peer that could not even start would fail every case alike.
        failed = 1 if introduction else len(pending)
        yield from ((case, result) for case in pending[:failed])
        del pending[:failed]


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
    if "error" in result:
        return "failed"
    return f"{result['step_ms']:.0f}" if result["step_ms"] >= 1000 else f"{result['step_ms']:.4g}"


def label(case: Case) -> str:
    return f"{Path(case.model).stem}, batch {case.batch_size}, {case.precision}, {case.mode}"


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
        return f"{hardware}; {', '.join([self.version, *libraries])}; task: {first.task}"

    def row(self, case: Case) -> list[str]:
        ours, peers = self.results[case], [self.results[case._replace(mode=mode)] for mode in self.modes]
        best = min((peer["step_ms"] for peer in peers if "step_ms" in peer), default=None)
        ratio = f"{best / ours['step_ms']:.2f}x" if best and "step_ms" in ours else "-"
        return [Path(case.model).stem, case.precision, str(case.batch_size), *map(milliseconds, [ours, *peers]), ratio]

    def markdown(self) -> str:
        rows = [["Model", "Precision", "Batch", "Lamina", *self.modes, "Speed over best peer"]]
        rows += [self.row(case) for case in self.results if case.mode == LAMINA]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])])
        table = [f"| {' | '.join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])} |" for row in rows]
        failures = [f"- {label(case)}: {result['error']}" for case, result in self.results.items() if "error" in result]
        return "\n".join([f"{self.setting()}. Milliseconds a step.", "", *table, "", *failures]).rstrip()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("models", nargs="*", type=Path, metavar="MODEL.json", help=f"default: {', '.join(MODELS)}")
    option("--lamina", type=Path, default=ROOT / "build/release/lamina", help="default: build/release/lamina")
    option("--device", choices=["cpu", "cuda"], default="cpu")
    option("--precision", nargs="+", choices=["fp32", "tf32", "bf16"], help="default: fp32 on cpu, tf32 on cuda")
    option("--task", choices=["train", "infer"], default="train")
    option("--modes", nargs="+", choices=MODES, help="the peers to time; default: all that apply")
    option("--batch-size", type=int, metavar="N", help="default: the description's, but less for a ResNet on cpu")
    option("--threads", type=int, metavar="N", help="default: one for each core")
    option("--json", type=Path, metavar="FILE", help="also write the results here")
    args = parser.parse_args()

    usable = [mode for mode in MODES if applies(mode, args.device, args.task)]
    cores = len(one_processor_per_core())
    args.lamina = args.lamina.resolve()
    args.models = args.models or [ROOT / "models" / f"{name}.json" for name in MODELS]
    args.precision = args.precision or ["fp32" if args.device == "cpu" else "tf32"]
    args.modes = args.modes or usable
    args.threads = args.threads or cores

    if not args.lamina.is_file():
        parser.error(
            f"{args.lamina} is missing; build it with: cmake --preset release && cmake --build --preset release"
        )
    if missing := [str(model) for model in args.models if not model.is_file()]:
        parser.error(f"no such description: {', '.join(missing)}")
    if not set(args.modes) <= set(usable):
        parser.error(f"the modes that can {args.task} on {args.device} are {', '.join(usable)}")
    if not 1 <= args.threads <= cores:
        parser.error(f"--threads must be from 1 to {cores}, the number of cores")
    return args


def default_batch_size(model: Path, device: str) -> int:
    if device == "cpu" and model.stem in CPU_BATCH_SIZES:
        return CPU_BATCH_SIZES[model.stem]
    try:
        return int(json.loads(model.read_text())["training"]["batch_size"])
    except (ValueError, KeyError):
        sys.exit(f"{model} is not a description with a training.batch_size; pass --batch-size")


def main() -> int:
    args = parse_arguments()

    # The contestants inherit both limits. JAX has no setting for its threads, but counts the processors it may use.
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(args.threads)
    if args.device == "cpu":
        os.sched_setaffinity(0, one_processor_per_core()[: args.threads])

    cases = [
        Case(
            str(model),
            args.batch_size or default_batch_size(model, args.device),
            args.device,
            precision,
            args.task,
            LAMINA,
        )
        for precision in args.precision
        for model in args.models
    ]
    report = Report(lamina_version(args.lamina), args.threads, args.modes, args.json)
    for case in cases:
        report.add(case, run_lamina(args.lamina, case, args.threads))
    for script, modes in PEERS.items():
        peer_cases = [case._replace(mode=mode) for mode in modes if mode in args.modes for case in cases]
        for case, result in run_peer(script, peer_cases):
            report.add(case, result)

    print(report.markdown())
    return int(any("error" in result for result in report.results.values()))


if __name__ == "__main__":
    sys.exit(main())
