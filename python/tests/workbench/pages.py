"""The policies that the workbench is tested on, and ways to find things on its pages."""

try:
    from playwright.sync_api import expect
except ImportError:
    expect = None

ROUTER = """
format: 1
name: router
state:
  type: object
  properties:
    chars: {type: integer, minimum: 0, description: The length of the prompt.}
    budget: {type: [number, "null"]}
    tier: {anyOf: [{$ref: "#/$defs/tier"}, {type: "null"}]}
    note: {type: string}
    __proto__: {type: string}
    caller: {type: object, properties: {id: {type: integer}}, required: [id]}
    offers: {type: array, items: {type: string}, default: []}
  required: [chars]
  $defs: {tier: {enum: [free, gold]}}
outcome: {properties: {correct: {type: boolean}}, required: [correct]}
options: {small: {price: 0.2}, large: {price: 5.0}}
params: {long: 2000}
rules: [router.rhai]
"""

ROUTER_RULES = """
offer extra { state.offers.map(|id| #{id: id, price: 1.0}) }
scorer thrift { 1.0 - option.price / 10.0 }
/// Long prompts need the larger model.
rule long_prompts when state.chars > params.long { add("large", 1.0); because(`it is long`); }
rule affordable when state.budget != () && option.price > state.budget { veto(); }
rule gold when state.tier == "gold" { force("large"); }
output echo = state.note ?? "none";
reward correct { if outcome.correct { 1.0 } else { 0.0 } }
alert wrong when !outcome.correct { because("the answer was wrong"); }
"""

GRAPH = """
format: 1
name: notes
observation:
  properties: {source: {type: string}, target: {type: string}}
  required: [source, target]
rules: [notes.rhai]
"""

GRAPH_RULES = """
action relate {
    add_node(observation.source);
    add_node(observation.target);
    add_edge(observation.source, "knows", observation.target);
}
"""

MARKUP = '<img src=x onerror="alert(1)"><b id=injected>'

SHOP = """
format: 2
name: shop
state:
  properties:
    tenant: {type: string, default: acme}
    risk: {type: number, default: 0}
    pay:
      oneOf:
        - properties: {by: {const: card}, last4: {type: string}}
          required: [by, last4]
          additionalProperties: false
        - {properties: {by: {enum: [bank, cheque]}, days: {type: integer}}, required: [by, days]}
  required: [pay]
outcome: {properties: {ok: {type: boolean}, fraud: {type: boolean, default: false}}, required: [ok]}
options: {ship: {policy: carrier.yaml}, hold: {}, refuse: {}}
params: {limits: {orders: 3, risk: 5.0}, open: true}
profiles: {closed: {params: {open: false}}}
rules: [shop.rhai]
tests: [cases.yaml]
rollback: {to: careful.yaml}
"""

SHOP_RULES = """
counter orders by state.tenant per "day" = 1;
feature slow = state.pay.by != "card";
output waits = features.slow;
rule quota when counters.orders >= params.limits.orders { veto("ship"); }
rule risky when debug(state.risk * 2.0) > 2.0 * params.limits.risk { force("hold"); }
rule closed when !params.open { force("refuse"); }
rule unlucky when history.session.last()?.outcome?.ok == false { force("hold"); }
reward ok { if outcome.ok { 1.0 } else { 0.0 } }
alert fraud when outcome.fraud { because("a fraud got through"); rollback(); }
"""

SHOP_FILES = {
    "shop.yaml": SHOP,
    "shop.rhai": SHOP_RULES,
    "careful.yaml": "{format: 2, name: careful, state: {}, options: [hold]}",
    "carrier.yaml": """
format: 2
name: carrier
state: {properties: {risk: {type: number, default: 0}}}
options: [post, courier]
rules: [carrier.rhai]
""",
    "carrier.rhai": 'rule insured when state.risk > 2.0 { force("courier"); }',
    "cases.yaml": """
- {name: plain, state: &order {pay: {by: card, last4: "1234"}}, expect: {choice: ship}}
- {name: by profile, state: *order, profile: closed, expect: {choice: refuse}}
- {name: by params, state: *order, params: {limits: {risk: -1.0}}, expect: {choice: hold}}
- {name: by counters, state: *order, counters: {orders: 2}, expect: {choice: ship}}
- {name: by history, state: *order, history: [{choice: hold, outcome: {ok: false}}], expect: {choice: hold}}
""",
}
ORDER = {"pay": {"by": "card", "last4": "1234"}}


def after_polls(page, locator):
    """Winds the page's clock on until its polling has shown this."""
    for _ in range(100):
        if locator.count():
            break
        page.clock.fast_forward(2000)
        page.wait_for_timeout(100)
    expect(locator.first).to_be_visible()


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def box(page, name):
    return page.get_by_label(name, exact=True)


def expect_choice(page, choice):
    expect(region(page, "Decision").get_by_role("heading")).to_have_text(choice)


def ranking(page):
    return page.get_by_role("list", name="Ranking").locator(".id")


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)
