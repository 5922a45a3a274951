// Where a policy's files come from.

import { PolicyError, failure } from "./errors.js";
import { toJson } from "./json.js";
import { type FileSystem, platform } from "./platform.js";

/** A policy's files, as text by their paths. */
export interface Sources {
  files: Record<string, string>;
  /** The policy file among them. By default it is `policy.yaml`. */
  policy?: string;
}

/** What `outweigh bundle` writes: as text, as bytes, or parsed. */
export type Bundle = string | Uint8Array | ArrayBuffer | { outweigh_bundle: number };

/** In Node, this may also be the path or `file:` URL of a policy file, its folder or a bundle. */
export type Source = Bundle | Sources | URL;

/** A policy file, among either the given files or those of the file system. */
export type Located = { path: string } & ({ files: Record<string, string> } | { fileSystem: FileSystem });

/** Decodes UTF-8, or UTF-16 with a byte-order mark. */
export function decode(bytes: Uint8Array): string {
  const mark = bytes.subarray(0, 2).join();
  const encoding = mark === "255,254" ? "utf-16le" : mark === "254,255" ? "utf-16be" : "utf-8";
  return new TextDecoder(encoding, { fatal: true, ignoreBOM: false }).decode(bytes);
}

function unloadable(message: string, hint?: string): PolicyError {
  return new PolicyError(failure("file", message, hint));
}

function bundle(text: string): Located {
  return { path: "bundle", files: { bundle: text } };
}

function bundleOfBytes(bytes: Uint8Array): Located {
  try {
    return bundle(decode(bytes));
  } catch {
    throw unloadable("can't read the bundle: it isn't UTF-8 text");
  }
}

function onDisk(location: string | URL): Located {
  const fileSystem = platform.files;
  if (fileSystem && (typeof location === "string" || location.protocol === "file:")) {
    return { path: fileSystem.path(location), fileSystem };
  }
  const cause = fileSystem ? "only a `file:` URL can be read" : "there is no file system here";
  throw unloadable(
    `can't read \`${location}\`: ${cause}`,
    "pass the content of a file from `outweigh bundle`",
  );
}

function inMemory({ files, policy = "policy.yaml" }: Sources): Located {
  for (const [path, text] of Object.entries(files)) {
    if (typeof text !== "string") throw unloadable(`the content of \`${path}\` must be a string`);
  }
  return { path: policy, files };
}

export function locate(source: Source): Located {
  if (typeof source === "string") {
    if (/^\s*\{\s*"/.test(source)) return bundle(source);
    if (!source.includes("\n")) return onDisk(source);
  } else if (source instanceof URL) {
    return onDisk(source);
  } else if (ArrayBuffer.isView(source)) {
    return bundleOfBytes(source);
  } else if (source instanceof ArrayBuffer) {
    return bundleOfBytes(new Uint8Array(source));
  } else if (typeof source === "object" && source !== null) {
    if ("outweigh_bundle" in source) return bundle(toJson(source, "the bundle"));
    if (typeof source.files === "object" && source.files !== null) return inMemory(source);
  }
  throw unloadable(
    "this isn't a path, a bundle or a policy's sources",
    'pass sources as `{files: {"policy.yaml": text}}`',
  );
}
