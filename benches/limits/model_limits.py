"""Trials of the limits on what a model replies, with a mock on 127.0.0.1 in place of the model."""

import json
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

from sandbox import Sandbox, Trials, lines, repeated

trial = Trials()
EXTRACT = "--set params.chores=[extract_graph]"


@contextmanager
def mock_model(box: Sandbox) -> Iterator[str]:
    """Answers every request with the file `reply.json`. Gives the arguments that run the agent against it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            # The command hangs up on a reply that is too large.
            with (box.folder / "reply.json").open("rb") as reply, suppress(ConnectionError):
                shutil.copyfileobj(reply, self.wfile)

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    box.accepts("init agent --template agent")
    box.write("memories.jsonl", lines([{"id": "m", "content": "Ada drinks tea."}]))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/v1"
            yield f"agent run agent/policy.yaml --memories memories.jsonl --query tea --model-url {url}"
        finally:
            server.shutdown()


def reply(content: str) -> str:
    choice = {"message": {"content": content}, "finish_reason": "stop"}
    return json.dumps({"choices": [choice], "usage": {"prompt_tokens": 1, "completion_tokens": 1}})


@trial("Reply size")
def reply_size(box: Sandbox, limit: int) -> None:
    with mock_model(box) as run:
        box.write("reply.json", reply("Ada"), repeated(" ", limit - 1000))
        box.accepts(run)
        box.write("reply.json", reply("Ada"), repeated(" ", limit))
        box.refuses(run, f"limit of {limit >> 20} MiB")


@trial("Reply values")
def reply_values(box: Sandbox, limit: int) -> None:
    with mock_model(box) as run:
        box.write("reply.json", reply("Ada")[:-1], ', "x": [0', repeated(",0", limit - 100), "]}")
        box.accepts(run)
        box.write("reply.json", reply("Ada")[:-1], ', "x": [0', repeated(",0", 8 * limit), "]}")
        box.refuses(run, f"more than {limit} values")


def write_edges(box: Sandbox, targets: list[str]) -> None:
    edges = [{"source": "Ada", "relation": "drinks", "target": target} for target in targets]
    box.write("reply.json", reply(json.dumps({"edges": edges})))


@trial("Extracted edges")
def extracted_edges(box: Sandbox, limit: int) -> None:
    def write(count: int) -> None:
        write_edges(box, [f"tea {n}" for n in range(count)])

    with mock_model(box) as run:
        box.boundary(write, limit, f"{run} {EXTRACT}", f"over {limit} edges")


@trial("Extracted labels")
def extracted_labels(box: Sandbox, limit: int) -> None:
    with mock_model(box) as run:
        message = f"over {limit} characters"
        box.boundary(lambda length: write_edges(box, ["é" * length]), limit, f"{run} {EXTRACT}", message)
