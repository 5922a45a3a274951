import assert from "node:assert/strict";
import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { Policy, PolicyError, StoreError } from "outweigh";

import { outweigh, repository, sources, temporaryFolder } from "./support.js";

const STARTER = repository("config/starter.yaml");

test("a path, a URL and each form of a bundle give the same policy", async () => {
  const file = join(temporaryFolder(), "starter.bundle.json");
  outweigh(["bundle", STARTER, "--out", file]);
  const bytes = readFileSync(file);
  const forms = [
    STARTER,
    pathToFileURL(STARTER),
    file,
    bytes,
    new Uint8Array(bytes).buffer,
    `${bytes}`,
    JSON.parse(bytes),
  ];
  const hashes = new Set();
  for (const source of forms) {
    hashes.add((await Policy.load(source, { store: ":memory:" })).decide({ prompt_chars: 1 }).policy);
  }
  const printed = outweigh(["decide", STARTER, "--store", ":memory:"], { input: '{"prompt_chars": 1}' });
  assert.deepEqual([...hashes], [JSON.parse(printed).policy]);
  await assert.rejects(Policy.load(bytes.subarray(0, 500)), { name: "PolicyError", code: "bundle" });
});

test("a profile and params apply", async () => {
  const choice = async (options) =>
    (await Policy.load(STARTER, options)).decide({ prompt_chars: 600 }).choice;
  assert.equal(await choice(), "small");
  assert.equal(await choice({ profile: "night" }), "large");
  assert.equal(await choice({ params: { long_prompt: 100 } }), "large");
  await assert.rejects(choice({ profile: "nigth" }), { code: "unknown-profile" });
  await assert.rejects(choice({ store: "journal.db" }), /only `store` here/);
});

test("a mistake has its place, and the message underlines it", async () => {
  const error = await Policy.load(sources('\nrule r { veto("c"); }')).catch((it) => it);
  assert.ok(error instanceof PolicyError);
  const { file, line, column } = error.diagnostics[0];
  assert.deepEqual([file, line, column], ["rules.rhai", 2, 15]);
  assert.match(error.message, /\^\^\^/);
});

test("check gives the warnings, and looks at every profile", async () => {
  assert.deepEqual(await Policy.check(STARTER), []);
  const [unused] = await Policy.check(sources("scorer s { 1 }", { params: { spare: 1 } }));
  assert.match(unused.message, /spare/);
  const broken = sources("require positive { params.n > 0 }", {
    params: { n: 1 },
    profiles: { bad: { params: { n: 0 } } },
  });
  await Policy.load(broken);
  await assert.rejects(Policy.check(broken), PolicyError);
});

test("files are read as people save them, or refused with the cause", async () => {
  const folder = temporaryFolder();
  const { files } = sources('rule r { force("b"); because("é"); }');
  const load = (rules) => {
    writeFileSync(join(folder, "rules.rhai"), rules);
    return Policy.load(folder);
  };
  await assert.rejects(Policy.load(join(folder, "policy.yaml")), /policy.yaml`: there is no such file/);
  writeFileSync(join(folder, "policy.yaml"), `\ufeff${files["policy.yaml"].replaceAll("\n", "\r\n")}`);
  const utf16 = Buffer.from(`\ufeff${files["rules.rhai"]}`, "utf16le");
  for (const rules of [files["rules.rhai"], utf16, Buffer.from(utf16).swap16()]) {
    assert.equal((await load(rules)).decide({}).reasons[0].text, "é");
  }
  await assert.rejects(load(Buffer.from(files["rules.rhai"], "latin1")), /isn't UTF-8/);
  truncateSync(join(folder, "rules.rhai"), 65 << 20);
  await assert.rejects(Policy.load(folder), /limit of 64 MiB/);
});

test("what isn't a policy is refused", async () => {
  for (const source of [
    undefined,
    null,
    7,
    {},
    "format: 2\nname: a",
    { files: { "policy.yaml": 1 } },
    { files: {} },
  ]) {
    await assert.rejects(Policy.load(source), PolicyError);
  }
});

test("a native plugin is refused with the reason", async () => {
  const policy = sources("", { plugins: ["libredundancy.so"] });
  await assert.rejects(Policy.load(policy), { code: "plugin", message: /WebAssembly can't run native code/ });
});

test("without a store, outcomes are refused and a session warns once", async (t) => {
  const [policy, warn] = [await Policy.load(STARTER), t.mock.method(console, "warn", () => {})];
  const { id } = policy.decide({ prompt_chars: 1 }, { session: "s" });
  policy.decide({ prompt_chars: 1 }, { session: "s" });
  assert.equal(warn.mock.callCount(), 1);
  assert.throws(() => policy.record(id, { correct: true }), StoreError);
});
