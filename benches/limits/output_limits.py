"""Trials of the bounds on types, messages, explanations and the language server."""

import json
import re
import subprocess
from typing import Any

from sandbox import Failed, Sandbox, Trials, expect, expect_text, lines

trial = Trials()
CHECK = "check policy.yaml"
EXPLAIN = "explain policy.yaml state.json --json"
TYPES = "types policy.yaml --lang typescript"


def errors_shown(box: Sandbox) -> int:
    return len(re.findall(r"^error\[", box.messages, re.MULTILINE))


def write_references(box: Sandbox, depth: int, fields: str) -> None:
    """Each level has these fields, which all refer to the next. A rule doubles the last."""
    definitions: dict[str, object] = {f"d{depth}": {"type": "string"}}
    for n in range(depth):
        properties = {field: {"$ref": f"#/$defs/d{n + 1}"} for field in fields}
        definitions[f"d{n}"] = {"type": "object", "properties": properties, "required": list(fields)}
    state = {"properties": {"x": {"$ref": "#/$defs/d0"}}, "required": ["x"], "$defs": definitions}
    box.policy(f"output x = state.x{f'.{fields[-1]}' * depth} * 2;", state=state)


@trial("Typed references")
def typed_references(box: Sandbox, limit: int) -> None:
    # Multiplying text is an error only where the field's type is known.
    write_references(box, limit - 1, "a")
    box.accepts(CHECK, status=1)
    expect_text(box.messages, "error[type]")
    write_references(box, limit, "a")
    box.cuts(CHECK)


@trial("Typed subschemas")
def typed_subschemas(box: Sandbox, limit: int) -> None:
    # Each level doubles the number of subschemas.
    write_references(box, limit.bit_length() - 4, "ab")
    box.accepts(CHECK, status=1)
    expect_text(box.messages, "error[type]")
    for depth in [limit.bit_length(), 30]:
        write_references(box, depth, "ab")
        box.cuts(CHECK)


@trial("Generated type depth")
def generated_type_depth(box: Sandbox, limit: int) -> None:
    for depth, run, is_typed in [(limit - 2, box.accepts, True), (limit + 1, box.cuts, False)]:
        schema: object = {"const": "innermost"}
        for _ in range(depth):
            schema = {"type": "array", "items": schema}
        box.policy(state={"properties": {"x": schema}})
        run(TYPES)
        expect("innermost" in box.output, is_typed)


@trial("Generated type count")
def generated_type_count(box: Sandbox, limit: int) -> None:
    for count, run, is_typed in [(limit // 10, box.accepts, True), (limit, box.cuts, False)]:
        box.policy(state="schema.json")
        fields = (f'"f{n}": {{"type": "null"}}, ' for n in range(count))
        box.write("schema.json", '{"properties": {', fields, '"last": {"const": "final"}}}')
        run(TYPES)
        expect('"final"' in box.output, is_typed)


@trial("Errors for a value")
def errors_for_a_value(box: Sandbox, limit: int) -> None:
    box.write("schema.json", '{"properties": {"x": {"items": {"type": "string"}}}}')
    box.write("value.json", json.dumps({"x": [0] * 100_000}))
    box.cuts("validate value.json --schema schema.json", status=1)
    expect(errors_shown(box), limit)


@trial("Errors for a file")
def errors_for_a_file(box: Sandbox, limit: int) -> None:
    box.write("schema.json", '{"required": ["x"]}')
    box.write("values.jsonl", "{}\n" * 100_000)
    box.cuts("validate values.jsonl --schema schema.json", status=1)
    expect(errors_shown(box), limit)


@trial("Syntax errors")
def syntax_errors(box: Sandbox, limit: int) -> None:
    box.policy("".join(f"output x{n} = 1 + ;\n" for n in range(100_000)))
    box.cuts(CHECK, status=1)
    expect(errors_shown(box), limit)


@trial("Errors in memories")
def errors_in_memories(box: Sandbox, limit: int) -> None:
    box.write("memories.jsonl", lines({"id": n} for n in range(100_000)))
    box.cuts("context select memories.jsonl --query tea", status=1)
    expect(errors_shown(box), limit)


@trial("Warnings")
def warnings(box: Sandbox, limit: int) -> None:
    box.policy(params="params.json")
    box.write("params.json", json.dumps({f"p{n}": n for n in range(20_000)}, indent=1))
    box.cuts(CHECK)
    expect(box.messages.count("nothing reads"), limit)


def explain_feature(box: Sandbox, expression: str, **keys: object) -> Any:
    box.policy(f"feature f = {expression}; scorer s {{ features.f.len() }}", **keys)
    box.cuts(EXPLAIN)
    return box.json


@trial("Explained value size")
def explained_value_size(box: Sandbox, limit: int) -> None:
    shown = explain_feature(box, "{ let all = []; all.pad(1000000, 0); all }")["features"]["f"]
    # The array itself counts as one, and the last item marks the cut.
    expect((len(shown), shown[-1]), (limit, "…"))


@trial("Explained value depth")
def explained_value_depth(box: Sandbox, limit: int) -> None:
    shown = explain_feature(box, "{ let all = []; for i in 0..100 { all = [all]; } all }")["features"]["f"]
    expect(str(shown), "[" * limit + "'…'" + "]" * limit)


@trial("Explained values in total")
def explained_values_in_total(box: Sandbox, limit: int) -> None:
    expression = "{ let all = []; all.pad(1500, option.id.len()); all }"
    explained = explain_feature(box, expression, options=[f"o{n}" for n in range(1000)])
    expect(sum(map(len, explained["option_features"]["f"])), limit)


@trial("Debug values")
def debug_values(box: Sandbox, limit: int) -> None:
    call = explain_feature(box, "{ for i in 0..10000 { debug(i); } [] }")["debug"][0]
    expect((len(call["values"]), call["times"]), (limit, 10_000))


def expect_flip(box: Sandbox, is_found: bool) -> None:
    (box.accepts if is_found else box.cuts)(EXPLAIN)
    expect(bool(box.json["flips"]), is_found)


@trial("Flip thresholds")
def flip_thresholds(box: Sandbox, limit: int) -> None:
    for count in [limit, limit + 1]:
        # Only the farthest threshold changes the choice.
        rules = "".join(f'rule r{n} when state.n == {n * 1001} {{ add("a", 1); }}\n' for n in range(1, count))
        rules += f'rule last when state.n == {count * 1001} {{ force("b"); }}'
        box.policy(rules, state={"properties": {"n": {"type": "integer", "default": 0}}})
        expect_flip(box, count == limit)


@trial("Flip words")
def flip_words(box: Sandbox, limit: int) -> None:
    for count in [limit, limit + 1]:
        words = [f"w{n:03}" for n in range(count)]
        rules = f'rule last when state.word == "{words[-1]}" {{ force("b"); }}'
        box.policy(rules, state={"properties": {"word": {"enum": words, "default": words[0]}}})
        expect_flip(box, count == limit)


@trial("Flip operations")
def flip_operations(box: Sandbox, limit: int) -> None:
    words = [f"w{n:03}" for n in range(60)]
    # An iteration takes at least one operation and fewer than ten, and the flip is the last of 60 tries.
    for iterations, is_found in [(limit // 600, True), (limit // 50, False)]:
        rules = f"feature f = {{ let n = state.word.len(); for i in 0..{iterations} {{ n += i; }} n }};"
        rules += f'rule last when features.f > 0 && state.word == "{words[-1]}" {{ force("b"); }}'
        box.policy(rules, state={"properties": {"word": {"enum": words, "default": words[0]}}})
        expect_flip(box, is_found)


def editor_diagnostics(box: Sandbox, name: str) -> list[Any]:
    """Opens a file in the language server, and returns the first diagnostics that it publishes."""
    process, file = box.start("lsp", stdin=subprocess.PIPE), box.folder / name

    def send(method: str, params: object, **keys: int) -> None:
        assert process.stdin
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **keys}).encode()
        process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        process.stdin.flush()

    send("initialize", {"rootUri": box.folder.as_uri(), "capabilities": {}}, id=1)
    send("initialized", {})
    document = {"uri": file.as_uri(), "languageId": "rhai", "version": 1, "text": file.read_text()}
    send("textDocument/didOpen", {"textDocument": document})
    box.wait_until(process, lambda: "publishDiagnostics" in box.output)
    send("shutdown", None, id=2)
    send("exit", None)
    box.finish(process, box.past, 0)
    for body in re.split(r"Content-Length: \d+\s+", box.output)[1:]:
        if (params := json.loads(body).get("params", {})).get("uri") == file.as_uri():
            return list(params["diagnostics"])
    raise Failed("the file got no diagnostics")


@trial("Editor diagnostics")
def editor_diagnostics_count(box: Sandbox, limit: int) -> None:
    box.policy("".join(f"output x{n} = absent;\n" for n in range(5 * limit)))
    expect(len(editor_diagnostics(box, "rules.rhai")), limit)


def expect_policy_found(box: Sandbox, rules: str, is_found: bool) -> None:
    """Only a policy's schema makes the unknown field an error. Any file can have the syntax error."""
    box.write(rules, "output x = state.absent;\noutput y = 1 + ;")
    expect(any("absent" in it["message"] for it in editor_diagnostics(box, rules)), is_found)


def policy_text(rules: str) -> str:
    return json.dumps(
        {"format": 2, "name": "p", "state": {"properties": {"n": {}}}, "rules": [rules], "options": ["a"]}
    )


@trial("Editor policy size")
def editor_policy_size(box: Sandbox, limit: int) -> None:
    for size in [limit, limit + 1]:
        box.write("policy.yaml", policy_text("rules.rhai").ljust(size))
        expect_policy_found(box, "rules.rhai", size == limit)


@trial("Editor search")
def editor_search(box: Sandbox, limit: int) -> None:
    # The policy is far enough from its rules that only the search of the open folder can find it.
    box.write("a/b/policy.yaml", policy_text("../../c/d/e/rules.rhai"))
    for count, is_found in [(limit - 20, True), (limit, False)]:
        for n in range(count):
            (box.folder / str(n)).touch()
        expect_policy_found(box, "c/d/e/rules.rhai", is_found)
