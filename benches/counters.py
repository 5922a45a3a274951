"""Compares a server's rate of stored decisions with two counters to its rate without them.

Usage: counters.py OUTWEIGH [DECISIONS]. Each server has a SQLite file of its own, and wrk loads them in
turns until the one with counters has made a million decisions, for tenants drawn from 100,000.
"""

import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from serve import resident_mb

POLICY = """
format: 2
name: budget
state:
  properties: {tenant: {type: string}, tokens: {type: integer}}
  required: [tenant, tokens]
outcome: {properties: {cost: {type: number}}}
options: {small: {price: 0.2, skill: 0.6}, medium: {price: 1, skill: 0.7}, large: {price: 5, skill: 0.8}}
rules: [rules.rhai]
"""
RULES = """
feature estimate = option.price * state.tokens / 1000000.0;
scorer skill { option.skill }
scorer thrift { -10.0 * features.estimate }
rule budget when SPENT + features.estimate > 50.0 { veto(); }
rule rate when CALLS >= 600.0 { veto(option.id); }
"""
COUNTERS = """
counter spent by state.tenant per "month" = outcome?.cost ?? features.estimate;
counter calls by state.tenant over "1m" = 1;
"""
SCRIPT = """
math.randomseed(os.time())
local head = "POST /v1/policies/budget/decide HTTP/1.1\\r\\n"
  .. "Host: localhost\\r\\nContent-Type: application/json\\r\\n"
function request()
  local body = '{"state":{"tenant":"t' .. math.random(100000) .. '","tokens":' .. math.random(8000) .. '}}'
  return head .. "Content-Length: " .. #body .. "\\r\\n\\r\\n" .. body
end
"""
SECONDS_A_TURN = 5


@contextmanager
def serving(outweigh: str, folder: Path, rules: str) -> Iterator[tuple[int, str]]:
    """Gives the server's process id and its URL."""
    folder.mkdir()
    (folder / "policy.yaml").write_text(POLICY)
    (folder / "rules.rhai").write_text(rules)
    command = [outweigh, "serve", str(folder / "policy.yaml"), "--port", "0", "--store", str(folder / "s.db")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.pid, next(it for it in server.stderr or [] if it.startswith("Listening")).split()[-1]
        finally:
            server.terminate()


def load(url: str, script: Path) -> tuple[int, float]:
    """Gives the number of requests, and their rate."""
    command = ["wrk", "-t1", "-c1000", f"-d{SECONDS_A_TURN}s", "--timeout=30s", "-s", str(script), url]
    report = subprocess.check_output(command, text=True)
    if "Socket errors" in report or "Non-2xx" in report:
        sys.exit(report)
    return int(re.findall(r"(\d+) requests in", report)[0]), float(
        re.findall(r"Requests/sec:\s*(\S+)", report)[0]
    )


def main() -> None:
    outweigh, wanted = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 1_000_000
    plain_rules = RULES.replace("SPENT", "state.tokens / 1000.0").replace("CALLS", "state.tokens / 1000.0")
    counting_rules = COUNTERS + RULES.replace("SPENT", "counters.spent").replace("CALLS", "counters.calls")
    with (
        tempfile.TemporaryDirectory() as scratch,
        serving(outweigh, Path(scratch, "plain"), plain_rules) as (_, plain),
        serving(outweigh, Path(scratch, "counting"), counting_rules) as (process, counting),
    ):
        script, decided, ratios = Path(scratch, "load.lua"), 0, []
        script.write_text(SCRIPT)
        print("decisions  without counters  with them  ratio   MB")
        while decided < wanted:
            (_, without), (count, rate) = load(plain, script), load(counting, script)
            decided += count
            ratios.append(rate / without)
            print(
                f"{decided:9}{without:18.0f}{rate:11.0f}{ratios[-1]:7.2f}{resident_mb(process):5}", flush=True
            )
        print(f"the median ratio is {statistics.median(ratios):.2f}")


main()
