"""Seeds each fuzz target with the project's own examples, and runs it for some minutes of CPU time.

It needs `cargo install cargo-fuzz` and PyYAML. An input that fails is saved in `fuzz/artifacts`.
"""

import argparse
import hashlib
import json
import re
import resource
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parent.parent
PAGES = sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("tests/transcripts/*.md")])
LONGEST_INPUT = 16_384
# libFuzzer counts time on the wall clock, so it is run in rounds until it has had the CPU time.
LONGEST_ROUND_SECONDS = 600


def blocks(page: Path) -> list[tuple[str, str]]:
    """The header and the text of each fenced block."""
    return re.findall(r"^```([^\n]*)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def rule_files(_: str) -> Iterator[str]:
    yield from (path.read_text() for path in ROOT.glob("rules/*/*.rhai"))
    yield from (text for page in PAGES for header, text in blocks(page) if header.startswith("rhai"))


def states(_: str) -> Iterator[str]:
    for path in ROOT.glob("rules/*/tests*.yaml"):
        cases = yaml.safe_load(path.read_text())
        for case in cases if isinstance(cases, list) else cases["cases"]:
            yield json.dumps(case.get("state", {}), default=str)
    yield '{"spent": 2, "sizes": [0, -1], "prices": {"a": 1}, "user": {"name": "b"}, "extra": {"a": [null]}}'


def bundles(_: str) -> Iterator[str]:
    """Each page's files so far, as a bundle of each policy among them. The target fills in the checksum."""
    yield from (path.read_text() for path in ROOT.glob("tests/released/*/*.bundle.json"))
    for page in PAGES:
        files: dict[str, str] = {}
        for header, text in blocks(page):
            if "file=" not in header:
                continue
            files[header.split("file=")[1]] = text
            for policy in (name for name in files if files[name].startswith("format:")):
                yield json.dumps({"outweigh_bundle": 1, "policy": policy, "files": files, "plugins": {}})


def graph_files(outweigh: str) -> Iterator[str]:
    """The manual's graph in each format, and the files that the tests import."""
    seen = next(text for header, text in blocks(ROOT / "docs/graph.md") if "seen.jsonl" in header)
    with tempfile.TemporaryDirectory() as folder:
        graph = [str(ROOT / "config/knowledge-graph.yaml"), "--store", f"{folder}/graph.db"]
        subprocess.run(
            [outweigh, "graph", "apply", *graph], input=seen.encode(), capture_output=True, check=True
        )
        for name in ["json", "graphml", "dot"]:
            yield subprocess.check_output([outweigh, "graph", "export", *graph, "--format", name], text=True)
    yield from re.findall(r'r#"(.*?)"#', (ROOT / "tests/it/graph_files.rs").read_text(), re.DOTALL)


SEEDS: dict[str, Callable[[str], Iterator[str]]] = {
    "rules": rule_files,
    "checker": lambda _: iter([""]),
    "format": rule_files,
    "state": states,
    "bundle": bundles,
    "graph": graph_files,
}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fuzz(target: str, flags: argparse.Namespace) -> None:
    corpus = ROOT / "fuzz/corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in (text.encode() for text in SEEDS[target](flags.outweigh)):
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    # The parsers have no unsafe code, so a sanitizer would only slow them down.
    options = ["--sanitizer=none", "--release", "--debug-assertions", "--codegen-units=16", target]
    subprocess.run(["cargo", "fuzz", "build", *options], cwd=ROOT, check=True)
    started, runs = cpu_seconds(), 0
    while (left := 60 * flags.minutes - (cpu_seconds() - started)) > 0:
        seconds = min(int(left) + 10, LONGEST_ROUND_SECONDS)
        limits = [f"-max_total_time={seconds}", f"-max_len={LONGEST_INPUT}", "-timeout=25"]
        command = ["cargo", "fuzz", "run", *options, "--", *limits]
        ran = subprocess.run(command, cwd=ROOT, stderr=subprocess.PIPE, text=True, errors="replace")
        minutes = (cpu_seconds() - started) / 60
        if ran.returncode != 0:
            raise SystemExit(f"{ran.stderr[-8000:]}\n{target} failed after {minutes:.1f} minutes")
        inputs, edges = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", ran.stderr)[-1]
        runs += int(inputs)
        print(f"{target}: {minutes:.1f} minutes, {runs:,} inputs, {int(edges):,} edges covered", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outweigh", help="the command, which exports the graph that seeds one target")
    parser.add_argument("--target", action="append", choices=SEEDS, help="one to run; by default, all")
    parser.add_argument("--minutes", type=float, default=20, help="CPU time for each target")
    flags = parser.parse_args()
    for target in flags.target or SEEDS:
        fuzz(target, flags)


if __name__ == "__main__":
    main()
