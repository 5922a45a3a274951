"""Compares learners, and checks what the manual says of Outweigh's.

    pip install . vowpalwabbit
    python3 benches/learning/measure.py FOLDER [rewards] [start] [coverage] [speed]

The folder holds eight-models.csv and prompts.csv. All traffic is simulated.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean, median, stdev

import outweigh
from learners import Learner, Outweigh, Wabbit, learn_key
from streams import MODELS, Request, Stream, simulated, streams, table

REQUESTS, SEEDS = 8000, 10
WABBITS = {
    "SquareCB": "--squarecb",
    "SquareCB, gamma 100": "--squarecb --gamma_scale 100",
    "epsilon 0.05": "--epsilon 0.05",
    "epsilon 0.02": "--epsilon 0.02",
}
FREE = dict.fromkeys(MODELS, 0.0)


def play(learner: Learner, prices: dict[str, float], requests: Iterable[Request]) -> list[float]:
    """Returns the expected reward of each choice, which has less noise than the reward that was drawn."""
    costs, rewards = list(prices.values()), []
    for request in requests:
        choice = learner.choose(request.state)
        learner.learn(request.luck < request.chances[choice])
        rewards.append(request.chances[choice] - costs[choice])
    return rewards


def one_seed(data: Path, name: str, seed: int) -> dict[str, tuple[float, float]]:
    """Each learner's mean reward: over the whole stream, and over its second half."""
    stream: Stream = streams(data)[name]
    requests, prices = list(stream.requests(random.Random(seed), REQUESTS)), stream.prices
    example = requests[0].state
    thompson = {"explore": {"thompson": 0.5, "by": f"/{stream.by}"}}
    learners: dict[str, Learner] = {
        "Outweigh": Outweigh(prices, example, learn_key(example), seed),
        "Thompson": Outweigh(prices, example, thompson, seed),
        **{f"VW, {name}": Wabbit(prices, flags, seed) for name, flags in WABBITS.items()},
    }
    earned = {name: play(learner, prices, requests) for name, learner in learners.items()}
    for position, (option, price) in enumerate(prices.items()):
        earned[f"only {option}"] = [request.chances[position] - price for request in requests]
    return {name: (fmean(it), fmean(it[REQUESTS // 2 :])) for name, it in earned.items()}


def rewards(data: Path) -> None:
    for name in streams(data):
        with ProcessPoolExecutor() as pool:
            runs = list(pool.map(partial(one_seed, data, name), range(SEEDS)))
        means = {it: [fmean(run[it][half] for run in runs) for half in (0, 1)] for it in runs[0]}
        single = max((it for it in means if it.startswith("only")), key=lambda it: means[it][1])
        print(f"\n{name:28}{'reward':>8}{'second half':>13}   Outweigh's lead, with its standard error")
        for learner in [it for it in means if not it.startswith("only")] + [single]:
            leads = [[run["Outweigh"][half] - run[learner][half] for run in runs] for half in (0, 1)]
            shown = "  ".join(f"{fmean(it):+.4f} ± {stdev(it) / SEEDS**0.5:.4f}" for it in leads)
            print(f"  {learner:26}{means[learner][0]:8.4f}{means[learner][1]:13.4f}   {shown}", flush=True)


def steady(draw: random.Random, skills: dict[str, list[float]], count: int) -> list[Request]:
    drawn = [simulated(draw) for _ in range(count)]
    return [Request(state, skills[task], draw.random()) for task, _, state in drawn]


def scorer(scores: dict[str, list[float]]) -> str:
    by_task = {task: dict(zip(MODELS, row, strict=True)) for task, row in scores.items()}
    written = json.dumps(by_task).replace("{", "#{")
    return f"const SCORES = {written}; scorer s {{ SCORES[state.task][option.id] }}"


def start(_: Path) -> None:
    """What learning costs in the first 500 decisions, if the scores already pick the best option."""
    kinds: dict[str, Callable[[list[float]], list[float]]] = {
        "the true rewards": lambda row: row,
        "those times 100": lambda row: [100 * it for it in row],
        "1 for the best, and 0": lambda row: [float(it == max(row)) for it in row],
    }
    for name, kind in kinds.items():
        losses = []
        for seed in range(100):
            draw = random.Random(seed)
            skills = table(draw)
            requests, rules = (
                steady(draw, skills, 500),
                scorer({task: kind(it) for task, it in skills.items()}),
            )
            learner = Outweigh(FREE, requests[0].state, learn_key(requests[0].state), seed, rules)
            losses.append(1 - sum(play(learner, FREE, requests)) / sum(max(it.chances) for it in requests))
        print(f"scores of {name}: {fmean(losses):.2%} ± {stdev(losses) / 10:.2%} of the reward is lost")


def one_log(seed: int) -> list[bool]:
    """Whether each interval covers the reward of a policy that has a random model for each task."""
    draw = random.Random(seed)
    skills, scores = table(draw), table(draw)
    requests = steady(draw, skills, 2000)
    example, truth = requests[0].state, fmean(skills[task][it.index(max(it))] for task, it in scores.items())
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as folder:
        store = f"{folder}/journal.db"
        play(Outweigh(FREE, example, learn_key(example), seed, store=store), FREE, requests)
        target = Outweigh(FREE, example, {}, seed, scorer(scores))
        command = [sys.executable, "-m", "outweigh", "evaluate", str(target.path), "--store", store, "--json"]
        result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return [result[it]["low"] <= truth <= result[it]["high"] for it in ("ips", "snips", "dr")]


def coverage(_: Path) -> None:
    with ProcessPoolExecutor() as pool:
        covered = [sum(it) for it in zip(*pool.map(one_log, range(200)), strict=True)]
    print("of 200 logs, ips covers {}, snips {} and dr {}".format(*covered))


def microseconds(work: Callable[[Request], object], requests: list[Request]) -> float:
    started = time.process_time()
    for request in requests:
        work(request)
    return 1e6 * (time.process_time() - started) / len(requests)


def speed(data: Path) -> None:
    stream = streams(data)["eight models"]
    requests, prices = list(stream.requests(random.Random(0), REQUESTS)), stream.prices
    example, timed = requests[0].state, requests[:1000]
    with tempfile.TemporaryDirectory() as folder:
        keys, store = learn_key(example), f"{folder}/journal.db"
        ours, stored = Outweigh(prices, example, keys, 0), Outweigh(prices, example, keys, 0, store=store)
        theirs = Wabbit(prices, WABBITS["SquareCB"], 0)
        for learner in (ours, stored, theirs):
            play(learner, prices, requests)
        model = stored.path.with_name("model.json")
        command = [sys.executable, "-m", "outweigh", "learned", str(stored.path), "--store", store]
        subprocess.run([*command, "--export", str(model)], check=True)
        keys["learn"]["model"] = model.name
        stored.path.write_text(json.dumps(json.loads(stored.path.read_text()) | keys))
        exported = outweigh.load(stored.path)
        lines = {id(it): theirs.lines(it.state) for it in timed}
        parsed = {key: theirs.model.parse(it) for key, it in lines.items()}
        ways: dict[str, Callable[[Request], object]] = {
            "Outweigh, with a journal in memory": lambda it: ours.policy.decide(it.state),
            "Outweigh, from an exported model": lambda it: exported.decide(it.state),
            "VW, from text": lambda it: theirs.model.predict(lines[id(it)]),
            "VW, from parsed examples": lambda it: theirs.model.predict(parsed[id(it)]),
        }
        rounds = [{name: microseconds(way, timed) for name, way in ways.items()} for _ in range(11)]
        for name in ways:
            print(f"{name:36}{median(it[name] for it in rounds):7.1f} µs a decision")

    # A fit is spread over the outcomes before it, so each figure is the mean over a stretch with many fits.
    learner = Outweigh(prices, example, learn_key(example) | {"journal": {"keep_mb": 20}}, 0)
    for done in range(0, 1_040_000, 40_000):
        started = time.process_time()
        play(learner, prices, stream.requests(random.Random(done), 40_000))
        if done in (0, 40_000, 1_000_000):
            each = 1e6 * (time.process_time() - started) / 40_000
            print(f"after {done} outcomes, a decision and its outcome take {each:.0f} µs", flush=True)


if __name__ == "__main__":
    parts = {it.__name__: it for it in (rewards, start, coverage, speed)}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
