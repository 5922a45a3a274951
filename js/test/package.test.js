// The tarball, installed outside the checkout, runs the examples of the README and the manual.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, extname, join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

import { build } from "esbuild";
import { Miniflare } from "miniflare";
import { chromium } from "playwright-core";

import { outweigh, repository, serve, temporaryFolder } from "./support.js";

const app = temporaryFolder();
const inApp = (path) => join(app, path);
const run = (program, args, options) =>
  execFileSync(program, args, { cwd: app, encoding: "utf8", ...options });

run("npm", ["pack", "--silent", "--ignore-scripts", "--pack-destination", app], { cwd: repository("js") });
const { name, version } = JSON.parse(readFileSync(repository("js/package.json")));
writeFileSync(inApp("package.json"), '{"type": "module"}');
run("npm", ["install", "--silent", "--offline", "--no-audit", `./${name}-${version}.tgz`]);
const WASM = inApp("node_modules/outweigh/dist/outweigh.wasm");

outweigh(["init", "router"], { cwd: app });
outweigh(["bundle", "router", "--out", "router.bundle.json"], { cwd: app });
outweigh(["types", "router", "--lang", "typescript", "--out", "router.ts"], { cwd: app });
cpSync(repository("examples"), inApp("examples"), { recursive: true });
// The README's block names no file, because rustdoc reads that page too and warns of such a header.
writeFileSync(
  inApp("readme.js"),
  readFileSync(repository("README.md"), "utf8").match(/^```js\n([^]*?)^```/m)[1],
);
for (const page of [inApp("node_modules/outweigh/README.md"), repository("docs/javascript.md")]) {
  for (const [, file, code] of readFileSync(page, "utf8").matchAll(/^```\w+ file=(\S+)\n([^]*?)^```/gm)) {
    writeFileSync(inApp(file), code);
  }
}

/** Each `console.log` in an example is followed by a comment with what it prints. */
function assertPrints(file, printed) {
  const expected = Array.from(
    readFileSync(inApp(file), "utf8").matchAll(/console\.log\(.*; \/\/ (.*)/g),
    (it) => it[1],
  );
  assert.notEqual(expected.length, 0);
  assert.deepEqual(printed, expected);
}

const bundle = (file, outdir, options) =>
  build({ absWorkingDir: app, entryPoints: [file], outdir, bundle: true, format: "esm", ...options });

test("the examples run in Node", async () => {
  const env = { ...process.env, OUTWEIGH_URL: await serve([inApp("router"), "--store", ":memory:"]) };
  for (const file of ["readme.js", "example.js", "decide.js", "scorer.js", "client.js"]) {
    assertPrints(file, run(process.execPath, [file], { env }).trimEnd().split("\n"));
  }
});

test("a program that was written against the first release still runs", () => {
  cpSync(repository("tests/released/format-2"), inApp("released"), { recursive: true });
  const ran = spawnSync(process.execPath, ["caller.js"], { cwd: inApp("released"), encoding: "utf8" });
  assert.equal(ran.status, 0, ran.stderr);
});

const browser = process.env.PATH.split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);

test("the example runs in Chromium", { skip: !browser && !process.env.CI && "needs chromium" }, async (t) => {
  await bundle("example.js", "site", { platform: "browser" });
  copyFileSync(WASM, inApp("site/outweigh.wasm"));
  const page =
    '<link rel="icon" href="data:,"><script type="module">await import("./example.js"); done()</script>';
  writeFileSync(inApp("site/index.html"), page);
  const types = { ".html": "text/html", ".js": "text/javascript", ".wasm": "application/wasm" };
  const server = createServer(({ url }, response) => {
    response.writeHead(200, { "content-type": types[extname(url)] }).end(readFileSync(inApp(`site${url}`)));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close());

  const running = await chromium.launch({ executablePath: browser });
  t.after(() => running.close());
  const [tab, printed] = [await running.newPage(), []];
  tab.on("console", (message) => printed.push(message.text()));
  await new Promise((resolve, reject) => {
    tab.on("pageerror", reject);
    const url = `http://127.0.0.1:${server.address().port}/index.html`;
    tab
      .exposeFunction("done", () => resolve())
      .then(() => tab.goto(url))
      .catch(reject);
  });
  assertPrints("example.js", printed);
});

/** Bundles a worker as Wrangler does, and sends it one request. */
async function askWorker(file, request, options) {
  const conditions = ["workerd", "worker", "browser"];
  await bundle(file, "workers", { conditions, loader: { ".wasm": "copy" }, ...options });
  const worker = new Miniflare({
    cf: false,
    compatibilityDate: "2025-01-01",
    modules: true,
    modulesRoot: app,
    modulesRules: [{ type: "CompiledWasm", include: ["**/*.wasm"] }],
    scriptPath: inApp(`workers/${file}`),
  });
  try {
    return await (await worker.dispatchFetch("http://localhost/", request)).json();
  } finally {
    await worker.dispose();
  }
}

test("the examples run in workerd", async () => {
  const banner = { js: 'const printed = []; console.log = (...values) => printed.push(values.join(" "));' };
  const footer = { js: "export default { fetch: () => Response.json(printed) };" };
  assertPrints("example.js", await askWorker("example.js", {}, { banner, footer }));
  assert.equal(
    (await askWorker("worker.js", { method: "POST", body: '{"prompt_chars": 3100}' })).choice,
    "large",
  );
});

/** What `tsc` prints for a file. */
function typeErrors(code) {
  writeFileSync(inApp("checked.ts"), code);
  const flags = "--noEmit --strict --exactOptionalPropertyTypes --module nodenext --target es2022 checked.ts";
  const tsc = spawnSync(repository("js/node_modules/.bin/tsc"), flags.split(" "), {
    cwd: app,
    encoding: "utf8",
  });
  assert.equal(tsc.status === 0, tsc.stdout === "", tsc.stderr);
  return tsc.stdout;
}

test("a wrong field, option, output or outcome fails tsc", () => {
  const example = readFileSync(inApp("typed.ts"), "utf8");
  assert.equal(typeErrors(example), "");
  for (const [right, wrong] of [
    ["prompt_chars", "promptChars"],
    ['"large"', '"huge"'],
    ["max_tokens", "maxTokens"],
    ["correct", "right"],
  ]) {
    assert.match(typeErrors(example.replace(right, wrong)), new RegExp(wrong));
  }
});

test("the types of results have the keys of their schemas", () => {
  const schema = (name) => JSON.parse(readFileSync(repository(`schemas/${name}.schema.json`)));
  const keys = ({ properties }) =>
    JSON.stringify(Object.fromEntries(Object.keys(properties).map((it) => [it, 0])));
  const explanation = schema("explanation");
  const types = {
    'Omit<Decision, "id" | "policy" | "rolled_back" | "arm">': schema("decision"),
    Explanation: explanation,
    Ranked: explanation.$defs.Ranked,
    Step: explanation.$defs.Step,
    Flip: explanation.$defs.Flip,
    DebugCall: explanation.$defs.DebugCall,
  };
  const checks = Object.entries(types).map(
    ([type, it]) => `(${keys(it)}) satisfies Record<keyof ${type}, 0>;`,
  );
  const imports = 'import type { DebugCall, Decision, Explanation, Flip, Ranked, Step } from "outweigh";';
  assert.equal(typeErrors([imports, ...checks].join("\n")), "");
});

// The aim is 1.5 MB, which the module misses. This keeps it from growing unnoticed.
test("the module stays under 2.7 MB gzipped", (t) => {
  const size = gzipSync(readFileSync(WASM)).length;
  t.diagnostic(`${size} bytes`);
  assert.ok(size < 2.7e6);
});
