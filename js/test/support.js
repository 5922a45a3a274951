import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const repository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** `cargo build` makes it. */
export const COMMAND = repository("target/debug/outweigh");

export function outweigh(args, options) {
  return execFileSync(COMMAND, args, { encoding: "utf8", maxBuffer: 1 << 30, stdio: "pipe", ...options });
}

const scratch = mkdtempSync(join(tmpdir(), "outweigh-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

export const temporaryFolder = () => mkdtempSync(join(scratch, "test-"));

export function writeSources({ files }) {
  const folder = temporaryFolder();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

/** Starts `outweigh serve` on a free port. It ends with this process. */
export async function serve(args, env) {
  const server = spawn(COMMAND, ["serve", "--port", "0", ...args], {
    stdio: ["ignore", "ignore", "pipe"],
    env: { ...process.env, ...env },
  });
  process.on("exit", () => server.kill());
  const printed = [];
  const url = await new Promise((resolve, reject) => {
    createInterface(server.stderr).on("line", (line) => {
      printed.push(line);
      if (line.startsWith("Listening on ")) resolve(line.slice("Listening on ".length));
    });
    once(server, "close").then(() => reject(new Error(printed.join("\n"))), reject);
  });
  server.unref();
  server.stderr.unref();
  return url;
}

/** The sources of a policy with the options `a` and `b`, unless `settings` has others. */
export function sources(rules, settings = {}) {
  const policy = {
    format: 2,
    name: "demo",
    state: {},
    options: ["a", "b"],
    rules: ["rules.rhai"],
    ...settings,
  };
  return { files: { "policy.yaml": JSON.stringify(policy, null, 1), "rules.rhai": rules } };
}

/** A policy that lets each tenant spend 25 cents a day. */
export const BUDGET = sources(
  `counter spent by state.tenant over "1d" = outcome?.cost ?? option.price;
   scorer skill { option.skill }
   rule budget when counters.spent + option.price > 0.25 { veto(); }
   output turn = history.session.len();
   reward rating { outcome.rating ?? 0.0 }`,
  {
    state: { properties: { tenant: { type: "string" } }, required: ["tenant"] },
    outcome: { properties: { cost: { type: "number" }, rating: { type: "number" } } },
    options: { large: { price: 0.1, skill: 2 }, small: { price: 0.02, skill: 1 } },
  },
);
