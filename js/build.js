// Builds dist/: the WebAssembly module from wasm/, and the JavaScript with its types from src/.

import { execSync } from "node:child_process";
import { copyFileSync, rmSync } from "node:fs";

const TARGET = "wasm32-unknown-unknown";

// Cargo reads wasm/.cargo/config.toml only when it runs in that folder.
const flags = `--locked --profile wasm --target ${TARGET} --target-dir ../../target/wasm`;
execSync(`cargo rustc ${flags} -- -C link-arg=--compress-relocations`, {
  cwd: "wasm",
  stdio: "inherit",
});
rmSync("dist", { recursive: true, force: true });
execSync("tsc", { stdio: "inherit" });
copyFileSync(`../target/wasm/${TARGET}/wasm/outweigh_wasm.wasm`, "dist/outweigh.wasm");
copyFileSync("../LICENSE", "LICENSE");
