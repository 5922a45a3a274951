// Starts `outweigh lsp`. The server provides every language feature, and registers its own commands.

const { execFile } = require("node:child_process");
const { promisify } = require("node:util");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @typedef {{ name: string, policy: string, selected: boolean }} Case */

const SETTING = "outweigh.path";

/** @type {LanguageClient | undefined} */
let client;
/** Restarts wait for each other, so that two servers never register the same commands. */
let restarting = Promise.resolve();

/** @param {vscode.ExtensionContext} context */
function activate(context) {
  const log = vscode.window.createOutputChannel("Outweigh", { log: true });
  const restart = () => {
    restarting = restarting
      .then(stop)
      .then(() => start(context, log))
      .catch((error) => log.error(error));
    return restarting;
  };
  context.subscriptions.push(
    log,
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    vscode.workspace.onDidChangeConfiguration((change) => (change.affectsConfiguration(SETTING) ? restart() : undefined)),
    vscode.commands.registerCommand("outweigh.pickCase", pickCase),
  );
  return restart();
}

/**
 * @param {vscode.ExtensionContext} context
 * @param {vscode.LogOutputChannel} log
 */
async function start(context, log) {
  const { isTrusted, workspaceFolders } = vscode.workspace;
  const command = vscode.workspace.getConfiguration().get(SETTING) || "outweigh";
  // A relative path, and on Windows a bare name too, would find a program in an untrusted working folder.
  const folder = isTrusted ? workspaceFolders?.find((it) => it.uri.scheme === "file") : undefined;
  const cwd = folder?.uri.fsPath ?? context.extensionPath;
  const problem = await whyUnusable(String(command), cwd);
  if (problem) {
    void offerSettings(problem);
    return;
  }
  client = new LanguageClient(
    "outweigh",
    "Outweigh",
    { command: String(command), args: ["lsp"], options: { cwd } },
    {
      documentSelector: [
        { scheme: "file", pattern: "**/*.rhai" },
        { scheme: "file", language: "yaml" },
      ],
      initializationOptions: { trusted: isTrusted },
      outputChannel: log,
    },
  );
  await client.start();
}

async function stop() {
  const stopping = client;
  client = undefined;
  // A server that has crashed or hangs can't be asked to stop, and must not keep the next from starting.
  await stopping?.dispose().catch(() => {});
}

/**
 * Returns a message if the command has no language server to start.
 * @param {string} command
 * @param {string} cwd
 */
async function whyUnusable(command, cwd) {
  try {
    await promisify(execFile)(command, ["lsp", "--help"], { cwd, timeout: 30_000 });
    return undefined;
  } catch (error) {
    const { code, message } = /** @type {{ code?: string | number, message: string }} */ (error);
    if (code === "ENOENT") {
      return `The command "${command}" wasn't found. Install Outweigh, or set "${SETTING}" to where it is.`;
    }
    if (code === 2) {
      return `"${command}" has no "lsp" command. Upgrade Outweigh, or set "${SETTING}" to a newer one.`;
    }
    return `"${command}" can't be run: ${message}`;
  }
}

/** @param {string} message */
async function offerSettings(message) {
  if (await vscode.window.showErrorMessage(message, "Open Settings")) {
    await vscode.commands.executeCommand("workbench.action.openSettings", SETTING);
  }
}

/** Lets the user pick the test case whose values are shown beside the rules. */
async function pickCase() {
  await restarting;
  if (!client?.isRunning()) {
    return offerSettings(`Outweigh's language server isn't running. Check "${SETTING}".`);
  }
  const document = vscode.window.activeTextEditor?.document.uri.toString();
  /** @type {Case[] | undefined} */
  const cases = document ? await vscode.commands.executeCommand("outweigh.listCases", document) : [];
  if (!cases?.length) {
    void vscode.window.showInformationMessage("Open a file of a policy that has test cases.");
    return;
  }
  const policies = [...new Set(cases.map((it) => it.policy))];
  /** @type {(vscode.QuickPickItem & { case?: Case })[]} */
  const items = cases.map((it) => ({
    label: it.name,
    description: it.selected ? "shown" : undefined,
    detail: policies.length > 1 ? vscode.workspace.asRelativePath(vscode.Uri.parse(it.policy)) : undefined,
    case: it,
  }));
  items.push({ label: "None", description: "show no values" });
  const picked = await vscode.window.showQuickPick(items, { placeHolder: "The case whose values to show" });
  if (!picked) return;
  // Policies can share a rule file, which can show the values of only one case.
  for (const policy of policies) {
    const name = picked.case?.policy === policy ? picked.case.name : null;
    await vscode.commands.executeCommand("outweigh.selectCase", policy, name);
  }
}

function deactivate() {
  return restarting.then(stop);
}

module.exports = { activate, deactivate };
