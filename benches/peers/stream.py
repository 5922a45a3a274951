"""Times `outweigh decide` and py/script.py on a million states. Usage: stream.py OUTWEIGH"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

HERE = Path(__file__).parent
ROUNDS = 3


def run(command: list[str | Path], output: Path) -> tuple[float, float]:
    """Seconds by the clock, and peak memory in MB."""
    started = time.perf_counter()
    with output.open("w") as file:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=file).pid, 0)
    assert status == 0, command
    return time.perf_counter() - started, usage.ru_maxrss / 1024


with tempfile.TemporaryDirectory() as folder:
    states, thousand = Path(folder, "states.jsonl"), (HERE / "data/states.jsonl").read_text()
    with states.open("w") as file:
        file.writelines([thousand] * 1000)
    commands: dict[str, list[str | Path]] = {
        "outweigh": [sys.argv[1], "decide", HERE / "policies/outweigh/policy.yaml", states],
        "python": [sys.executable, HERE / "py/script.py", states],
    }
    rounds = [{name: run(it, Path(folder, name)) for name, it in commands.items()} for _ in range(ROUNDS)]
    with Path(folder, "outweigh").open() as ours, Path(folder, "python").open() as theirs:
        for left, right in zip(map(json.loads, ours), map(json.loads, theirs), strict=True):
            assert left["choice"] == right["choice"] and abs(left["confidence"] - right["confidence"]) < 1e-9

seconds = {name: median(each[name][0] for each in rounds) for name in commands}
for name in commands:
    print(f"{name:10}{seconds[name]:7.2f} s{max(each[name][1] for each in rounds):7.0f} MB")
print(f"outweigh is {seconds['python'] / seconds['outweigh']:.1f} times as fast, and all answers agree")
