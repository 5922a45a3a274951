"""Compares the rate of stored decisions on one replica and on three, over one PostgreSQL server.

It simulates a database that is some way off, by a proxy that delays each answer. The same clients load both
deployments. Each decision has a session, a counter's key and an idempotency key of its own, and gets an
outcome. It fails unless every decision is stored and replays.
"""

import argparse
import asyncio
import statistics
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

from cluster import HOST, Client, Replica, database_url, running_postgres

POLICY = """
format: 2
name: budget
state: {properties: {tenant: {type: string}}, required: [tenant]}
outcome: {properties: {cost: {type: number}}}
options: {small: {price: 0.2}, large: {price: 1}}
rules: [rules.rhai]
"""
RULES = """
counter spent by state.tenant per "month" = outcome?.cost ?? option.price;
scorer sticky { if option.id == history.session.last()?.choice { 1.0 } else { 0.0 } }
rule budget when counters.spent + option.price > 50.0 { veto(); }
reward thrift { -(outcome.cost ?? 0.0) }
"""
WARM_UP_SECONDS = 3


async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    loop = asyncio.get_running_loop()
    with suppress(OSError):
        while data := await reader.read(1 << 16):
            loop.call_later(delay, writer.write, data)
    loop.call_later(delay, writer.close)


async def delaying_proxy(port: int, delay: float) -> asyncio.Server:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, requests = await asyncio.open_connection(HOST, port)
        await asyncio.gather(forward(reader, requests, 0), forward(answers, writer, delay))

    return await asyncio.start_server(serve, HOST, 0)


async def load(replicas: list[Replica], clients: int, seconds: float) -> tuple[int, float]:
    """Gives the number of decisions, each with its outcome, and the time until the last was answered."""
    start = time.monotonic()

    async def run(number: int) -> int:
        client, decisions = Client(replicas[number % len(replicas)].port, "budget"), 0
        while time.monotonic() < start + seconds:
            key = uuid.uuid4().hex
            decision = await client.post("decide", {"state": {"tenant": key}, "session": key}, key)
            await client.post("outcomes", {"id": decision["id"], "outcome": {"cost": 0.1}})
            decisions += 1
        client.close()
        return decisions

    return sum(await asyncio.gather(*map(run, range(clients)))), time.monotonic() - start


async def measure(flags: argparse.Namespace, policy: Path, stores: tuple[str, str], count: int) -> float:
    """`stores` are the database's URLs through the proxy and without it."""
    with ExitStack() as stack:
        replicas = []
        for _ in range(count):
            replicas.append(await asyncio.to_thread(Replica, flags.outweigh, policy, stores[0]))
            stack.callback(replicas[-1].kill)
        warm_up, _ = await load(replicas, flags.clients, WARM_UP_SECONDS)
        decisions, seconds = await load(replicas, flags.clients, flags.seconds)
    replayed = subprocess.check_output([flags.outweigh, "replay", policy, "--store", stores[1]], text=True)
    if not replayed.startswith(f"{warm_up + decisions} records: 0 changed, 0 unreplayable"):
        raise SystemExit(f"{warm_up + decisions} decisions were answered, but replay says: {replayed}")
    return decisions / seconds


async def compare(flags: argparse.Namespace) -> None:
    with running_postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        policy = Path(folder, "policy.yaml")
        policy.write_text(POLICY)
        policy.with_name("rules.rhai").write_text(RULES)
        proxy, ratios = await delaying_proxy(postgres.port, flags.delay_ms / 1000), []
        for turn in range(flags.turns):
            rates = []
            for count in 1, 3:
                postgres.create(name := f"turn{turn}_{count}")
                stores = (
                    database_url(proxy.sockets[0].getsockname()[1], name),
                    database_url(postgres.port, name),
                )
                rates.append(await measure(flags, policy, stores, count))
            ratios.append(rates[1] / rates[0])
            print(
                f"one replica {rates[0]:.1f} a second, three {rates[1]:.1f}, ratio {ratios[-1]:.2f}",
                flush=True,
            )
        print(f"the median ratio is {statistics.median(ratios):.2f}")
        # The proxy's connections need a moment to close.
        await asyncio.sleep(0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outweigh", help="the command to measure")
    parser.add_argument("--delay-ms", type=float, default=5, help="added to each round trip to the database")
    parser.add_argument("--clients", type=int, default=24)
    parser.add_argument("--seconds", type=float, default=15, help="for each measurement")
    parser.add_argument("--turns", type=int, default=3)
    asyncio.run(compare(parser.parse_args()))


if __name__ == "__main__":
    main()
