"""Runs 1,000 sessions on the gateway policy, with counters, learning and outcomes, while things break.

Two replicas share a PostgreSQL server. In turn, the policy is reloaded, the second replica gets `kill -9`,
and the database crashes and restarts. Requests give their own times, from a simulated clock that covers 24
hours and a month's end. The models and their answers are simulated too.

It fails if anything that was acknowledged is lost or stored twice, if a counter differs from the journal's
sums, or if a decision doesn't replay. It reports whether latency and the first replica's memory are flat.
"""

import argparse
import asyncio
import itertools
import json
import random
import resource
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cluster import Client, Postgres, Replica, Unavailable, database_url, running_postgres
from serve import resident_mb
from soak_checks import Acknowledged, check

# It is in the past, because a store expires counters only up to the real time.
START = datetime(2024, 1, 31, 12, tzinfo=UTC).timestamp()
DAY = 86_400
TENANTS = 100
INTERVALS = 12
# A figure is flat if it grows by no more than this factor from the second quarter of the run to the last.
FLAT = 1.25
# A request fails the run if no replica has answered it in this time.
PATIENCE_SECONDS = 180


class Soak:
    def __init__(
        self, flags: argparse.Namespace, policy: Path, postgres: Postgres, replicas: list[Replica]
    ) -> None:
        self.flags, self.policy, self.postgres, self.replicas = flags, policy, postgres, replicas
        self.seconds: float = 60 * flags.minutes
        self.started = time.monotonic()
        self.acknowledged = Acknowledged()
        self.events: Counter[str] = Counter()
        self.latencies: list[float] = []

    def progress(self) -> float:
        return (time.monotonic() - self.started) / self.seconds

    async def send(self, clients: list[Client], route: str, body: object, key: str | None = None) -> Any:
        """Tries each replica in turn until one answers. Only a first attempt's latency is noted."""
        started = time.monotonic()
        async with asyncio.timeout(PATIENCE_SECONDS):
            for attempt, client in enumerate(itertools.cycle(clients)):
                try:
                    answer = await client.post(route, body, key)
                except Unavailable:
                    self.events["retries"] += 1
                    await asyncio.sleep(random.uniform(0.2, 1))
                    continue
                if attempt == 0:
                    self.latencies.append(time.monotonic() - started)
                return answer

    async def converse(self, user: int) -> None:
        """One user's sessions, one after another."""
        clients = [
            Client(replica.port, "gateway") for replica in random.sample(self.replicas, len(self.replicas))
        ]
        session = f"{user}-first"
        for turn in itertools.count():
            pause = random.expovariate(self.flags.rate / self.flags.sessions)
            if self.progress() + pause / self.seconds >= 1:
                break
            await asyncio.sleep(pause)
            state = {
                "tenant": f"t{user % TENANTS}",
                "user": f"u{user}",
                "input_tokens": random.randint(10, 12_000),
            }
            body = {"state": state, "session": session, "time": START + DAY * min(self.progress(), 1)}
            decision = await self.send(clients, "decide", body, f"{user}-{turn}")
            self.acknowledged.choices[decision["id"]] = decision["choice"]
            if decision["choice"] and random.random() < 0.95:
                attempts = call_models(decision["ranking"])
                await self.send(clients, "outcomes", {"id": decision["id"], "attempts": attempts})
                self.acknowledged.attempts[decision["id"]] = attempts
            if random.random() < 0.1:
                session = f"{user}-{turn}"
        for client in clients:
            client.close()

    def reload(self) -> None:
        """The edit is a comment, so that every decision can be replayed under the last version."""
        rules, edited = self.policy.parent / "rules/gateway/4-results.rhai", self.policy.with_name("edited")
        edited.write_text(f"{rules.read_text()}// {time.time()}\n")
        edited.replace(rules)

    def kill_replica(self) -> None:
        self.replicas[-1].kill()
        self.replicas[-1].start()

    def restart_database(self) -> None:
        self.postgres.crash()
        self.postgres.start()

    async def break_things(self) -> None:
        faults = itertools.cycle([self.reload, self.kill_replica, self.restart_database])
        gap = min(self.seconds / 10, 120)
        while self.progress() + 2 * gap / self.seconds < 1:
            await asyncio.sleep(gap)
            await asyncio.to_thread(fault := next(faults))
            self.events[fault.__name__] += 1

    async def watch(self) -> None:
        print("hour  decisions  median ms  p99 ms   MB")
        rows = []
        for interval in range(1, INTERVALS + 1):
            await asyncio.sleep((interval / INTERVALS - self.progress()) * self.seconds)
            latencies, self.latencies = sorted(self.latencies) or [float("inf")], []
            median, p99 = (1000 * latencies[int(share * len(latencies))] for share in (0.5, 0.99))
            rows.append((median, p99, resident_mb(self.replicas[0].process.pid)))
            hour, decisions = 24 * interval // INTERVALS, len(self.acknowledged.choices)
            print(f"{hour:4}{decisions:11}{median:11.1f}{p99:8.0f}{rows[-1][2]:5}", flush=True)
        for name, series in zip(
            ["median latency", "p99 latency", "memory"], zip(*rows, strict=True), strict=True
        ):
            early, late = series[INTERVALS // 4 : INTERVALS // 2], series[-INTERVALS // 4 :]
            growth = statistics.median(late) / statistics.median(early)
            verdict = "flat" if growth <= FLAT else "NOT flat"
            print(f"{name} is {verdict}: the last quarter's is {growth:.2f} times the second's")

    async def run(self) -> None:
        await asyncio.gather(
            self.watch(), self.break_things(), *map(self.converse, range(self.flags.sessions))
        )


def call_models(ranking: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Simulates trying the ranked models until one answers."""
    attempts: list[dict[str, Any]] = []
    for entry in (entry for entry in ranking if "vetoed_by" not in entry):
        failed = random.random() < 0.03
        cost = 0 if failed else random.randint(1, 400) / 10_000
        attempts.append({"option": entry["id"], "outcome": {"failed": failed, "cost": cost}})
        if not failed:
            break
    return attempts


def write_policy(flags: argparse.Namespace, folder: Path) -> Path:
    """The gateway's template, with learning, and with a budget that some tenants will reach in each month."""
    subprocess.run([flags.outweigh, "init", folder, "--template", "gateway"], check=True, capture_output=True)
    policy, params = folder / "policy.yaml", folder / "rules/gateway/params.yaml"
    policy.write_text(f"{policy.read_text()}learn: {{}}\n")
    budget = 0.025 * flags.rate * 60 * flags.minutes / 2 / TENANTS
    kept = [line for line in params.read_text().splitlines() if not line.startswith("defaults:")]
    params.write_text("\n".join([*kept, f"defaults: {json.dumps({'budget': budget, 'rpm': 20})}\n"]))
    return policy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outweigh", help="the command to run")
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--rate", type=float, default=100, help="decisions a second, over all sessions")
    parser.add_argument("--sessions", type=int, default=1000)
    flags = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    with running_postgres() as postgres, tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        policy, store = write_policy(flags, Path(folder, "gateway")), database_url(postgres.port, "postgres")
        replicas = []
        for _ in range(2):
            replicas.append(Replica(flags.outweigh, policy, store))
            stack.callback(replicas[-1].kill)
        soak = Soak(flags, policy, postgres, replicas)
        asyncio.run(soak.run())
        print(", ".join(f"{name}: {count}" for name, count in sorted(soak.events.items())))
        problems = check(flags.outweigh, policy, store, soak.acknowledged, (START, START + DAY))
        if replicas[0].logged("reloaded") != soak.events["reload"]:
            problems.append("the first replica didn't load every edit")
    raise SystemExit("\n".join([*problems[:20], f"{len(problems)} problems"]) if problems else 0)


if __name__ == "__main__":
    main()
