// The entry point for browsers, which download the module from beside this file.

import { setPlatform } from "./platform.js";

export * from "./index.js";

setPlatform({
  // Vite and webpack recognise this form, and copy the file into what they build.
  compile: () => WebAssembly.compileStreaming(fetch(new URL("./outweigh.wasm", import.meta.url))),
});
