// The entry point for Node, which adds the file system.

import { closeSync, openSync, readSync, readdirSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { sep } from "node:path";
import { fileURLToPath } from "node:url";

import { setPlatform } from "./platform.js";
import { decode } from "./source.js";

export * from "./index.js";

const LARGEST_FILE_MIB = 64;

/** Reads in pieces, since a pipe or a device has no size to check first. */
function read(path: string): string {
  const file = openSync(path, "r");
  try {
    const pieces = [];
    for (let total = 0; total <= LARGEST_FILE_MIB * 2 ** 20;) {
      const piece = Buffer.allocUnsafe(1 << 16);
      const size = readSync(file, piece);
      if (size === 0) return decode(Buffer.concat(pieces));
      pieces.push(piece.subarray(0, size));
      total += size;
    }
    throw new Error(`it is larger than the limit of ${LARGEST_FILE_MIB} MiB`);
  } finally {
    closeSync(file);
  }
}

function list(path: string): string[] | null {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(path) : null;
}

setPlatform({
  compile: async () => WebAssembly.compile(await readFile(new URL("./outweigh.wasm", import.meta.url))),
  files: {
    path: (location) =>
      (typeof location === "string" ? location : fileURLToPath(location)).replaceAll(sep, "/"),
    read,
    list,
  },
});
