import os
import subprocess

import pytest
from mock_model import MockModel

# These keep LiteLLM and LangGraph from downloading their data and from tracing, here and in child processes.
os.environ.update(
    HF_HUB_OFFLINE="1",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    LANGSMITH_TRACING_V2="false",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    no_proxy="127.0.0.1",
)

POLICY = """
format: 1
name: test
state:
  type: object
  properties:
    count: {type: integer, minimum: 0}
    tier: {enum: [free, gold], default: free}
    spent: {type: [number, "null"]}
    text: {type: string, default: ""}
    tags: {type: array, items: {type: string}, default: []}
    extra: {type: object, default: {}}
  required: [count]
outcome: {properties: {n: {type: number}}, required: [n]}
options: {a: {price: 1}, "<b>": {price: 2}}
params: {most: 5}
rules: [rules.rhai]
tests: [tests.yaml]
profiles: {strict: {params: {most: 0}}}
journal: {mask: [/text]}
"""
RULES = """
scorer thrift { -option.price }
rule big when state.count > params.most { add("<b>", 2.0); because(`count is ${state.count}`); }
rule broken when state.count == 13 { throw "unlucky"; }
confidence { 0.5 }
output echo = [state.tier, state.spent, state.text, state.tags, state.extra];
output seen = history.session.len();
output time = now;
reward n { outcome.n }
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    (tmp_path / "rules.rhai").write_text(RULES)
    (tmp_path / "tests.yaml").write_text("- {name: few, state: {count: 0}, expect: {choice: a}}")
    return tmp_path / "policy.yaml"


@pytest.fixture
def command(tmp_path):
    def run(*arguments, input=""):
        options = {"cwd": tmp_path, "input": input, "text": True, "check": True, "stdout": subprocess.PIPE}
        return subprocess.run(["outweigh", *arguments], **options).stdout

    return run


@pytest.fixture
def model():
    with MockModel() as server:
        yield server
        server.shutdown()
