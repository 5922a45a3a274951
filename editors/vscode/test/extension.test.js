// Runs the extension against stand-ins for VS Code and for the language client.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const Module = require("node:module");
const os = require("node:os");
const path = require("node:path");
const { after, test } = require("node:test");

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "outweigh-"));
after(() => fs.rmSync(folder, { recursive: true }));
fs.writeFileSync(path.join(folder, "current"), "#!/bin/sh\nexit 0\n", { mode: 0o755 });
fs.writeFileSync(path.join(folder, "old"), "#!/bin/sh\nexit 2\n", { mode: 0o755 });

async function activate({ command = path.join(folder, "current"), isTrusted = true, cases = [], pick } = {}) {
  const editor = { clients: [], messages: [], selections: [], commands: {} };
  const show = async (message) => void editor.messages.push(message);
  const vscode = {
    Uri: { parse: (uri) => uri },
    workspace: {
      isTrusted,
      workspaceFolders: [{ uri: { scheme: "file", fsPath: folder } }],
      asRelativePath: (uri) => uri,
      getConfiguration: () => ({ get: () => command }),
      onDidChangeConfiguration: () => {},
      onDidGrantWorkspaceTrust(listener) {
        editor.grantTrust = () => ((this.isTrusted = true), listener());
      },
    },
    window: {
      activeTextEditor: { document: { uri: "file:///rules.rhai" } },
      createOutputChannel: () => ({ error: assert.fail }),
      showErrorMessage: show,
      showInformationMessage: show,
      showQuickPick: async (items) => items.find((it) => it.label === pick),
    },
    commands: {
      registerCommand: (id, run) => (editor.commands[id] = run),
      executeCommand: async (id, ...values) => (id === "outweigh.listCases" ? cases : editor.selections.push([id, ...values])),
    },
  };
  class LanguageClient {
    constructor(_id, _name, server, options) {
      editor.clients.push(Object.assign(this, { server, options }));
    }
    start = async () => (this.runs = true);
    dispose = async () => (this.runs = false);
    isRunning = () => this.runs;
  }
  const file = require.resolve("../src/extension.js");
  const extension = new Module(file);
  extension.require = (name) => ({ vscode, "vscode-languageclient/node": { LanguageClient } })[name] ?? require(name);
  extension.load(file);
  await extension.exports.activate({ subscriptions: [], extensionPath: __dirname });
  return editor;
}

test("the server is told of trust, and is restarted when it is granted", async () => {
  const editor = await activate({ isTrusted: false });
  await editor.grantTrust();
  const seen = editor.clients.map((it) => [it.server.args, it.options.initializationOptions, it.runs]);
  assert.deepEqual(seen, [
    [["lsp"], { trusted: false }, false],
    [["lsp"], { trusted: true }, true],
  ]);
});

test("a relative path reaches into the workspace only once that is trusted", async () => {
  const editor = await activate({ command: "./current", isTrusted: false });
  assert.equal(editor.clients.length, 0);
  await editor.grantTrust();
  assert.equal(editor.clients[0].server.options.cwd, folder);
});

test("a missing command and one without a server each get their own message", async () => {
  for (const [command, message] of [
    ["./absent", /"\.\/absent" wasn't found/],
    ["./old", /has no "lsp" command/],
  ]) {
    const editor = await activate({ command });
    assert.match(editor.messages[0], message);
    assert.equal(editor.clients.length, 0);
  }
});

test("picking a case selects it in its policy alone, and picking none clears them all", async () => {
  const cases = [
    { name: "short", policy: "file:///a.yaml", selected: true },
    { name: "long", policy: "file:///b.yaml", selected: false },
  ];
  const selections = async (pick) => {
    const editor = await activate({ cases, pick });
    await editor.commands["outweigh.pickCase"]();
    return editor.selections;
  };
  const select = (policy, name) => ["outweigh.selectCase", `file:///${policy}.yaml`, name];
  assert.deepEqual(await selections("long"), [select("a", null), select("b", "long")]);
  assert.deepEqual(await selections("None"), [select("a", null), select("b", null)]);
  assert.deepEqual(await selections(undefined), []);
});
