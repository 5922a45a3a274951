"""A folder in which a trial writes its input, and runs the command under the caps."""

import json
import os
import resource
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
CPU_SECONDS = 20
MEMORY_BYTES = 2 << 30
# This only ends a hang. It is long because a busy machine mustn't fail a trial.
WALL_SECONDS = 600


class Failed(Exception):
    """The command didn't do what the page says."""


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise Failed(f"expected {wanted!r:.200}, and found {found!r:.200}")


def expect_text(text: str, part: str) -> None:
    if part not in text:
        raise Failed(f"expected {part!r} in {text!r:.300}")


def repeated(text: str, times: int) -> Iterator[str]:
    """Gives the text in pieces, so that a large input doesn't add to the memory that is measured."""
    for start in range(0, times, 1 << 16):
        yield text * min(1 << 16, times - start)


def lines(records: Iterable[object]) -> Iterator[str]:
    return (json.dumps(record) + "\n" for record in records)


@dataclass
class Cost:
    """The most that any one process took."""

    seconds: float = 0
    megabytes: float = 0

    def __str__(self) -> str:
        return f"{self.seconds:7.2f}{self.megabytes:7.0f}" if self.megabytes else " " * 14


def apply_caps() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS + 1))
    # Unlike `RLIMIT_AS`, this leaves out addresses that are reserved and can't be written.
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.alarm(WALL_SECONDS)


class Sandbox:
    def __init__(self, command: Path, folder: Path) -> None:
        self.command, self.folder = command, folder
        self.within, self.past = Cost(), Cost()

    def write(self, name: str, *parts: str | Iterable[str]) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w") as file:
            for part in parts:
                file.writelines([part] if isinstance(part, str) else part)

    def policy(self, rules: str = "", **keys: object) -> None:
        """Writes `policy.yaml`, `rules.rhai`, and an empty state as `state.json`."""
        usual = {"format": 2, "name": "trial", "state": {"type": "object"}, "options": ["a", "b"]}
        self.write("policy.yaml", json.dumps({**usual, "rules": ["rules.rhai"], **keys}))
        self.write("rules.rhai", rules)
        self.write("state.json", "{}")

    @property
    def output(self) -> str:
        return (self.folder / ".stdout").read_text()

    @property
    def messages(self) -> str:
        return (self.folder / ".stderr").read_text()

    @property
    def json(self) -> Any:
        return json.loads(self.output)

    def start(self, arguments: str, stdin: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
        with (self.folder / ".stdout").open("w") as output, (self.folder / ".stderr").open("w") as messages:
            return subprocess.Popen(
                [self.command, *arguments.split()],
                cwd=self.folder,
                stdin=stdin,
                stdout=output,
                stderr=messages,
                # The caller's proxies, keys and collectors must play no part.
                env={},
                preexec_fn=apply_caps,
            )

    def finish(self, process: subprocess.Popen[bytes], cost: Cost, status: int) -> None:
        _, ending, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ending)
        cost.seconds = max(cost.seconds, usage.ru_utime + usage.ru_stime)
        cost.megabytes = max(cost.megabytes, usage.ru_maxrss * 1024 / 1e6)
        if process.returncode < 0:
            raise Failed(f"it died of {signal.Signals(-process.returncode).name}: {self.messages!r:.200}")
        if process.returncode != status or "panicked" in self.messages:
            said = self.messages or self.output
            raise Failed(f"it exited with {process.returncode}, where {status} is expected: {said!r:.300}")

    def accepts(self, arguments: str, status: int = 0) -> None:
        """Runs the command on input that is within the limit."""
        self.finish(self.start(arguments), self.within, status)

    def cuts(self, arguments: str, status: int = 0) -> None:
        """Runs the command on input that is past the limit. The caller checks what was left out."""
        self.finish(self.start(arguments), self.past, status)

    def refuses(self, arguments: str, message: str) -> None:
        self.cuts(arguments, status=1)
        expect_text(self.messages + self.output, message)

    def boundary(self, write: Callable[[int], object], limit: int, arguments: str, message: str) -> None:
        """Input of exactly the limit must work, and one more must be refused."""
        write(limit)
        self.accepts(arguments)
        write(limit + 1)
        self.refuses(arguments, message)

    def wait_until(self, process: subprocess.Popen[bytes], is_ready: Callable[[], bool]) -> None:
        # `WNOWAIT` leaves the process for `finish` to measure.
        while not is_ready():
            if os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                raise Failed(f"it ended early: {self.messages!r:.300}")
            time.sleep(0.05)

    @contextmanager
    def serving(self, flags: str = "") -> Iterator[int]:
        """Serves the policy on 127.0.0.1, and gives the port."""
        process = self.start(f"serve policy.yaml --port 0 {flags}")
        self.wait_until(process, lambda: "Listening" in self.messages)
        try:
            yield int(self.messages.split("http://127.0.0.1:")[1].split()[0])
        finally:
            os.kill(process.pid, signal.SIGTERM)
            self.finish(process, self.past, 0)


Trial = Callable[[Sandbox, int], None]


class Trials:
    """A decorator that files a trial under the name of its row. A trial is given its row's figure."""

    def __init__(self) -> None:
        self.by_name: dict[str, Trial] = {}

    def __call__(self, name: str) -> Callable[[Trial], Trial]:
        return lambda trial: self.by_name.setdefault(name, trial)
