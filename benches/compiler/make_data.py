"""Writes each case's seeded states, and its larger tables, to data/."""

import json
import sys
from pathlib import Path
from random import Random
from typing import Any

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "peers/py"))

from generate import level_states  # noqa: E402

Record = dict[str, Any]

STATES = 1000
SWEEP_SIZES = (2, 4, 8, 16, 17, 32, 100, 1000, 10000)
FILLER = (
    "the a we our it is was not when after since today again please could you help with this that team "
    "account page report customer project seems still cannot see new last week Thanks Hello I Monday "
    "settings working"
).split()


def number(r: Random, low: float, high: float) -> float:
    return round(r.uniform(low, high), 4)


def prose(r: Random, words: int, special: list[str], share: float) -> str:
    return " ".join(r.choice(special if r.random() < share else FILLER) for _ in range(words))


def some(r: Random, fields: Record, share: float) -> Record:
    return {key: value for key, value in fields.items() if r.random() < share}


def company_names(r: Random, count: int) -> list[str]:
    starts = "amber birch cedar delta ember fjord grove harbour iris juniper kite lumen".split()
    ends = "labs works systems health bank media retail freight games energy".split()
    names = [f"{start}-{end}{suffix}" for start in starts for end in ends for suffix in ("", "-eu", "-dev")]
    return r.sample(names, count)


def arithmetic(r: Random) -> Record:
    def state() -> Record:
        return {
            "requests_per_second": number(r, 0.5, r.choice([20, 80, 300])),
            "work_ms": number(r, 5, 120),
            "work_spread": number(r, 0.2, 2),
            "queue_depth": r.randrange(r.choice([10, 200])),
            "payload_kb": r.randrange(1, 8000),
            "base_memory_mb": r.choice([128, 256, 512, 1500, 3000]),
            "deadline_ms": r.randrange(80, 800),
            "hourly_budget": number(r, 0.05, 2),
            "hour": r.randrange(24),
            "retries": r.choice([0, 0, 0, 1, 2, 4]),
        }

    return {"states": [state() for _ in range(STATES)]}


def text(r: Random) -> Record:
    teams = json.loads((HERE / "policies/text/options.json").read_text())
    keywords = [word for team in teams for word in team["keywords"]]
    keywords += [word.capitalize() for word in keywords]
    domains = ["mail.example", "Post.example", "campus.example.edu", "Amber.example", "cedar-bank.example"]

    def state() -> Record:
        codes = [
            f"ERR-{r.randrange(2000)}",
            f"${r.randrange(500)}.{r.randrange(100):02}",
            f"${r.randrange(90)}",
        ]
        opening = r.choice(["", "", "", "Re: ", "FWD: ", "URGENT: "])
        return {
            "subject": opening + prose(r, r.randint(3, 8), keywords, 0.15),
            "body": prose(r, r.randint(8, 70), keywords + codes * 4, 0.08),
            "sender": f"{r.choice(['ana', 'Ben.Ito', 'support', 'c.okafor'])}@{r.choice(domains)}",
            "page": r.choice([team["section"] for team in teams] + ["/blog"])
            + r.choice(["", "/faq", "/v2/keys"]),
            "tags": ",".join(
                r.sample(["web", "mobile", "vip", "trial", "billing", "security"], r.randint(1, 3))
            ),
        }

    return {"states": [state() for _ in range(STATES)]}


def loops(r: Random) -> Record:
    countries = ["US", "GB", "DE", "FR", "BR", "JP"]

    def state() -> Record:
        home, riskiest = r.choice(countries), r.choice([0.35, 0.6, 1])
        payments = [
            {
                "amount": round(r.lognormvariate(3.2, 1.5), 2),
                "minutes_ago": minutes,
                "country": home if r.random() < 0.88 else r.choice(countries),
                "declined": r.random() < 0.12,
            }
            for minutes in sorted(r.sample(range(6000), r.randint(5, 60)), reverse=True)
        ]
        return {
            "amount": round(r.lognormvariate(4.2, 1.4), 2),
            "country": home if r.random() < 0.7 else r.choice(countries),
            "payments": payments,
            "device_risks": [number(r, 0, riskiest) for _ in range(r.randint(5, 60))],
        }

    return {"states": [state() for _ in range(STATES)]}


def maps(r: Random) -> Record:
    zones = ["us", "eu", "asia"]
    clusters = {f"{zone}-{side}": zone for zone in zones for side in ("east", "west")}
    regions = [f"{zone}-metro-{index}" for zone in zones for index in range(12)]
    tenants, resources = company_names(r, 250), ["cpu", "memory", "disk", "network", "gpu", "licence"]

    def tenant() -> Record:
        plan = r.choice(["free", "team", "business", "enterprise"])
        return {"plan": plan, "home": r.choice(list(clusters)), "discount": number(r, 0, 0.4)}

    def state() -> Record:
        labels = {"priority": r.choice(["low", "high", "critical", "unset"]), "team": "data", "env": "prod"}
        placing = {"cluster": r.choice(list(clusters)), "residency": r.choice(zones)}
        return {
            "tenant": r.choice(tenants),
            "region": r.choice(regions),
            "labels": some(r, labels, 0.7) | some(r, placing, 0.2),
            "load": some(r, {name: number(r, 0, 1) for name in clusters}, 0.85),
            "tasks": [
                {"resource": r.choice(resources), "units": r.randint(1, 16)} for _ in range(r.randint(2, 10))
            ],
        }

    return {
        "options": [
            {"id": name, "zone": zone, "markup": number(r, 0.9, 1.4), "gpus": r.choice([0, 16, 64])}
            for name, zone in clusters.items()
        ],
        "params": {
            "tenants": {name: tenant() for name in tenants[:200]},
            "default_tenant": {"plan": "free", "home": "us-east", "discount": 0.0},
            "priorities": {"low": 0.5, "normal": 1.0, "high": 1.5, "critical": 3.0},
            "prices": {"cpu": 0.04, "memory": 0.01, "disk": 0.002, "network": 0.02, "gpu": 0.9},
            "load_limits": {"team": 0.85, "business": 0.9, "enterprise": 0.97},
            "latency_ms": {
                region: some(r, {name: r.randint(5, 220) for name in clusters}, 0.85)
                for region in r.sample(regions, 30)
            },
        },
        "states": [state() for _ in range(STATES)],
    }


def history(r: Random) -> Record:
    tenants, models = company_names(r, 20), ["tiny", "small", "medium", "large"]

    def request(tenant: str) -> Record:
        return {"tenant": tenant, "tokens": r.randrange(100, 3000), "difficulty": number(r, 0, 1)}

    def earlier(tenant: str, time: float, usual: str) -> Record:
        entry = {
            "time": time,
            "state": request(tenant),
            "choice": usual if r.random() < 0.5 else r.choice(models),
            "confidence": None,
        }
        if r.random() < 0.15:
            return entry | {"outcome": None, "reward": None}
        outcome = {"ok": r.random() < 0.7, "latency_ms": number(r, 100, 2000)}
        return entry | {"outcome": outcome, "reward": number(r, 0, 1)}

    def state(time: float) -> Record:
        tenant, usual = r.choices(tenants, [1 / rank for rank in range(1, 21)])[0], r.choice(models)
        session = [earlier(tenant, time - 30 * ago, usual) for ago in range(r.randint(0, 20), 0, -1)]
        return {"time": time, "state": request(tenant), "history": session}

    # These are in 1970, as each pass is a day later and Outweigh drops no bucket that is ahead of the clock.
    return {"states": [state(3600 + index / 4) for index in range(STATES)]}


def gateway(r: Random) -> Record:
    providers = ["aurora", "basalt", "cirrus", "dune", "estuary", "flint"]
    capabilities, regions = ["tools", "vision", "json", "streaming"], ["us", "eu", "asia"]
    keywords = {
        "code": ["function", "compile", "stack trace", "python"],
        "maths": ["prove", "integral", "solve"],
    }
    special = [*keywords["code"], *keywords["maths"], "Python", "Solve", "CONFIDENTIAL"]
    tenants = company_names(r, 60)

    def model(provider: str, rank: int, size: str) -> Record:
        price = number(r, 0.1, 0.3) * 3**rank
        return {
            "id": f"{provider}/{size}",
            "provider": provider,
            "input_price": round(price, 4),
            "output_price": round(4 * price, 4),
            "context": r.choice([4096, 32768, 131072]),
            "latency_ms": number(r, 150, 400) * (rank + 1),
            "quality": {
                task: number(r, 0.35 + 0.13 * rank, 0.6 + 0.13 * rank)
                for task in ("code", "maths", "summary", "chat")
            },
            "capabilities": r.sample(capabilities, r.randint(2, 4)),
            "regions": r.sample(regions, r.randint(2, 3)),
            "retains_data": r.random() < 0.4,
        }

    def tenant() -> Record:
        blocked = r.sample(providers, r.choice([0, 0, 1, 2]))
        return {"max_cost": number(r, 0.005, 0.1), "quality_weight": number(r, 0.8, 2), "blocked": blocked}

    def message(role: str) -> Record:
        opening = "Summarise " if role == "user" and r.random() < 0.15 else ""
        return {"role": role, "content": opening + prose(r, r.randint(5, 60), special, 0.015)}

    def state() -> Record:
        roles = ["system"] * r.randint(0, 1) + ["user", "assistant"] * r.randint(0, 3) + ["user"]
        health = {
            name: {"error_rate": number(r, 0, r.choice([0.02, 0.04, 0.3])), "slowdown": number(r, 0.8, 2)}
            for name in providers
        }
        return {
            "tenant": r.choice(tenants),
            "region": r.choice(regions),
            "messages": [message(role) for role in roles],
            "max_tokens": r.choice([256, 512, 1024, 4096]),
            "needs": r.sample(capabilities, r.randint(0, 2)),
            "health": some(r, health, 0.8),
        } | some(r, {"prefer": r.choice(providers) + "/"}, 0.3)

    sizes = list(enumerate(["nano", "mini", "pro", "max"]))
    return {
        "options": [model(provider, rank, size) for provider in providers for rank, size in sizes],
        "params": {
            "tenants": {name: tenant() for name in tenants[:50]},
            "default_tenant": {"max_cost": 0.01, "quality_weight": 1.0, "blocked": ["flint"]},
            "keywords": keywords,
        },
        "states": [state() for _ in range(STATES)],
    }


def catalogue(r: Random) -> Record:
    categories = ["audio", "books", "garden", "kitchen", "office", "outdoor", "tools", "toys"]
    brands = company_names(r, 50)

    def product(index: int) -> Record:
        return {
            "id": f"sku-{index:04}",
            "category": r.choice(categories),
            "brand": r.choice(brands[:40]),
            "price": round(r.lognormvariate(3.5, 0.9), 2),
            "member_discount": r.choice([0.0, 0.05, 0.1, 0.2]),
            "rating": number(r, 2.5, 5),
            "reviews": r.randrange(r.choice([20, 2000])),
            "stock": r.randrange(r.choice([5, 200])),
            "delivery_days": r.randint(1, 10),
            "adults_only": r.random() < 0.05,
        }

    def state() -> Record:
        return {
            "category": r.choice(categories),
            "budget": number(r, 20, 300),
            "quantity": r.choice([1, 1, 1, 2, 3]),
            "needed_in_days": r.randint(2, 14),
            "favourite_brand": r.choice(brands),
            "is_member": r.random() < 0.4,
            "is_adult": r.random() < 0.9,
        }

    return {"options": [product(index) for index in range(1000)], "states": [state() for _ in range(STATES)]}


def math_level(r: Random) -> Record:
    def state(level: Record) -> Record:
        required = {key: level.pop(key) for key in ("task_type", "memory_count")}
        del level["profile"], level["recent_budget_violation"]
        optional = level | {
            "previous_level": r.choice(["L1", "L2", "L3", "information_theoretic"]),
            "cost_budget": number(r, 0, 0.5),
            "latency_budget_ms": r.randrange(20, 5000),
            "quality_trend": number(r, -0.3, 0.3),
            "time_since_reflection": r.randrange(200),
            "consecutive_errors": r.choices(range(5), [80, 10, 6, 3, 1])[0],
            "ops_since_budget_violation": r.randrange(400),
        }
        return required | some(r, optional, 0.8)

    return {"states": [state(level) for level in level_states()]}


def sweep(r: Random, size: int) -> Record:
    def supplier(index: int) -> Record:
        return {
            "id": f"supplier-{index}",
            "price": number(r, 1, 100),
            "latency": number(r, 20, 1000),
            "quality": number(r, 0, 1),
            "failure_rate": number(r, 0, 0.1),
            "capacity": r.randrange(50, 1000),
            "tier": r.randrange(5),
            "zone": r.randrange(4),
            "spot": r.random() < 0.3,
        }

    def state() -> Record:
        return {
            "budget": number(r, 30, 150),
            "deadline": number(r, 100, 1200),
            "least_quality": number(r, 0.2, 0.8),
            "risk": number(r, 0.01, 0.1),
            "size": r.randrange(1, 300),
            "tier": r.randrange(5),
            "zone": r.randrange(4),
            "urgent": r.random() < 0.3,
        }

    return {
        "options": [supplier(index) for index in range(size)],
        "states": [state() for _ in range(min(STATES, 200_000 // size))],
    }


SWEEP_POLICY = """\
format: 2
name: sweep
state: ../../policies/sweep/state.yaml
options: options.json
top: 1
rules: [../../policies/sweep/rules.rhai]
"""


def lua(value: Any) -> str:
    """A Lua expression, since LuaJIT has no JSON reader. The text here is all printable ASCII."""
    if isinstance(value, dict):
        fields = (f"[{lua(key)}]={lua(item)}" for key, item in value.items() if item is not None)
        return "{" + ",".join(fields) + "}"
    if isinstance(value, list):
        return "{" + ",".join(map(lua, value)) + "}"
    return json.dumps(value)


def write(case: str, parts: Record) -> None:
    folder = HERE / "data" / case
    folder.mkdir(parents=True, exist_ok=True)
    states = parts.pop("states")
    (folder / "states.jsonl").write_text(
        "".join(json.dumps(it, separators=(",", ":")) + "\n" for it in states)
    )
    (folder / "states.lua").write_text("".join(f"return {lua(state)}\n" for state in states))
    listed = HERE / "policies" / case / "options.json"
    if listed.exists():
        parts["options"] = json.loads(listed.read_text())
    for name, part in parts.items():
        (folder / f"{name}.json").write_text(json.dumps(part, indent=1))
        (folder / f"{name}.lua").write_text(f"return {lua(part)}\n")


def main() -> None:
    for case in "level", "level-json":
        write(case, {"states": level_states()})
    for make in arithmetic, text, loops, maps, history, gateway, catalogue, math_level:
        write(make.__name__.replace("_", "-"), make(Random(make.__name__)))
    for size in SWEEP_SIZES:
        write(f"sweep-{size}", sweep(Random(size), size))
        (HERE / f"data/sweep-{size}/policy.yaml").write_text(SWEEP_POLICY)


if __name__ == "__main__":
    main()
