"""A PostgreSQL server, replicas of `outweigh serve` and a client for them, all on loopback.

`OUTWEIGH_POSTGRES` names the folder that has `initdb`.
"""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
# PostgreSQL refuses to run as root.
POSTGRES_USER = "nobody" if os.geteuid() == 0 else None


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


class Postgres:
    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, free_port()

    def run(self, program: str, *arguments: str) -> None:
        command = [str(Path(os.environ["OUTWEIGH_POSTGRES"], program)), *arguments]
        subprocess.run(command, cwd=self.folder, user=POSTGRES_USER, check=True, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        options = f"-p {self.port} -h {HOST} -k '{self.folder}'"
        self.run("pg_ctl", "start", "--pgdata=data", "--wait", "--log=log", "--options", options)

    def crash(self) -> None:
        self.run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate")

    def create(self, database: str) -> None:
        self.run("createdb", f"--host={HOST}", f"--port={self.port}", "--username=bench", database)


def database_url(port: int, database: str) -> str:
    return f"postgres://bench@{HOST}:{port}/{database}?sslmode=disable"


@contextmanager
def running_postgres() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory() as folder:
        if POSTGRES_USER:
            shutil.chown(folder, POSTGRES_USER)
        postgres = Postgres(Path(folder))
        postgres.run(
            "initdb", "--auth=trust", "--username=bench", "--encoding=UTF8", "--locale=C", "-N", "data"
        )
        postgres.start()
        try:
            yield postgres
        finally:
            postgres.crash()


class Replica:
    """A server that keeps its port and its log through restarts."""

    def __init__(self, outweigh: str, policy: Path, store: str) -> None:
        self.port = free_port()
        self.log = policy.with_name(f"replica-{self.port}.log")
        self.command = [outweigh, "serve", str(policy), "--port", str(self.port), "--store", store]
        self.start()

    def start(self) -> None:
        """Returns once it is listening."""
        with self.log.open("a") as log:
            earlier = self.logged("Listening")
            self.process = subprocess.Popen(self.command, stderr=log)
        while self.logged("Listening") == earlier:
            if self.process.poll() is not None:
                raise RuntimeError(self.log.read_text())
            time.sleep(0.05)

    def logged(self, text: str) -> int:
        return self.log.read_text().count(text)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Unavailable(Exception):
    """No answer came, or the answer says to try again."""


class Client:
    """One connection to a policy's routes, which is opened again after a failure."""

    def __init__(self, port: int, policy: str) -> None:
        self.port, self.policy = port, policy
        self.streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def post(self, route: str, body: object, key: str | None = None) -> Any:
        text = json.dumps(body)
        lines = [f"POST /v1/policies/{self.policy}/{route} HTTP/1.1", "Host: localhost"]
        lines += ["Content-Type: application/json", f"Content-Length: {len(text)}"]
        lines += [f"Idempotency-Key: {key}"] if key else []
        try:
            if self.streams is None or self.streams[0].at_eof():
                self.close()
                self.streams = await asyncio.open_connection(HOST, self.port)
            reader, writer = self.streams
            writer.write("\r\n".join([*lines, "", text]).encode())
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            answer = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
        except (OSError, asyncio.IncompleteReadError) as error:
            self.close()
            raise Unavailable(repr(error)) from error
        status = int(head.split()[1])
        if status != 200:
            raise (Unavailable if status == 503 else RuntimeError)(f"{status} {answer.decode()}")
        return json.loads(answer)

    def close(self) -> None:
        if self.streams:
            self.streams[1].close()
        self.streams = None
