// What differs between Node, browsers and workerd. Each has an entry point that calls `setPlatform`.

export interface FileSystem {
  /** The path that the engine should open, with `/` between its parts. */
  path(location: string | URL): string;
  read(path: string): string;
  /** The names in a folder, or null if the path isn't one. */
  list(path: string): string[] | null;
}

export interface Platform {
  compile(): Promise<WebAssembly.Module>;
  files?: FileSystem;
}

export let platform: Platform;
let compiled: Promise<WebAssembly.Module> | undefined;

export function setPlatform(value: Platform): void {
  platform = value;
}

/** Compiles the module once. A failure, such as that of a download, is tried again at the next call. */
export function compiledModule(): Promise<WebAssembly.Module> {
  compiled ??= platform.compile().catch((error: unknown) => {
    compiled = undefined;
    throw error;
  });
  return compiled;
}
