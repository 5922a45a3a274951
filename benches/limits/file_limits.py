"""Trials of the limits on records, files, schemas, graphs and plugins."""

import json
import os
import subprocess

from sandbox import ROOT, Sandbox, Trials, lines, repeated

trial = Trials()
CHECK = "check policy.yaml"
DECIDE = "decide policy.yaml state.json"
IMPORT = "graph import graph-policy/policy.yaml --store graph.db"


@trial("Record size")
def record_size(box: Sandbox, limit: int) -> None:
    box.policy(state={"properties": {"x": {"type": "string"}}})
    for name, start, end in [("in.jsonl", '{"x": "', '"}\n'), ("in.csv", "x\n", "\n")]:
        box.write(name, start, repeated("x", limit - 16), end)
        box.accepts(f"decide policy.yaml {name}")
        # A table's reader notices the size only when it next fills its buffer.
        for size in [limit + (1 << 16), 8 * limit]:
            box.write(name, start, repeated("x", size), end)
            box.refuses(f"decide policy.yaml {name}", f"limit of {limit >> 20} MiB")


@trial("File size")
def file_size(box: Sandbox, limit: int) -> None:
    message = f"limit of {limit >> 20} MiB"
    box.policy(params="params.json")
    box.boundary(lambda size: box.write("params.json", "{}", repeated(" ", size - 2)), limit, CHECK, message)
    for name, commands in [
        ("policy.yaml", [CHECK, "types policy.yaml --lang python"]),
        ("rules.rhai", [CHECK, "fmt rules.rhai"]),
        ("schema.json", [CHECK]),
        ("options.csv", [CHECK]),
        ("tests.yaml", ["test policy.yaml"]),
        ("states.yaml", ["decide policy.yaml states.yaml"]),
    ]:
        box.policy(state="schema.json", options="options.csv", tests=["tests.yaml"])
        box.write("schema.json", '{"type": "object"}')
        box.write("options.csv", "id\na\n")
        box.write("tests.yaml", "[]")
        box.write(name, repeated(" ", limit + 1))
        for command in commands:
            box.refuses(command, message)


@trial("Bundle size")
def bundle_size(box: Sandbox, limit: int) -> None:
    bundle, message = "bundle policy.yaml --out bundle.json", f"limit of {limit >> 20} MiB"
    box.policy(params=["one.json", "two.json"])
    box.write("one.json", "{}", repeated(" ", limit // 2))
    box.write("two.json", "{}", repeated(" ", limit // 2 - 4096))
    box.accepts(bundle)
    box.accepts("decide bundle.json state.json")
    os.truncate(box.folder / "bundle.json", limit + 1)
    box.refuses("decide bundle.json state.json", message)
    (box.folder / "bundle.json").unlink()
    box.write("two.json", "{}", repeated(" ", limit // 2))
    box.refuses(bundle, message)


@trial("JSON values")
def json_values(box: Sandbox, limit: int) -> None:
    def write(values: int) -> None:
        box.write("state.json", '{"x": [0', repeated(",0", values - 3), "]}")

    box.policy()
    box.boundary(write, limit, DECIDE, f"more than {limit} values")


@trial("JSON depth")
def json_depth(box: Sandbox, limit: int) -> None:
    def write(depth: int) -> None:
        box.write("state.json", '{"x": ', "[" * (depth - 1), "]" * (depth - 1), "}")

    box.policy()
    box.boundary(write, limit, DECIDE, f"more than {limit} deep")
    write(1_000_000)
    box.refuses(DECIDE, f"more than {limit} deep")


@trial("YAML values")
def yaml_values(box: Sandbox, limit: int) -> None:
    box.policy()
    box.write("in.yaml", "x:\n", repeated("- 0\n", limit - 3))
    box.accepts("decide policy.yaml in.yaml")
    box.write("in.yaml", "x:\n", repeated("- 0\n", limit - 2))
    box.refuses("decide policy.yaml in.yaml", f"{limit} values")
    # A parser may have to look far ahead in a list in brackets, to see whether it is a key.
    box.write("in.yaml", "[[0", repeated(",0", 7 * limit), "]]")
    box.refuses("decide policy.yaml in.yaml", f"{limit} values")


@trial("YAML depth")
def yaml_depth(box: Sandbox, limit: int) -> None:
    def write(depth: int) -> None:
        box.write("in.yaml", "x: ", "[" * (depth - 1), "]" * (depth - 1))

    box.policy()
    box.boundary(write, limit, "decide policy.yaml in.yaml", f"{limit} levels")
    write(1_000_000)
    box.refuses("decide policy.yaml in.yaml", f"{limit} levels")


@trial("YAML aliases")
def yaml_aliases(box: Sandbox, limit: int) -> None:
    box.policy()
    thousand = f"a: &a [{'0,' * 998}]\nb:\n"
    box.write("in.yaml", thousand, "- *a\n" * (limit // 1000))
    box.accepts("decide policy.yaml in.yaml")
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))
    for text in [thousand + "- *a\n" * (limit // 1000 + 2), f"a0: &a0 x\n{doubling}"]:
        box.write("in.yaml", text)
        box.refuses("decide policy.yaml in.yaml", f"aliases for {limit} values")


@trial("YAML text")
def yaml_text(box: Sandbox, limit: int) -> None:
    box.policy()
    box.write("in.yaml", f"a: &a {'x' * (1 << 20)}\nb:\n", "- *a\n" * ((limit >> 20) - 2))
    box.accepts("decide policy.yaml in.yaml")
    box.write("in.yaml", f"a: &a {'x' * (1 << 20)}\nb:\n", "- *a\n" * 100_000)
    box.refuses("decide policy.yaml in.yaml", f"{limit >> 20} MiB of text")


@trial("Folder depth")
def folder_depth(box: Sandbox, limit: int) -> None:
    box.policy()
    box.write("policy.yaml", "{format: 2, name: trial, state: {type: object}, options: [a], rules: [in]}")
    message = f"more than {limit} deep"
    box.boundary(lambda depth: box.write("in/" * depth + "rules.rhai", ""), limit, CHECK, message)


@trial("Schema files")
def schema_files(box: Sandbox, limit: int) -> None:
    def write(files: int) -> None:
        for n in range(files):
            box.write(f"{n}.json", '{"type": "integer"}')
        box.policy(state={"properties": {f"f{n}": {"$ref": f"{n}.json"} for n in range(files)}})

    box.boundary(write, limit, CHECK, f"over {limit} files")


@trial("Schema references")
def schema_references(box: Sandbox, limit: int) -> None:
    def write(places: int) -> None:
        chain = {f"d{n}": {"$ref": f"#/$defs/d{n + 1}"} for n in range(1, places)}
        definitions = {**chain, f"d{places}": {"type": "integer"}}
        schema = {"properties": {"x": {"$ref": "#/$defs/d1"}}, "$defs": definitions}
        box.write("schema.json", json.dumps(schema))

    box.policy(state="schema.json")
    box.boundary(write, limit, CHECK, f"more than {limit} different places")


def write_nested(box: Sandbox, name: str, inner: list[str]) -> None:
    options = {"own": {}, **{f"o{n}": {"policy": file} for n, file in enumerate(inner)}}
    policy = {"format": 2, "name": name, "state": {"type": "object"}, "options": options}
    box.write(f"{name}.yaml", json.dumps(policy))


@trial("Nested policies")
def nested_policies(box: Sandbox, limit: int) -> None:
    def write(depth: int) -> None:
        for n in range(1, depth + 1):
            write_nested(box, f"p{n}", [f"p{n + 1}.yaml"] if n < depth else [])

    box.boundary(write, limit, "check p1.yaml", f"more than {limit} deep")


@trial("Chains of options")
def chains_of_options(box: Sandbox, limit: int) -> None:
    message = f"more than {limit} chains"
    write_nested(box, "p8", [])
    box.boundary(lambda count: write_nested(box, "p7", ["p8.yaml"] * count), limit, "check p7.yaml", message)
    for n in range(1, 8):
        write_nested(box, f"p{n}", [f"p{n + 1}.yaml"] * 30)
    box.refuses("check p1.yaml", message)


@trial("Plugin definitions")
def plugin_definitions(box: Sandbox, limit: int) -> None:
    def build(count: int) -> None:
        box.write(
            "many.c",
            '#include "outweigh.h"\n',
            "static void run(const void *self, const ow_host *host, ow_call *call) {}\n",
            "#define SCORER(N) &(ow_definition){sizeof(ow_definition), N, 0, OW_SCORER, .run = run}\n",
            "static const ow_definition *const all[] = {",
            (f'SCORER("s{n}"),\n' for n in range(count)),
            '0};\nstatic const ow_plugin plugin = {OW_PLUGIN_HEAD, .name = "many", .definitions = all};\n',
            "const ow_plugin *outweigh_plugin(void) { return &plugin; }\n",
        )
        command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/plugins/include", "many.c", "-o", "libmany.so"]
        subprocess.run(command, cwd=box.folder, check=True)

    box.boundary(build, limit, "plugin inspect ./libmany.so", f"more than {limit} definitions")


@trial("Graph file size")
def graph_file_size(box: Sandbox, limit: int) -> None:
    box.accepts("init graph-policy --template knowledge-graph")
    box.write("graph.dot", "digraph { a -> b }")
    box.accepts(f"{IMPORT} graph.dot")
    os.truncate(box.folder / "graph.dot", limit + 1)
    box.refuses(f"{IMPORT} graph.dot", f"limit of {limit >> 20} MiB")


@trial("Graph elements")
def graph_elements(box: Sandbox, limit: int) -> None:
    box.accepts("init graph-policy --template knowledge-graph")
    for name, start, element, count, end in [
        ("nodes.graphml", "<graphml><graph>", '<node id="a"/>', limit + 1, "</graph></graphml>"),
        ("nodes.json", '{"nodes": [', '{"id":"a","label":"a"},', 3 * limit, '{"id":"a","label":"a"}]}'),
        ("edges.dot", "digraph {", "a->b;", limit + 1, "}"),
        ("chain.dot", "digraph { a", "->a", 10 * limit, "}"),
        ("many.graphml", "<graphml><graph>", "<node/>", 10 * limit, "</graph></graphml>"),
    ]:
        box.write(name, start, repeated(element, count), end)
        box.refuses(f"{IMPORT} {name}", f"limit of {limit}")
        os.remove(box.folder / name)
    box.write("nodes.dot", "digraph {", (f"{n};" for n in range(limit + 1)), "}")
    box.refuses(f"{IMPORT} nodes.dot", f"limit of {limit}")


@trial("Shared DOT attributes")
def shared_dot_attributes(box: Sandbox, limit: int) -> None:
    def write(edges: int) -> None:
        box.write("graph.dot", f"digraph {{ edge [note={'x' * (1 << 20)}];", "a->b;" * edges, "}")

    box.accepts("init graph-policy --template knowledge-graph")
    write(10)
    box.accepts(f"{IMPORT} graph.dot")
    write(100_000)
    box.refuses(f"{IMPORT} graph.dot", f"limit of {limit >> 20} MiB")


@trial("Embedding dimensions")
def embedding_dimensions(box: Sandbox, limit: int) -> None:
    def write(length: int) -> None:
        box.write("memories.jsonl", lines([{"id": "m", "content": "tea", "embedding": [1] * length}]))

    box.boundary(write, limit, "context select memories.jsonl --query tea", f"1 to {limit} dimensions")
