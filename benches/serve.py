"""Loads `outweigh serve` with wrk on loopback, through 1,000 connections, each request in a new session.

Usage: serve.py OUTWEIGH POLICY STATES SECONDS [SERVE FLAGS...]. It gives the rate of /healthz and of
decisions, and the server's memory at each tenth of the time. It fails if any request does.
"""

import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from json import load
from pathlib import Path

SCRIPT = """
local states, count = {}, 0
for line in io.lines(os.getenv("STATES")) do table.insert(states, line) end
local head = "POST %s HTTP/1.1\\r\\nHost: localhost\\r\\nContent-Type: application/json\\r\\nContent-Length: "
function request()
  count = count + 1
  local body = '{"session":"s' .. count .. '","state":' .. states[count %% #states + 1] .. '}'
  return head .. #body .. "\\r\\n\\r\\n" .. body
end
"""


def resident_mb(process: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) // 1000


def load_test(label: str, server: int, seconds: int, arguments: list[str], states: str) -> float:
    command = [
        "env",
        f"STATES={states}",
        "wrk",
        "-t1",
        "-c1000",
        f"-d{seconds}s",
        "--timeout=30s",
        "--latency",
    ]
    with subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, text=True) as wrk:
        memory = []
        for _ in range(10):
            time.sleep(seconds / 10)
            memory.append(resident_mb(server))
        report = wrk.communicate()[0]
    if wrk.returncode or "Socket errors" in report or "Non-2xx" in report:
        sys.exit(report)
    rate, p99 = re.findall(r"Requests/sec:\s*(\S+)", report)[0], re.findall(r"99%\s*(\S+)", report)[0]
    print(f"{label:8}{float(rate):9.0f} a second, p99 {p99}, MB {memory}", flush=True)
    return float(rate)


def main() -> None:
    outweigh, policy, states, seconds, *flags = sys.argv[1:]
    command = [outweigh, "serve", policy, "--port", "0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stderr or [] if line.startswith("Listening")).split()[-1]
            name = load(urllib.request.urlopen(f"{url}/v1/policies"))["policies"][0]["name"]
            floor = load_test("healthz", server.pid, min(int(seconds), 10), [f"{url}/healthz"], states)
            with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
                print(SCRIPT % f"/v1/policies/{name}/decide", file=script, flush=True)
                rate = load_test("decide", server.pid, int(seconds), ["-s", script.name, url], states)
            print(f"{rate / floor:.2f} of the rate of /healthz")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
