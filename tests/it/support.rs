//! Policies in temporary folders, and the command.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use outweigh::{Backend, Error, Loader, Policy};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_outweigh");

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Whether to rewrite expected output, not check it.
pub fn is_blessing() -> bool {
    std::env::var_os("OUTWEIGH_BLESS").is_some()
}

/// A state with a field of every type.
pub const STATE: &str = "
state:
  type: object
  properties:
    count: {type: integer, default: 3}
    limit: {type: integer, default: 4}
    cost: {type: number, default: 0.5}
    urgent: {type: boolean, default: false}
    text: {type: string, default: ''}
    tier: {enum: [free, gold], default: free}
    spent: {type: [number, 'null']}
    tags: {type: array, items: {type: string}, default: []}
    sizes: {type: array, items: {type: integer}, default: []}
    prices: {type: object, additionalProperties: {type: number}, default: {}}
    user: {type: object, properties: {name: {type: string}, age: {type: integer}}, required: [name]}
    extra: {type: object, default: {}}
  additionalProperties: false
";

/// A folder, and the database that stands for its `s.db` if the test is running on PostgreSQL.
pub struct Project(TempDir, Option<String>);

impl Project {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap(), crate::postgres::database())
    }

    /// `settings` is YAML. Unless it says otherwise, the state is [`STATE`] and the options are a, b and c.
    pub fn new(settings: &str, rules: &str) -> Self {
        let has = |key: &str| settings.lines().any(|line| line.starts_with(key));
        let state = if has("state:") { "" } else { STATE };
        let options =
            if has("options:") { "" } else { "options: {a: {price: 1}, b: {price: 2.5}, c: {price: 4}}" };
        let files = if has("rules:") { "" } else { "rules: [rules.rhai]" };
        let project = Self::empty();
        project
            .write("policy.yaml", format!("format: 1\nname: test\n{settings}\n{options}\n{files}\n{state}"));
        project.write("rules.rhai", rules);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.database(name).map_or_else(|| self.0.path().join(name), PathBuf::from)
    }

    fn database(&self, name: &str) -> Option<&str> {
        self.1.as_deref().filter(|_| name == "s.db")
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn loader(&self) -> Loader {
        Loader::new(self.path("policy.yaml"))
    }

    pub fn load(&self) -> Policy {
        self.loader().load().unwrap()
    }

    pub fn tiers(&self) -> [Policy; 3] {
        [Backend::Native, Backend::Bytecode, Backend::Rhai]
            .map(|it| self.loader().backend(it).load().unwrap())
    }

    /// Why it doesn't load.
    #[track_caller]
    pub fn refusal(&self) -> Error {
        self.loader().load().expect_err("the policy loaded")
    }

    /// The decision, or `{"failed": message}`, once every back end and `explain` agree on it.
    #[track_caller]
    pub fn decide(&self, state: Value) -> Value {
        let [native, compiled, interpreted] = self.tiers().map(|policy| {
            let decided = as_json(policy.decide(&state));
            let explained = policy.prepare(&state).and_then(|state| policy.explain(&state));
            assert_eq!(decided, as_json(explained.as_ref().map(|it| it.decision()).map_err(Error::clone)));
            decided
        });
        assert_eq!(native, compiled, "native code and bytecode differ");
        assert_eq!(compiled, interpreted, "bytecode and Rhai differ");
        compiled
    }

    /// Runs the command in this folder. `arguments` are split at spaces.
    pub fn run(&self, arguments: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command(arguments).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        // The command may rightly exit without reading it all.
        std::thread::spawn(move || drop(stdin.write_all(&input)));
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(arguments.split_whitespace().map(|word| self.database(word).unwrap_or(word)))
            .current_dir(self.path(""));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

pub fn as_json(result: Result<impl serde::Serialize, Error>) -> Value {
    match result {
        Ok(value) => serde_json::to_value(value).unwrap(),
        Err(error) => {
            let first = &error.diagnostics()[0];
            json!({"failed": first.message(), "code": first.code(), "at": first.location().map(|at| (at.1, at.2))})
        }
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn lines(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, Some(0), "{}\n{}", self.out, self.err);
        self
    }

    /// It exits with 1, and its messages hold `cause`.
    #[track_caller]
    pub fn failed_with(self, cause: &str) -> Self {
        assert_eq!(self.code, Some(1), "{}\n{}", self.out, self.err);
        assert_has(&self.err, cause);
        self
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "`{part}` isn't in:\n{text}");
}

#[track_caller]
pub fn assert_near(actual: &Value, expected: f64) {
    assert!(actual.as_f64().is_some_and(|it| (it - expected).abs() <= 1e-9), "{actual} isn't {expected}");
}

/// The value of an expression for a state, or `{"failed": …}`.
#[track_caller]
pub fn evaluate(expression: &str, state: Value) -> Value {
    let decision = Project::new("", &format!("output x = {expression};")).decide(state);
    decision.pointer("/outputs/x").cloned().unwrap_or(decision)
}
