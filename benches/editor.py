"""Times the language server on a policy of 2,000 lines, beside Regal on the same rules in Rego.

    cargo build --release
    python benches/editor.py target/release/outweigh [REGAL]

Each round changes the file and asks one thing at once. The time runs from the change to the answer.
"""

import json
import os
import queue
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

GROUPS, FIELDS, ROUNDS = 250, 40, 41
# The pause between two keystrokes of a quick typist, in seconds.
PAUSE = 0.15

Message = dict[str, Any]


@dataclass
class Subject:
    name: str
    command: list[str]
    file: Path
    text: str
    # A last line that reads a field, with the round's number for `{}`, and what is typed before the field.
    line: str
    root: str


class Server:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.version, self.last_id = subject, 1, 0
        self.document = {"uri": subject.file.as_uri()}
        self.process = subprocess.Popen(
            subject.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "REGAL_DISABLE_VERSION_CHECK": "1"},
        )
        self.received: queue.Queue[Message] = queue.Queue()
        threading.Thread(target=self.read, daemon=True).start()
        self.ask("initialize", {"rootUri": subject.file.parent.as_uri(), "capabilities": {}})
        self.send({"method": "initialized", "params": {}})
        opened = {**self.document, "languageId": subject.file.suffix[1:], "version": 1, "text": subject.text}
        self.send({"method": "textDocument/didOpen", "params": {"textDocument": opened}})

    def read(self) -> None:
        output = self.process.stdout
        assert output
        while header := output.readline():
            while output.readline().strip():
                pass
            self.received.put(json.loads(output.read(int(header.split(b":")[1]))))

    def send(self, message: Message) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def wait(self, is_wanted: Callable[[Message], bool]) -> Message:
        while not is_wanted(message := self.received.get(timeout=120)):
            if "method" in message and "id" in message:
                self.send({"id": message["id"], "result": None})
        return message

    def ask(self, method: str, params: Message) -> Any:
        self.last_id += 1
        self.send({"id": self.last_id, "method": method, "params": params})
        return self.wait(lambda it: it.get("id") == self.last_id and "method" not in it).get("result")

    def change(self, last_line: str) -> Message:
        """Returns the position of the field in the last line."""
        self.version += 1
        document, text = {**self.document, "version": self.version}, self.subject.text + last_line
        params = {"textDocument": document, "contentChanges": [{"text": text}]}
        self.send({"method": "textDocument/didChange", "params": params})
        column = last_line.index(self.subject.root) + len(self.subject.root)
        return {
            "textDocument": self.document,
            "position": {"line": self.subject.text.count("\n"), "character": column},
        }

    def completion(self, line: str) -> None:
        assert self.ask("textDocument/completion", self.change(line[: line.index("f1")]))

    def hover(self, line: str) -> None:
        self.ask("textDocument/hover", self.change(line))

    def diagnostics(self, line: str) -> None:
        """Each round has its mistake on another line, to tell its diagnostics from earlier ones."""
        blank_lines = self.version + 1
        self.change("\n" * blank_lines + line.replace("f1", "f1 + missing(1)"))
        expected = self.subject.text.count("\n") + blank_lines

        def has_mistake(message: Message) -> bool:
            found = message.get("params", {}).get("diagnostics") or []
            return any(it["range"]["start"]["line"] == expected for it in found)

        self.wait(has_mistake)

    def inlay_hints(self, line: str) -> None:
        whole = {"start": {"line": 0, "character": 0}, "end": self.change(line)["position"]}
        assert self.ask("textDocument/inlayHint", {"textDocument": self.document, "range": whole})


def outweigh(command: str, folder: Path) -> Subject:
    fields = {f"f{number}": {"type": "number", "default": 0} for number in range(FIELDS)}
    policy = {
        "format": 2,
        "name": "large",
        "state": {"properties": fields},
        "options": ["a", "b", "c"],
        "params": {"limit": 0.5},
        "rules": ["rules.rhai"],
        "tests": ["tests.yaml"],
    }
    (folder / "policy.yaml").write_text(json.dumps(policy))
    (folder / "tests.yaml").write_text("- {name: one, state: {f1: 2}, expect: {choice: b}}")
    text = "".join(
        f"/// Group {n}.\nfeature high_{n} = state.f{n % FIELDS} * {n + 1}.0 > params.limit;\n\n"
        f"rule rule_{n} when features.high_{n} && state.f{(n + 7) % FIELDS} < 3.0 {{\n"
        f'    add("{"abc"[n % 3]}", state.f{(n + 3) % FIELDS} + 1.0);\n    because("group {n}");\n}}\n\n'
        for n in range(GROUPS)
    )
    (folder / "rules.rhai").write_text(text)
    return Subject(
        "Outweigh", [command, "lsp"], folder / "rules.rhai", text, "output last = state.f1 + {};", "state."
    )


def regal(command: str, folder: Path) -> Subject:
    text = "package large\n\n" + "".join(
        f"# Group {n}.\nhigh_{n} if input.f{n % FIELDS} * {n + 1} > data.limit\n\n"
        f'scores contains ["{"abc"[n % 3]}", input.f{(n + 3) % FIELDS} + 1, "group {n}"] if {{\n'
        f"\thigh_{n}\n\tinput.f{(n + 7) % FIELDS} < 3\n}}\n\n"
        for n in range(GROUPS)
    )
    (folder / "input.json").write_text(json.dumps({f"f{number}": 0 for number in range(FIELDS)}))
    (folder / "large.rego").write_text(text)
    return Subject(
        "Regal", [command, "language-server"], folder / "large.rego", text, "last = input.f1 + {}", "input."
    )


def measure(subject: Subject, request: Callable[[Server, str], None]) -> list[float]:
    server, times = Server(subject), []
    if request is Server.inlay_hints:
        policy = subject.file.with_name("policy.yaml").as_uri()
        server.ask(
            "workspace/executeCommand", {"command": "outweigh.selectCase", "arguments": [policy, "one"]}
        )
    time.sleep(5)
    for number in range(ROUNDS):
        start = time.perf_counter()
        request(server, subject.line.format(number))
        times.append(1000 * (time.perf_counter() - start))
        time.sleep(PAUSE)
    server.process.kill()
    return times


def main() -> None:
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        own = outweigh(sys.argv[1], Path(ours))
        peer = regal(sys.argv[2], Path(theirs)) if len(sys.argv) > 2 else None
        print("| After a change | Median, ms | Slowest, ms | Regal's median, ms | Ratio |")
        print("|---|---:|---:|---:|---:|")
        for request in [Server.completion, Server.hover, Server.diagnostics, Server.inlay_hints]:
            times = measure(own, request)
            median, compared = statistics.median(times), " | "
            if peer and request is not Server.inlay_hints:
                other = statistics.median(measure(peer, request))
                compared = f"{other:.0f} | {other / median:.1f}"
            print(
                f"| {request.__name__.replace('_', ' ')} | {median:.0f} | {max(times):.0f} | {compared} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
