"""`outweigh types`, judged by mypy and tsc. A line that ends in `wrong` must fail, and no other may."""

import enum
import json
import os
import pathlib
import re
import shutil
import subprocess
import sys
from typing import Annotated, Literal

import outweigh
import pytest
from pydantic import BaseModel, Field

ROOT = pathlib.Path(__file__).parents[2]
PROSE = 'Ends */ a comment, """ or a "string" \\\nor a line\r\u2028type: ignore\0 \\'


class Tier(enum.Enum):
    FREE = "free"
    ODD = 'a "b" \\ é\n'


class Shell(BaseModel):
    tool: Literal["shell"]
    command: str


class Fetch(BaseModel):
    tool: Literal["fetch"]
    url: str = Field(description=PROSE)


class Policy(BaseModel):
    """Its name is taken in the generated file."""

    children: list["Policy"] = []


class Request(BaseModel):
    call: Annotated[Shell | Fetch, Field(discriminator="tool")]
    tier: Tier = Tier.FREE
    budget: float | None = None
    point: tuple[int, str] = (0, "")
    prices: dict[str, float] = {}
    tree: Policy | None = None
    parent: "Request | None" = None
    content_type: str = Field("", alias="content-type", description=PROSE)


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
JSON = {"$ref": "#/definitions/__schema0"}
SHELL = {"tool": "shell", "command": "ls"}

# Each has a schema, some states that it accepts, and some mistakes.
CASES = {
    "from_pydantic": (
        Request.model_json_schema(),
        [
            {"call": SHELL, "tier": Tier.ODD.value, "budget": None, "content-type": "a", "point": (1, "a")},
            {"call": SHELL, "tree": {"children": [{"children": []}]}, "parent": {"call": SHELL}},
            {"call": {"tool": "fetch", "url": "u"}, "prices": {"a": 1.5}, "budget": 1},
        ],
        [
            {},
            {"call": {"tool": "shell", "url": "u"}},
            {"call": SHELL, "teir": "free"},
            {"call": SHELL, "tier": "fre"},
            {"call": SHELL, "point": ("a", 1)},
            {"call": SHELL, "prices": {"a": "1"}},
            {"call": SHELL, "tree": {"children": [{"childern": []}]}},
            {"call": SHELL, "parent": {"call": SHELL, "budget": "1"}},
        ],
    ),
    "as_zod_writes": (
        {
            "$schema": "http://json-schema.org/draft-07/schema#",
            **record(
                "data",
                data=JSON,
                note={"anyOf": [TEXT, {"type": "null"}]},
                pair={"type": "array", "items": [TEXT, INTEGER]},
                level={"type": "number", "enum": [1, 2]},
                next={"$ref": "#"},
                both={"allOf": [record("a", a=TEXT), record("b", b=INTEGER)]},
                loose={**record(a=TEXT), "additionalProperties": INTEGER},
            ),
            "additionalProperties": False,
            "definitions": {
                "__schema0": {
                    "anyOf": [
                        TEXT,
                        {"type": "array", "items": JSON},
                        {"type": "object", "additionalProperties": JSON},
                    ]
                }
            },
        },
        [
            {"data": {"a": ["b", {"c": "d"}]}, "note": None, "pair": ("a", 1), "level": 2},
            {"data": "", "next": {"data": []}, "both": {"a": "", "b": 1}, "loose": {"a": ""}},
        ],
        [
            {"data": {"a": [1]}},
            {"data": "", "level": 3},
            {"data": "", "next": {}},
            {"data": "", "both": {"a": ""}},
        ],
    ),
    "openapi_and_files": (
        {
            **record("id", id={**INTEGER, "nullable": True}, owner={"$ref": "user.json"}),
            "oneOf": [record("kind", "x", kind={"const": "a"}, x=TEXT), record("kind", kind={"const": "b"})],
        },
        [{"id": None, "kind": "a", "x": ""}, {"id": 1, "kind": "b", "owner": {"name": ""}}],
        [{"kind": "b"}, {"id": 1, "kind": "a"}, {"id": 1, "kind": "b", "owner": {"nme": ""}}],
    ),
    "odd_keys": (
        {
            "description": PROSE,
            **record(
                a=record(**{"": TEXT, "1": TEXT, 'q"': TEXT, "größe": TEXT, "a b": record(c=TEXT)}),
                b=record(**{"class": TEXT, "__x": TEXT, "None": TEXT}),
                c=record(list={"type": "array"}, other={"type": "array"}),
                d={**record(e={"enum": [True, None, 1.5]}), "type": ["object", "null"]},
                never=False,
            ),
        },
        [
            {"a": {"": "", "1": "", 'q"': "", "größe": "", "a b": {"c": ""}}, "b": {"class": "", "__x": ""}},
            {"c": {"list": [], "other": [1]}, "d": None},
            {"d": {"e": True}},
        ],
        [{"a": {"grösse": ""}}, {"never": 1}, {"d": {"e": ""}}],
    ),
}


@pytest.fixture
def generate(tmp_path, command):
    """Writes the types of each case, of each template, and of the starter policy as `router`."""

    def run(language, ending):
        (tmp_path / "user.json").write_text(json.dumps(record("name", name=TEXT)))
        paths = {it.stem.replace("-", "_"): it for it in (ROOT / "config").glob("*.yaml")}
        del paths["math_level_v1"]
        for name, (schema, right, _) in CASES.items():
            paths[name] = tmp_path / f"{name}.json"
            paths[name].write_text(json.dumps({"format": 2, "name": name, "state": schema, "options": ["a"]}))
            outweigh.load(paths[name]).decide_many(right)
        for name, path in paths.items():
            command("types", path, "--lang", language, "--out", f"{name}_types.{ending}")
        return [f"{name}_types" for name in paths]

    return run


def judge(folder, file, lines, checker):
    (folder / file).write_text("\n".join(lines) + "\n", encoding="utf-8")
    printed = subprocess.run([*checker, file], cwd=folder, capture_output=True, text=True).stdout
    failed = set(re.findall(r"^(\S+?)[:(](\d+)\S* error", printed, re.MULTILINE))
    assert failed == {(file, str(at)) for at, line in enumerate(lines, 1) if line.endswith("wrong")}, printed


def test_mypy_accepts_what_is_right_and_nothing_else(tmp_path, generate):
    imports = [f"import {module}" for module in generate("python", "py")]
    lines = [
        *imports,
        "import outweigh",
        "policy: starter_types.Policy = outweigh.load('policy.yaml')",
        "decision: starter_types.Decision = policy.decide({'prompt_chars': 1})",
        "tokens: int = decision.outputs['max_tokens']",
        "is_large = decision.choice == 'large'",
        "policy.record(decision.id, {'correct': True}, used='small')",
        "outweigh.Graph(policy)",
        "policy.decide({'prompt_chars': 1, 'budgte': 1.0})  # wrong",
        "policy.decide_many([{'prompt_chars': '1'}])  # wrong",
        "is_small = decision.choice == 'smal'  # wrong",
        "is_first = decision.ranking[0]['id'] == 'smal'  # wrong",
        "decision.outputs['max_token']  # wrong",
        "decision.explain(why_not='smal')  # wrong",
        "policy.record(decision.id, {'corect': True})  # wrong",
        "policy.record_attempts(decision.id, [('smal', {'correct': True})])  # wrong",
        "untyped = outweigh.load('policy.yaml')",
        "plain: outweigh.Decision = untyped.decide(object())",
        "outputs: dict[str, object] = plain.outputs",
        "untyped.record(plain.id, 1, used='any')",
    ]
    for name, (_, right, wrong) in CASES.items():
        lines.append(f"{name}: {name}_types.Policy = outweigh.load('policy.yaml')")
        lines += [f"{name}.decide({it!r})" for it in right]
        lines += [f"{name}.decide({it!r})  # wrong" for it in wrong]
    judge(tmp_path, "caller.py", lines, [sys.executable, "-m", "mypy", "--strict"])

    use = "outweigh.load('from_pydantic.json', state=from_pydantic_types.State)"
    script = "\n".join([*imports, "import outweigh", use])
    subprocess.run([sys.executable, "-W", "error", "-c", script], cwd=tmp_path, check=True)


@pytest.mark.skipif(not shutil.which("tsc") and "CI" not in os.environ, reason="`tsc` isn't on the path")
def test_tsc_accepts_what_is_right_and_nothing_else(tmp_path, generate):
    lines = [f'import type * as {it} from "./{it}";' for it in generate("typescript", "ts")]
    lines += [
        "function is<T>(_: T) {}",
        "type Types = starter_types.PolicyTypes;",
        'is<Types["state"]>({ prompt_chars: 1 });',
        'is<Types["option"]>("small");',
        'is<Types["outputs"]>({ max_tokens: 1 });',
        'is<Types["outcome"]>({ correct: true });',
        'is<Types["option"]>("smal"); // wrong',
        'is<Types["outputs"]>({ max_tokens: "1" }); // wrong',
        'is<Types["outcome"]>({ corect: true }); // wrong',
        'is<as_zod_writes_types.State>({ data: "", loose: { a: "", other: 1 } });',
    ]
    for name, (_, right, wrong) in CASES.items():
        lines += [f"is<{name}_types.State>({json.dumps(it)});" for it in right]
        lines += [f"is<{name}_types.State>({json.dumps(it)}); // wrong" for it in wrong]
    judge(tmp_path, "caller.ts", lines, ["tsc", "--strict", "--noEmit", "--pretty", "false"])
