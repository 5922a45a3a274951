"""The package answers the table of requests in tests/adapters as the command does."""

import json
import shutil
import socket
import subprocess
import warnings
from pathlib import Path

import outweigh
import pytest

FOLDER = Path(__file__).parents[2] / "tests" / "adapters"
FLAGS = {"session": "--session", "time": "--time", "seed": "--seed", "key": "--idempotency-key"}


def copy(folder, old="", new=""):
    shutil.copytree(FOLDER, folder)
    (folder / "policy.yaml").write_text((FOLDER / "policy.yaml").read_text().replace(old, new))
    return folder


def command(folder, store):
    def send(request, id):
        flags = [str(word) for key, flag in FLAGS.items() if key in request for word in (flag, request[key])]
        verb = "record" if "outcome" in request else "decide"
        given = {"id": id, "outcome": request["outcome"]} if verb == "record" else request["state"]
        arguments = ["outweigh", verb, "policy.yaml", *flags, *(["--store", store] if store else [])]
        done = subprocess.run(arguments, cwd=folder, input=json.dumps(given), text=True, capture_output=True)
        return json.loads(
            done.stdout or json.dumps({"error": {"code": done.stderr.split("[")[1].split("]")[0]}})
        )

    return send


def package(folder, store):
    policy = outweigh.load(folder, store=store and (store if "://" in store else folder / store))

    def send(request, id):
        try:
            if "outcome" in request:
                return policy.record(id, request["outcome"])
            context = {key: request.get(key) for key in ("session", "time", "seed")}
            return policy.decide(request["state"], idempotency_key=request.get("key"), **context).to_dict()
        except outweigh.OutweighError as error:
            return {"error": {"code": error.diagnostics[0].code}}

    return send


@pytest.mark.parametrize(
    "scenario", json.loads((FOLDER / "requests.json").read_text()), ids=lambda it: it["name"]
)
def test_the_package_answers_as_the_command_does(scenario, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        store = scenario["store"] and scenario["store"].replace("PORT", str(probe.getsockname()[1]))

    def answers(adapter):
        folder = copy(
            tmp_path / adapter.__name__, "on_failure: fail", f"on_failure: {scenario['on_failure']}"
        )
        send, found = adapter(folder, store), []
        for request in scenario["requests"]:
            found.append(send(request, found[request["outcome_of"]]["id"] if "outcome" in request else None))
        return [it["error"]["code"] if "error" in it else it | {"id": it.get("id", "")[8:]} for it in found]

    assert answers(package) == answers(command)


def test_decide_many_draws_as_the_command_does_for_a_file(tmp_path):
    folder = copy(tmp_path / "p")
    arguments = ["outweigh", "decide", "policy.yaml", "--seed", "7"]
    lines = subprocess.check_output(arguments, cwd=folder, input="{}\n" * 20, text=True).splitlines()
    decisions = outweigh.load(folder).decide_many([{}] * 20, seed=7)
    assert [it.choice for it in decisions] == [json.loads(line)["choice"] for line in lines]
    assert len({it.choice for it in decisions}) > 1


@pytest.mark.parametrize("format, store", [(2, None), (1, ":memory:")])
def test_a_session_in_memory_outlasts_a_reload_and_takes_outcomes(format, store, tmp_path, monkeypatch):
    monkeypatch.chdir(copy(tmp_path / "p", "format: 2", f"format: {format}"))
    policy = outweigh.load("policy.yaml", store=store)
    first = policy.decide({}, session="s")
    policy.reload()
    second = policy.decide({}, session="s")
    assert second.outputs["seen"] == 1 and second.explain().to_dict()["outputs"]["seen"] == 1
    assert policy.record(first.id, {"n": -1})["alerts"][-1]["event"] == "rollback"
    assert policy.decide({}).explain().to_dict()["choice"] == "b"
    assert not Path(":memory:").exists()


def test_a_session_without_a_store_gets_one_warning_under_format_1(tmp_path):
    policy = outweigh.load(copy(tmp_path / "p", "format: 2", "format: 1"))
    with pytest.warns(UserWarning, match="no history without a store"):
        policy.decide({}, session="s")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert policy.decide({}, session="s").outputs["seen"] == 0
