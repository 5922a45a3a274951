import asyncio
import queue
from concurrent.futures import ThreadPoolExecutor

import litellm
import outweigh
import outweigh.litellm
import pytest
from outweigh.litellm import Refused, gateway_state, register

HELLO = [{"role": "user", "content": "Hello"}]
# The mock's 150 tokens, at the price below.
COST = pytest.approx(0.0015)
PRICES = {"input_cost_per_token": 1e-5, "output_cost_per_token": 1e-5}


def deployment(model, name, group="chat", prices=PRICES):
    params = {"model": f"openai/{name}", "api_base": model.url, "api_key": "none", **prices}
    return {"model_name": group, "litellm_params": params}


class Gateway:
    def __init__(self, folder, model, deployments=None, plugin=(), **settings):
        params = {"models": {"large-next": {"rollout": 0}}}
        self.policy, self.records = outweigh.load(folder, params=params), queue.Queue()
        deployments = deployments or [deployment(model, it) for it in ["small", "medium", "large"]]
        self.router = litellm.Router(model_list=deployments, **settings)
        register(self.router, self.policy, on_record=lambda it, _: self.records.put(it), **dict(plugin))

    def recorded(self):
        return [(it["option"], it["outcome"]) for it in self.records.get(timeout=60)["attempts"]]

    def failures(self):
        return [(option, outcome["failed"]) for option, outcome in self.recorded()]

    def ask(self, mode="sync", model="chat", **arguments):
        """Returns the answer or the exception, once an outcome has been recorded."""
        arguments = {"model": model, "messages": HELLO, "stream": "stream" in mode, **arguments}

        async def call():
            if "async" not in mode:
                response = self.router.completion(**arguments)
                chunks = list(response) if arguments["stream"] else []
            else:
                response = await self.router.acompletion(**arguments)
                chunks = [it async for it in response] if arguments["stream"] else []
            return chunks[0].choices[0].delta.content if chunks else response.choices[0].message.content

        async def settle():
            [result] = await asyncio.gather(call(), return_exceptions=True)
            while self.records.empty() and not isinstance(result, outweigh.OutweighError):
                await asyncio.sleep(0.01)
            return result

        return asyncio.run(asyncio.wait_for(settle(), 60))


@pytest.fixture
def folder(tmp_path, command):
    command("init", "gw", "--template", "gateway")
    return tmp_path / "gw"


every_mode = pytest.mark.parametrize("mode", ["sync", "async", "sync stream", "async stream"])


@every_mode
def test_a_failed_model_is_blamed_and_left_and_its_fallback_is_credited(folder, model, mode):
    gateway, model.faults["large"] = Gateway(folder, model), 500
    for _ in range(3):
        assert gateway.ask(mode) == "Hello from medium"
        (first, failure), (second, success) = gateway.recorded()
        assert (first, failure["failed"], failure["cost"]) == ("large", True, 0)
        assert (second, success["failed"], success["cost"]) == ("medium", False, COST)
        assert failure["latency"] > 0 and success["latency"] > 0
    assert gateway.ask(mode) == "Hello from medium"
    assert gateway.failures() == [("medium", False)]
    assert model.calls == ["large", "medium"] * 3 + ["medium"]
    assert gateway.policy.counters("spent")[0]["value"] / 4 == COST


@every_mode
def test_a_request_that_fails_in_the_end_is_recorded_too(folder, model, mode):
    model.faults.update(large=503, medium=401, small=500)
    for retries, tried in [(0, ["large"]), (2, ["large", "medium", "small"])]:
        gateway = Gateway(folder, model, num_retries=retries)
        assert isinstance(gateway.ask(mode), Exception)
        assert gateway.failures() == [(it, True) for it in tried]
    model.faults.update(large=404)
    assert isinstance(gateway.ask(mode), litellm.NotFoundError)
    assert gateway.failures() == [("large", True)]
    model.faults.update(large=400)
    assert isinstance(gateway.ask(mode), litellm.BadRequestError)
    assert gateway.failures() == [("large", False)]


@pytest.mark.parametrize("mode", ["sync stream", "async stream"])
def test_a_stream_that_breaks_is_a_failure(folder, model, mode):
    gateway, model.faults["large"] = Gateway(folder, model), "mid-stream"
    assert isinstance(gateway.ask(mode), Exception)
    assert gateway.failures() == [("large", True)]


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_refusal_calls_no_model_and_is_decided_once(folder, model, mode):
    states = []
    plugin = {"state": lambda request: states.append(gateway_state(request)) or states[-1]}
    gateway = Gateway(folder, model, plugin=plugin)
    gateway.policy.set_counter("spent", "trial", 0.05)
    refusal = gateway.ask(mode, metadata={"tenant": "trial"})
    assert isinstance(refusal, Refused) and "over_budget" in str(refusal)
    assert (refusal.decision.choice, len(states), model.calls) == (None, 1, [])
    assert isinstance(gateway.ask(mode, metadata={"tenant": 7}), outweigh.InputError)
    assert "no deployment for `other`" in str(gateway.ask(mode, model="other"))


def test_options_are_matched_by_id_or_model_and_skipped_without_a_deployment(folder, model):
    by_id = {**deployment(model, "unpriced", prices={}), "model_info": {"id": "medium"}}
    gateway = Gateway(folder, model, [by_id, deployment(model, "unlisted", "other")])
    assert gateway.ask() == "Hello from unpriced"
    [(option, outcome)] = gateway.recorded()
    assert option == "medium" and "cost" not in outcome
    assert gateway.policy.counters("spent")[0]["value"] > 0
    assert "no deployment whose id or model" in str(gateway.ask(model="other"))
    with pytest.raises(Refused, match="only chat"):
        gateway.router.embedding(model="chat", input="Hello")


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_fallback_to_another_group_is_a_decision_of_its_own(folder, model, mode):
    deployments = [deployment(model, "large"), deployment(model, "small", "spare")]
    gateway = Gateway(folder, model, deployments, num_retries=0, fallbacks=[{"chat": ["spare"]}])
    model.faults["large"] = 500
    gateway.records.empty = lambda: gateway.records.qsize() < 2
    assert gateway.ask(mode) == "Hello from small"
    assert [gateway.failures(), gateway.failures()] == [[("large", True)], [("small", False)]]


def test_concurrent_requests_that_share_their_metadata_are_each_recorded_once(folder, model):
    gateway, metadata = Gateway(folder, model), {"tenant": "acme"}
    model.faults["large"] = 500
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: gateway.router.completion("chat", HELLO, metadata=metadata), range(24)))
    attempts = [option for _ in range(24) for option, _ in gateway.recorded()]
    assert sorted(attempts) == sorted(model.calls) and attempts.count("medium") == 24


def test_an_abandoned_request_gives_up_its_attempts_in_the_end(folder, model, monkeypatch):
    gateway, model.faults["large"] = Gateway(folder, model), 500
    unread = gateway.router.completion("chat", HELLO, stream=True)
    assert unread and gateway.records.empty()
    monkeypatch.setattr(outweigh.litellm, "_MOST_SECONDS", 0)
    gateway.ask()
    assert gateway.failures() == [("large", True)]


def test_outcomes_fit_the_schema_and_teach_a_policy_that_learns(folder, model, command):
    file = folder / "policy.yaml"
    lines = [it for it in file.read_text().splitlines() if "latency" not in it]
    file.write_text("\n".join([*lines, "learn: {from: [state.tools]}"]))
    gateway = Gateway(folder, model)
    gateway.ask(metadata={"session_id": "s"})
    assert set(gateway.recorded()[0][1]) == {"failed", "cost"}
    explanation = gateway.policy.decide({"tenant": "a", "input_tokens": 1}).explain()
    assert "1 outcome" in str(explanation)

    gateway = Gateway(folder, model, plugin={"outcome": lambda it: {"failed": "Hello" in str(it.response)}})
    gateway.ask()
    assert gateway.recorded()[0][1] == {"failed": True}


def test_the_gateway_state_sees_images_and_tools(model):
    image = {"type": "image_url", "image_url": {"url": f"{model.url}/a.png"}}
    tool = {"type": "function", "function": {"name": "f", "parameters": {"type": "object", "properties": {}}}}
    request = {"messages": [{"role": "user", "content": [image]}], "tools": [tool], "metadata": {}}
    state = gateway_state({**request, "user": "u", "max_completion_tokens": 9})
    assert state.pop("input_tokens") > 0
    assert state == {"tenant": "default", "user": "u", "max_tokens": 9, "images": True, "tools": True}
