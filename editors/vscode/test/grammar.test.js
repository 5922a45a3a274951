// Runs the grammar on the tokenizer that VS Code uses.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { before, test } = require("node:test");
const oniguruma = require("vscode-oniguruma");
const textmate = require("vscode-textmate");

const repository = path.join(__dirname, "../../..");
let grammar;

before(async () => {
  await oniguruma.loadWASM(fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm")));
  const loadGrammar = async () => require("../syntaxes/outweigh.tmLanguage.json");
  const registry = new textmate.Registry({ onigLib: Promise.resolve(oniguruma), loadGrammar });
  grammar = await registry.loadGrammar("source.outweigh");
});

/** Each token's text and innermost scope, and how many constructs are left open at the end. */
function tokenize(text) {
  let state = textmate.INITIAL;
  const tokens = text.split(/\r?\n/).flatMap((line) => {
    const result = grammar.tokenizeLine(line, state);
    state = result.ruleStack;
    return result.tokens.map((it) => ({ text: line.slice(it.startIndex, it.endIndex), scope: it.scopes.at(-1) }));
  });
  return { tokens, open: state.depth - 1 };
}

const within = (text, scope) => tokenize(text).tokens.filter((it) => it.scope.startsWith(scope)).map((it) => it.text);

test("a declaration's words are keywords only in its header", () => {
  const text = `rule a priority -1
    when state.when > 1 { let rule = #{priority: 1}; when(rule); }
counter b by state.by per "day" when x >= 1 = over; feature c = output;`;
  assert.deepEqual(within(text, "storage"), ["rule", "let", "counter", "feature"]);
  assert.deepEqual(within(text, "keyword.control"), ["priority", "when", "by", "per", "when"]);
  assert.deepEqual(within(text, "entity.name"), ["a", "when", "b", "c"]);
});

test("every kind of declaration that the parser knows is a keyword", () => {
  const source = fs.readFileSync(path.join(repository, "src/lang/syntax/mod.rs"), "utf8");
  const keywords = [...source.matchAll(/Self::\w+ => "(\w+)",/g)].map((it) => it[1]);
  assert.ok(keywords.includes("rule"));
  for (const keyword of keywords) assert.deepEqual(within(`${keyword} name`, "storage"), [keyword]);
});

test("a field may be named like a keyword or a global", () => {
  const text = "feature a = state.if?.option + params.len();";
  assert.deepEqual(within(text, "variable.language"), ["state", "params"]);
  assert.deepEqual(within(text, "variable.other.property"), ["if", "option"]);
});

test("numbers are told from ranges, methods and names", () => {
  const text = "const A = [0..5, 1..=n, 1.5e-3, 0xff, 1_000, 2.abs(), l2];";
  assert.deepEqual(within(text, "constant.numeric"), ["0", "5", "1", "1.5e-3", "0xff", "1_000", "2"]);
  assert.deepEqual(within(text, "variable.other.property"), []);
});

test("text and comments end where the lexer ends them", () => {
  const forms = ['"a \\" // b"', '#"a " b"#', '##"a "# b"##', "'\"'", "'\\''", "`a `` ${#{b: `c ${1}`}} \n d`", "`\\${`", "/* /* a */ \" */"];
  for (const form of forms) {
    const text = `const A = ${form} + true;`;
    assert.deepEqual([within(text, "constant.language"), tokenize(text).open], [["true"], 0], form);
  }
  assert.deepEqual(within("const A = `state ${state.a}`;", "variable.language"), ["state"]);
});

test("a quote that is never closed affects only its line", () => {
  assert.deepEqual(within('const A = "a\nfeature b = 1;', "storage"), ["const", "feature"]);
});

test("each declaration of the shipped rules is found, and nothing is left open", () => {
  const folder = path.join(repository, "rules");
  const files = fs.readdirSync(folder, { recursive: true }).filter((it) => it.endsWith(".rhai"));
  assert.ok(files.length > 20);
  for (const file of files) {
    const text = fs.readFileSync(path.join(folder, file), "utf8");
    const found = within(text, "storage").filter((it) => it !== "let");
    assert.deepEqual([found, tokenize(text).open], [text.match(/^[a-z]+/gm), 0], file);
  }
});
