"""Times loading a CSV file, in Lamina and in pandas, and prints a Markdown table.

Lamina's time runs from the file to the scaled, encoded and checked tensors that training takes. The peer's time is that
of `read_csv` alone. Each run is a process of its own, and its memory is that process's peak.
The peer needs: pip install -r tools/bench/requirements.txt
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NUMBER_COLUMNS = 30
DISTINCT_ROWS = 20_000

PANDAS = """
import json, sys, time, pandas
start = time.perf_counter()
table = pandas.read_csv(sys.argv[1], engine=sys.argv[2])
print(json.dumps({"seconds": time.perf_counter() - start, "rows": len(table)}))
"""


def write_table(path: Path, megabytes: int) -> None:
    """Measurements, of which one column has gaps, a count, a category and a target."""
    draw = random.Random(0)

    def row() -> str:
        numbers = [f"{draw.gauss(0, 10 ** (column % 4)):.7g}" for column in range(NUMBER_COLUMNS)]
        if draw.random() < 0.05:
            numbers[0] = ""
        region = draw.choice(["north", "south", "east", "west"])
        return f"{','.join(numbers)},{draw.randrange(1000)},{region},{draw.gauss(0, 1):.5f}\n"

    rows = "".join(row() for _ in range(DISTINCT_ROWS))
    with path.open("w") as file:
        file.write(",".join(f"x{column}" for column in range(NUMBER_COLUMNS)) + ",count,region,y\n")
        for _ in range(round(megabytes * 1e6 / len(rows))):
            file.write(rows)
        file.flush()
        os.fsync(file.fileno())


def measure(command: list[str]) -> dict[str, float]:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = b"".join(process.stdout or [])
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"{command[0]} failed")
    return {**json.loads(output), "peak": usage.ru_maxrss * 1024}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build/release")
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--engines", nargs="*", choices=["c", "pyarrow"], default=["c", "pyarrow"])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    print(f"{len(os.sched_getaffinity(0))} cores\n")
    print("| File, MB | Loader | Seconds | Peak memory, MB | Over the tensors' |\n|--:|---|--:|--:|--:|")
    for megabytes in options.megabytes:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "table.csv")
            write_table(path, megabytes)
            commands = {"Lamina": [str(options.build / "tools/load_table"), str(path), "y"]}
            for engine in options.engines:
                commands[f"pandas, {engine} engine"] = [sys.executable, "-c", PANDAS, str(path), engine]
            results = {name: [measure(command) for _ in range(options.repeats)] for name, command in commands.items()}

            loaded = results["Lamina"][0]
            for name, runs in results.items():
                if runs[0]["rows"] != loaded["rows"]:
                    raise RuntimeError(f"{name} read {runs[0]['rows']} rows, and Lamina {loaded['rows']}")
                seconds, peak = statistics.median(run["seconds"] for run in runs), max(run["peak"] for run in runs)
                cells = f"{seconds:.2f} | {peak / 1e6:.0f} | {peak / loaded['bytes']:.2f}x"
                print(f"| {path.stat().st_size / 1e6:.0f} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
