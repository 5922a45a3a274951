"""Trials of the limits on rules, counters, outcomes and a policy's settings."""

import json
from collections.abc import Callable

from sandbox import Sandbox, Trial, Trials, expect, lines

trial = Trials()
CHECK = "check policy.yaml"
DECIDE = "decide policy.yaml state.json"
RECORD = "record policy.yaml outcomes.jsonl --store journal.db"
# Rules take their sizes from this field, so that the compiler can't work out their results.
STATE = {"properties": {"n": {"type": "integer"}}, "required": ["n"]}


def on_each_back_end(box: Sandbox, rules: str, within: int, past: int, message: str) -> None:
    box.policy(rules, state=STATE)
    for backend in ["bytecode", "native", "rhai"]:
        box.write("state.json", json.dumps({"n": within}))
        box.accepts(f"{DECIDE} --backend {backend}")
        box.write("state.json", json.dumps({"n": past}))
        box.refuses(f"{DECIDE} --backend {backend}", message)


@trial("Operations")
def operations(box: Sandbox, limit: int) -> None:
    rules = "output x = { let sum = 0; for i in 0..state.n { sum += i % 3; } sum };"
    on_each_back_end(box, rules, limit // 50, 1 << 60, f"limit of {limit} operations")


@trial("Items made")
def items_made(box: Sandbox, limit: int) -> None:
    rules = "output x = { let all = [0]; for i in 0..state.n { all += all; } all.len() };"
    on_each_back_end(box, rules, limit.bit_length() - 4, 60, f"limit of {limit} array and map items")


@trial("Text made")
def text_made(box: Sandbox, limit: int) -> None:
    rules = 'output x = { let text = "x"; text.pad(state.n, "x"); text.len() };'
    on_each_back_end(box, rules, limit // 4, limit + 1, f"limit of {limit >> 20} MiB of text")


@trial("Value depth")
def value_depth(box: Sandbox, limit: int) -> None:
    rules = "output x = { let all = []; for i in 0..state.n { all = [all]; } `${all}`.len() };"
    on_each_back_end(box, rules, limit - 2, 100_000, f"limit of {limit} nested values")


@trial("Recursion")
def recursion(box: Sandbox, limit: int) -> None:
    rules = "fn down(n) { if n <= 1 { 1 } else { down(n - 1) + 1 } } output x = down(state.n);"
    on_each_back_end(box, rules, limit - 1, limit + 2, f"limit of {limit} nested calls")


@trial("Closures")
def closures(box: Sandbox, limit: int) -> None:
    rules = "output x = { let f = |x| 1; for i in 0..state.n { let g = f; f = |x| g.call(x); } 1 };"
    on_each_back_end(box, rules, limit - 1, limit + 1, f"limit of {limit} closures")


@trial("Options")
def options(box: Sandbox, limit: int) -> None:
    box.policy("offer more { let all = []; all.pad(state.n, #{}); all }", state=STATE, top=1)
    message = f"over {limit} options"
    box.boundary(lambda count: box.write("state.json", f'{{"n": {count - 2}}}'), limit, DECIDE, message)


@trial("Expression depth")
def expression_depth(box: Sandbox, limit: int) -> None:
    for command in [CHECK, "fmt rules.rhai"]:
        box.policy(f"output x = {'+'.join(['state.n'] * (limit - 5))};", state=STATE)
        box.accepts(command)
        for depth in [limit + 1, 1_000_000]:
            for expression in ["(" * depth + "1" + ")" * depth, "1" + "+1" * depth, "!" * depth + "true"]:
                box.policy(f"output x = {expression};")
                box.refuses(command, f"more than {limit} deep")


@trial("Depth with functions")
def depth_with_functions(box: Sandbox, limit: int) -> None:
    def write(depth: int) -> None:
        count = depth // 50
        functions = "".join(f"fn f{n}(x) {{ f{n + 1}(x){' + x' * 50} }}\n" for n in range(count))
        box.policy(f"{functions} fn f{count}(x) {{ x }} output x = f0(state.n);", state=STATE)

    write(limit - 50)
    box.accepts(CHECK)
    write(limit + 50)
    box.refuses(CHECK, f"{limit} deep")


@trial("Declaration size")
def declaration_size(box: Sandbox, limit: int) -> None:
    box.policy(f"output x = [{'1, ' * (limit - 10)}];")
    box.accepts(CHECK)
    doubling = "".join(f"fn f{n}(x) {{ f{n + 1}(x) + f{n + 1}(x) }}\n" for n in range(40))
    for rules in [f"output x = [{'1, ' * limit}];", f"{doubling} fn f40(x) {{ x }} output x = f0(state.n);"]:
        box.policy(rules, state=STATE)
        box.refuses(CHECK, f"over {limit} expressions")


@trial("Branches")
def branches(box: Sandbox, limit: int) -> None:
    def write_if(count: int) -> None:
        chain = "".join(f"if state.n == {n} {{ {n} }} else\n" for n in range(count))
        box.policy(f"output x = {chain} {{ 0 }};", state=STATE)

    def write_switch(count: int) -> None:
        cases = "".join(f"{n} => {n},\n" for n in range(count - 1))
        box.policy(f"output x = switch state.n {{ {cases} _ => 0 }};", state=STATE)

    box.boundary(write_if, limit, CHECK, f"more than {limit} branches")
    box.boundary(write_switch, limit, CHECK, f"more than {limit} branches")


@trial("Feature chain")
def feature_chain(box: Sandbox, limit: int) -> None:
    def write(count: int) -> None:
        chain = "".join(f"feature f{n} = features.f{n - 1} + 1;\n" for n in range(2, count + 1))
        box.policy(f"feature f1 = state.n;\n{chain} output x = features.f{count};", state=STATE)

    box.boundary(write, limit, CHECK, f"more than {limit} features")


@trial("Pattern size")
def pattern_size(box: Sandbox, limit: int) -> None:
    state = {"properties": {"text": {"type": "string", "default": ""}}}
    box.policy('output x = state.text.matches("a{1000}");', state=state)
    box.accepts(DECIDE)
    box.policy('output x = state.text.matches("((a{1000}){1000}){1000}");', state=state)
    box.refuses(DECIDE, f"limit of {limit >> 20} MiB")


@trial("Counter key")
def counter_key(box: Sandbox, limit: int) -> None:
    def write(size: int) -> None:
        box.write("state.json", json.dumps({"key": "x" * (size - 1)}))

    state = {"properties": {"key": {"type": "string"}}, "required": ["key"]}
    box.policy('counter c by state.key per "day" = 1; output x = counters.c;', state=state)
    box.boundary(write, limit, DECIDE, f"limit of {limit} bytes")


@trial("Counter amount")
def counter_amount(box: Sandbox, limit: int) -> None:
    message = f"within ±{limit:.0e}".replace("+", "")
    for sign in [1, -1]:
        rules = 'counter c per "day" = state.n; output x = counters.c;'
        on_each_back_end(box, rules, sign * limit, sign * (limit + 1000), message)
    box.write("state.json", '{"n": 1}')
    box.accepts(f"{DECIDE} --store journal.db")
    box.refuses(f"counters policy.yaml --store journal.db --name c --set-to {2 * limit}", message)


def stored_decision(box: Sandbox) -> str:
    box.accepts(f"{DECIDE} --store journal.db")
    return str(box.json["id"])


@trial("Attempts")
def attempts(box: Sandbox, limit: int) -> None:
    def write(count: int) -> None:
        report = {"id": stored_decision(box), "attempts": [{"option": "a", "outcome": {}}] * count}
        box.write("outcomes.jsonl", lines([report]))

    box.policy()
    box.boundary(write, limit, RECORD, f"{limit} attempts")


@trial("Amendments")
def amendments(box: Sandbox, limit: int) -> None:
    def write(count: int) -> None:
        decision = stored_decision(box)
        reports = ({"id": decision, "amend": n > 0, "outcome": {"n": n}} for n in range(count + 1))
        box.write("outcomes.jsonl", lines(reports))

    box.policy()
    box.boundary(write, limit, RECORD, f"at most {limit} times")


def setting(*keys: Callable[[int], dict[str, object]]) -> Trial:
    """Each function gives the keys of a policy file in which a setting has that value."""

    def run(box: Sandbox, limit: int) -> None:
        state = {"properties": {f"f{n}": {"type": "string"} for n in range(100)}}
        for keys_for in keys:
            box.policy("reward r { 1.0 }", state=state, **keys_for(limit))
            box.accepts(f"{DECIDE} --store journal.db")
            box.policy("reward r { 1.0 }", state=state, **keys_for(limit + 1))
            box.refuses(CHECK, f"at most {limit}")

    return run


trial("History entries")(setting(lambda n: {"history": {"all": n}}, lambda n: {"history": {"session": n}}))
trial("History views")(setting(lambda n: {"history": {"by": {f"v{at}": f"/f{at}" for at in range(n)}}}))
trial("Exploration window")(setting(lambda n: {"explore": {"ucb": 1, "window": n}}))
trial("Learner entries")(setting(lambda n: {"learn": {"from": [f"state.f{at}" for at in range(n)]}}))
trial("Learner window")(setting(lambda n: {"learn": {"from": ["state"], "window": n}}))
trial("Learner exploration")(setting(lambda n: {"learn": {"from": ["state"], "exploration": n}}))


@trial("Repeated test steps")
def repeated_test_steps(box: Sandbox, limit: int) -> None:
    def write(times: int) -> None:
        step = {"state": {}, "repeat": times, "expect": {"choice": "a"}}
        box.write("tests.yaml", json.dumps([{"name": "many", "steps": [step]}]))

    box.policy(tests=["tests.yaml"])
    box.boundary(write, limit, "test policy.yaml", f"at most {limit}")


@trial("Native code")
def native_code(box: Sandbox, limit: int) -> None:
    # Each term takes from two to four instructions.
    for terms, run, backend in [(limit // 100, box.accepts, "native"), (limit // 2, box.cuts, "bytecode")]:
        sums = (" + ".join(f"state.n % {n + 2}" for n in range(at, at + 100)) for at in range(0, terms, 100))
        box.policy("".join(f"output x{at} = {total};\n" for at, total in enumerate(sums)), state=STATE)
        box.write("state.json", '{"n": 1}')
        run("bench policy.yaml state.json --json --backend native")
        expect(box.json["backend"], backend)
