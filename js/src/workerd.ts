// The entry point for workerd, which runs only WebAssembly that is imported as a module.

import module from "./outweigh.wasm";
import { setPlatform } from "./platform.js";

export * from "./index.js";

setPlatform({ compile: async () => module });
