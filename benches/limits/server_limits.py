"""Trials of the limits of `outweigh serve` and its workbench, on a server that each trial starts."""

import json
import socket
import time
from contextlib import ExitStack
from dataclasses import dataclass
from http.client import HTTPResponse
from typing import Any

from sandbox import WALL_SECONDS, Failed, Sandbox, Trials, expect, expect_text, lines

trial = Trials()
STORE = "--store journal.db"


@dataclass
class Answer:
    status: int
    text: str

    def ok(self) -> Any:
        if self.status != 200:
            raise Failed(f"it answered {self.status}: {self.text:.300}")
        return json.loads(self.text)

    def refused(self, status: int, message: str) -> None:
        expect(self.status, status)
        expect_text(self.text, message)


def connect(port: int) -> socket.socket:
    return socket.create_connection(("127.0.0.1", port), timeout=WALL_SECONDS)


def begin(port: int, route: str, length: int | None, header: str = "") -> socket.socket:
    """Sends the head of a request, which is a POST if it has a length."""
    head = f"{'GET' if length is None else 'POST'} /v1/policies/trial{route} HTTP/1.1\r\nHost: localhost\r\n"
    head += f"Content-Type: application/json\r\nContent-Length: {length or 0}\r\n"
    connection = connect(port)
    connection.sendall((head + (header and f"{header}\r\n") + "\r\n").encode())
    return connection


def answer(connection: socket.socket) -> Answer:
    with connection, HTTPResponse(connection) as response:
        response.begin()
        return Answer(response.status, response.read().decode())


def get(port: int, route: str, header: str = "") -> Answer:
    return answer(begin(port, route, None, header))


def post(port: int, route: str, body: object, header: str = "", size: int = 0) -> Answer:
    text = json.dumps(body).ljust(size).encode()
    connection = begin(port, route, len(text), header)
    connection.sendall(text)
    return answer(connection)


def store_decisions(box: Sandbox, count: int) -> None:
    box.write("states.jsonl", "{}\n" * count)
    box.accepts(f"decide policy.yaml states.jsonl {STORE}")


def expect_wait(started: float, seconds: int) -> None:
    waited = time.monotonic() - started
    if not seconds - 1 < waited < seconds + 10:
        raise Failed(f"it waited for {waited:.0f} seconds")


@trial("Request head")
def request_head(box: Sandbox, limit: int) -> None:
    box.policy()
    with box.serving() as port:
        get(port, "", f"Padding: {'x' * (limit - 200)}").ok()
        expect(get(port, "", f"Padding: {'x' * limit}").status, 431)


@trial("Request body")
def request_body(box: Sandbox, limit: int) -> None:
    box.policy()
    with box.serving() as port:
        post(port, "/decide", {"state": {}}, size=limit).ok()
        answer(begin(port, "/decide", limit + 1)).refused(413, f"at most {limit >> 20} MiB")


@trial("Time to send a body")
def time_to_send_a_body(box: Sandbox, limit: int) -> None:
    box.policy()
    with box.serving() as port:
        started = time.monotonic()
        answer(begin(port, "/decide", 100)).refused(408, f"over {limit} seconds")
        expect_wait(started, limit)


@trial("Idle connection")
def idle_connection(box: Sandbox, limit: int) -> None:
    box.policy()
    with box.serving() as port, connect(port) as connection:
        started = time.monotonic()
        expect(connection.recv(1), b"")
        expect_wait(started, limit)


@trial("Batch size")
def batch_size(box: Sandbox, limit: int) -> None:
    box.policy()
    with box.serving() as port:
        expect(len(post(port, "/batch", {"requests": [{"state": {}}] * limit}).ok()["decisions"]), limit)
        for count in [limit + 1, 500_000]:
            post(port, "/batch", {"requests": [{"state": {}}] * count}).refused(413, f"at most {limit} ")


@trial("Page size")
def page_size(box: Sandbox, limit: int) -> None:
    state = {"properties": {"n": {"type": "integer"}}, "required": ["n"]}
    box.policy('counter c by state.n per "month" = 1; output x = counters.c;', state=state)
    box.write("states.jsonl", lines({"n": n} for n in range(limit + 1)))
    box.accepts(f"decide policy.yaml states.jsonl {STORE}")
    with box.serving(STORE) as port:
        for route in ["decisions", "counters"]:
            expect(len(get(port, f"/{route}?limit={limit}").ok()[route]), limit)
            get(port, f"/{route}?limit={limit + 1}").refused(400, f"at most {limit}")


@trial("Name length")
def name_length(box: Sandbox, limit: int) -> None:
    box.policy()
    with box.serving(STORE) as port:
        for name in ["x" * limit, "x" * (limit + 1)]:
            for answered in [
                post(port, "/decide", {"state": {}, "session": name}),
                post(port, "/decide", {"state": {}}, f"Idempotency-Key: {name}"),
                get(port, f"/report?tenant={name}"),
                get(port, f"/report?project={name}"),
            ]:
                if len(name) > limit:
                    answered.refused(400, f" {limit} ")
                else:
                    answered.ok()


@trial("Requests under way")
def requests_under_way(box: Sandbox, limit: int) -> None:
    box.policy()
    with box.serving() as port, ExitStack() as stack:

        def hold(places: int) -> None:
            # The server asks for the body only after it has admitted the request.
            length = ((places - 1) << 16) + 1
            connection = stack.enter_context(begin(port, "/decide", length, "Expect: 100-continue"))
            expect_text(connection.recv(100).decode(), "100 Continue")

        for places in [64] * (limit // 64 - 1) + [63]:
            hold(places)
        post(port, "/decide", {"state": {}}).ok()
        hold(1)
        get(port, "").refused(503, "too much to do")


@trial("Slow requests under way")
def slow_requests_under_way(box: Sandbox, limit: int) -> None:
    box.policy("output x = { let sum = now; for i in 0..500000 { sum += 1.0; } sum };")
    body = b'{"state": {}}'
    with box.serving() as port:
        for count, statuses in [(limit, {200}), (4 * limit, {200, 503})]:
            connections = [begin(port, "/explain", len(body)) for _ in range(count)]
            for connection in connections:
                connection.sendall(body)
            expect({answer(connection).status for connection in connections}, statuses)


@trial("Journal in memory")
def journal_in_memory(box: Sandbox, limit: int) -> None:
    box.policy()
    megabyte = {"state": {"x": "x" * 1_000_000}}
    with box.serving("--store :memory:") as port:
        ids = [post(port, "/decide", megabyte).ok()["id"] for _ in range(limit * 5 // 4)]
        expect(get(port, f"/decisions/{ids[-limit * 11 // 10]}").status, 404)
        get(port, f"/decisions/{ids[-limit * 9 // 10]}").ok()


@trial("Idempotency keys")
def idempotency_keys(box: Sandbox, limit: int) -> None:
    box.policy()
    with box.serving() as port:

        def send(thousands: range) -> None:
            for n in thousands:
                post(port, "/batch", {"requests": [{"state": {}}] * 1000}, f"Idempotency-Key: {n}").ok()

        # A key that is still remembered conflicts with another state.
        post(port, "/decide", {"state": {}}, "Idempotency-Key: first").ok()
        send(range(limit // 1000))
        expect(post(port, "/decide", {"state": {"n": 1}}, "Idempotency-Key: first").status, 409)
        send(range(limit // 1000, 2 * limit // 1000))
        post(port, "/decide", {"state": {"n": 1}}, "Idempotency-Key: first").ok()


@trial("Journal search")
def journal_search(box: Sandbox, limit: int) -> None:
    box.policy()
    store_decisions(box, limit + 100)
    with box.serving(STORE) as port:
        expect(get(port, "/decisions?after=0&search=absent").ok()["searched_to"], limit)


@trial("Live report")
def live_report(box: Sandbox, limit: int) -> None:
    box.policy()
    store_decisions(box, limit + 1)
    with box.serving(STORE) as port:
        expect_text(get(port, "/report").ok()["headline"], f"The latest {limit} decisions")


@trial("Workbench examples")
def workbench_examples(box: Sandbox, limit: int) -> None:
    box.policy(tests=["tests.yaml"])
    cases = [{"name": f"case {n}", "state": {}, "expect": {"choice": "a"}} for n in range(limit + 1)]
    box.write("tests.yaml", json.dumps(cases))
    with box.serving() as port:
        expect(len(get(port, "").ok()["examples"]), limit)


@trial("Workbench counter keys")
def workbench_counter_keys(box: Sandbox, limit: int) -> None:
    """The browser makes this cut, so only the figure in the script that is served can be checked."""
    box.policy()
    with box.serving() as port:
        connection = connect(port)
        connection.sendall(b"GET /workbench/counters.js HTTP/1.1\r\nHost: localhost\r\n\r\n")
        expect_text(answer(connection).text, f"const MOST_KEYS = {limit};")
