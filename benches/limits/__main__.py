"""Tries each limit in docs/limits.md on the real command, under caps on CPU time and memory. It needs Linux.

    cargo build --release
    python benches/limits target/release/outweigh [NAME...]

A name selects the rows whose names contain it. Each trial takes its figure from its row, so a figure that is
wrong on the page fails.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import analysis_limits
import file_limits
import model_limits
import output_limits
import rule_limits
import server_limits
from sandbox import ROOT, Cost, Failed, Sandbox

MODULES = [file_limits, rule_limits, model_limits, server_limits, output_limits, analysis_limits]
TRIALS = {name: trial for module in MODULES for name, trial in module.trial.by_name.items()}
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20}


@dataclass
class Row:
    name: str
    text: str

    def figure(self) -> int:
        """The number in bold. A size is in bytes."""
        bold = re.findall(r"\*\*([\d,e]+) ?(\w*)\*\*", self.text)
        if len(bold) != 1:
            raise Failed("its row must have exactly one figure in bold")
        return int(float(bold[0][0].replace(",", ""))) * UNITS.get(bold[0][1], 1)

    def check_named_test(self) -> None:
        named = re.search(r"The test `(.+?)` in `(.+?)`", self.text)
        if not named:
            raise Failed("it has no trial, and its row names no test")
        test, file = named[1], ROOT / named[2]
        starts = [f"fn {test}(", f"def {test}(", f'test("{test}"']
        if not file.is_file() or not any(start in file.read_text() for start in starts):
            raise Failed(f"{named[2]} has no test `{test}`")


def read_rows() -> list[Row]:
    lines = (ROOT / "docs/limits.md").read_text().splitlines()
    cells = [line.strip("| ").split(" | ", 1) for line in lines if line.startswith("| ")]
    return [Row(name, text) for name, text in cells if name != "Name"]


def attempt(command: Path, row: Row) -> tuple[Cost, Cost, str]:
    """Returns the costs within the limit and past it, and the verdict."""
    with tempfile.TemporaryDirectory() as folder:
        box = Sandbox(command, Path(folder))
        try:
            if row.name not in TRIALS:
                row.check_named_test()
                return box.within, box.past, "ok, has a test"
            TRIALS[row.name](box, row.figure())
        except (Failed, OSError, LookupError, ValueError, subprocess.SubprocessError) as error:
            return box.within, box.past, f"FAILED: {error if isinstance(error, Failed) else repr(error)}"
        return box.within, box.past, "ok"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", type=Path)
    parser.add_argument("names", nargs="*")
    arguments, rows = parser.parse_args(), read_rows()
    names = [row.name for row in rows]
    if unmatched := [name for name in {*TRIALS, *names} if names.count(name) != 1]:
        sys.exit(f"These need exactly one row on the page: {', '.join(unmatched)}")
    parts = [part.lower() for part in arguments.names]
    if unknown := [part for part in parts if not any(part in name.lower() for name in names)]:
        sys.exit(f"No row's name contains: {', '.join(unknown)}")
    rows = [row for row in rows if not parts or any(part in row.name.lower() for part in parts)]

    print(f"{'':32}{'Within':>14}{'Past':>14}\n{'Limit':32}{'CPU s     MB':>14}{'CPU s     MB':>14}")
    failures = 0
    # A command's peak memory starts from that of the process that forks it, so each trial gets a fresh one.
    for row in rows:
        with ProcessPoolExecutor(1, get_context("fork")) as pool:
            within, past, verdict = pool.submit(attempt, arguments.command.resolve(), row).result()
        print(f"{row.name:32}{within}{past}  {verdict}", flush=True)
        failures += not verdict.startswith("ok")
    print(f"{len(rows) - failures} passed, {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
