// `Policy` and `Client` behave alike.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { describe, test } from "node:test";

import { Client, InputError, Policy, ServerError } from "outweigh";

import { BUDGET, serve, writeSources } from "./support.js";

const folder = writeSources(BUDGET);
const server = await serve([folder], { OUTWEIGH_TOKEN: "a-token-for-the-tests" });
const deciders = {
  Policy: await Policy.load(BUDGET),
  Client: new Client(`${server}/`, "demo", { token: "a-token-for-the-tests" }),
};

for (const [kind, decider] of Object.entries(deciders)) {
  const spent = async (tenant, time) =>
    (await decider.counters({ name: "spent", time })).find((it) => it.key === tenant)?.value;

  describe(kind, () => {
    test("a counter holds a budget, and can be set", async () => {
      const choices = [];
      for (let turn = 0; turn < 5; turn++) choices.push((await decider.decide({ tenant: "acme" })).choice);
      assert.deepEqual(choices, ["large", "large", "small", "small", null]);
      assert.equal(await decider.setCounter("spent", "acme", 0.1, { reason: "a refund" }), 0.24);
      assert.equal(await spent("acme"), 0.1);
      assert.equal(await spent("acme", new Date(Date.now() + 2 * 86_400_000)), undefined);
    });

    test("each session has its own history", async () => {
      const turn = async (session) => (await decider.decide({ tenant: session }, { session })).outputs.turn;
      assert.deepEqual([await turn("x"), await turn("x"), await turn("y"), await turn("x")], [0, 1, 0, 2]);
    });

    test("outcomes, attempts and amendments replace a decision's amounts", async () => {
      const [first, second] = [await decider.decide({ tenant: "o" }), await decider.decide({ tenant: "o" })];
      assert.equal((await decider.record(first.id, { cost: 0.5, rating: 1 }, { used: "small" })).reward, 1);
      const attempts = [
        { option: "large", outcome: { cost: 0 } },
        { option: "small", outcome: { cost: 0.25 } },
      ];
      assert.equal((await decider.recordAttempts(second.id, attempts)).attempts.length, 2);
      assert.equal((await decider.amend(second.id, { rating: 0.5 })).reward, 0.5);
      assert.equal(await spent("o"), 0.75);
      await assert.rejects(async () => decider.record("none", {}), {
        name: "InputError",
        code: "unknown-id",
      });
      await assert.rejects(async () => decider.record(undefined, {}), /has no id/);
    });

    test("an idempotency key repeats a decision", async () => {
      const decide = (tenant) => decider.decide({ tenant }, { idempotencyKey: "request-1" });
      assert.deepEqual(await decide("i"), await decide("i"));
      assert.equal(await spent("i"), 0.1);
      await assert.rejects(async () => decide("other"), { code: "conflict" });
    });

    test("explaining counts nothing, and a stored decision is explained as it was made", async () => {
      const state = { tenant: "e" };
      const { id } = await decider.decide(state);
      await decider.decide(state);
      const next = await decider.explain(state, { whyNot: "large" });
      assert.deepEqual([next.choice, next.counters, next.why_not.option], ["small", { spent: 0.2 }, "large"]);
      assert.equal((await decider.explain(state, { id })).choice, "large");
      assert.equal(await spent("e"), 0.2);
    });

    test("a wrong state or option is an InputError with diagnostics", async () => {
      const refused = (state, options) =>
        Promise.resolve()
          .then(() => decider.decide(state, options))
          .catch((it) => it);
      const error = await refused({ tenant: 1 });
      assert.ok(error instanceof InputError);
      assert.equal(error.diagnostics[0].code, "schema");
      assert.match(error.diagnostics[0].message, /`tenant` must be/);
      const wrong = [{ sesion: "s" }, { session: 1 }, { seed: -1 }, { seed: 0.5 }, { seed: 2n ** 64n }];
      for (const options of [...wrong, { time: NaN }, { time: "soon" }, { time: new Date("?") }, 7]) {
        assert.ok(
          (await refused({ tenant: "w" }, options)) instanceof InputError,
          String(Object.keys(options)),
        );
      }
      await assert.rejects(async () => decider.decideJson('{"tenant": "w"}, "seed": 1'), { code: "syntax" });
      assert.equal(await spent("w"), undefined);
    });
  });
}

test("a server that refuses the caller, or is something else, gives a ServerError", async (t) => {
  const decide = (url, name, options) => new Client(url, name, options).decide({ tenant: "t" });
  await assert.rejects(decide(server, "demo"), { name: "ServerError", code: "token" });
  await assert.rejects(decide(server, "a/b", { token: "a-token-for-the-tests" }), { code: "unknown-policy" });

  const proxy = createServer((request, response) => {
    if (!request.url.includes("slow")) response.writeHead(502).end("<h1>Bad gateway</h1>");
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  t.after(() => proxy.close().closeAllConnections());
  const url = `http://127.0.0.1:${proxy.address().port}`;
  await assert.rejects(
    decide(url, "demo"),
    (it) => it instanceof ServerError && /status 502/.test(it.message),
  );
  await assert.rejects(decide(url, "slow", { timeout: 20 }), {
    code: "unreachable",
    message: /within 20 ms/,
  });
});
