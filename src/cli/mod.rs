//! The command line. It isn't part of the library's interface.

mod agent;
mod analyse;
mod answers;
mod args;
mod bench;
mod bundle;
mod check;
mod context;
mod counters;
mod decide;
mod explain;
mod files;
mod fmt;
mod graph;
mod init;
mod journal;
mod learn;
mod logs;
#[cfg(feature = "lsp")]
mod lsp;
mod memories;
mod output;
mod parallel;
mod plugin;
mod progress;
mod records;
mod schema;
#[cfg(feature = "server")]
mod serve;
mod test;
mod tune;
mod types;
mod weights;

use std::ffi::OsString;
use std::io::Write;

use clap::{CommandFactory, Parser, Subcommand};

use self::output::Failure;

/// A decision engine for agents: typed policies that choose an option and say why.
#[derive(Parser)]
#[command(name = "outweigh", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a working policy, with its rules and tests, into a folder
    Init(init::Init),
    /// Check a policy's schemas, types and requirements, in every profile
    Check(check::Check),
    /// Format rule files
    Fmt(fmt::Fmt),
    /// Check YAML or JSON files against a JSON Schema
    Validate(check::Validate),
    /// Print the JSON Schema of one of Outweigh's own formats
    Schema(schema::Schema),
    /// Decide for each state, and print one JSON decision a line
    Decide(decide::Decide),
    /// Decide for each state, and show how
    Explain(explain::Explain),
    /// Run a policy's test cases, and try its invariants on generated states
    Test(test::Test),
    /// Test a policy, and write it with every file that it names into one file
    Bundle(bundle::Bundle),
    /// Write the types of a policy's state, options, outputs and outcome for TypeScript or Python
    Types(types::Types),
    /// Time a policy's decisions on a file of states
    Bench(bench::Bench),
    /// Record the outcomes of stored decisions, and print their rewards and alerts
    Record(journal::Record),
    /// End a rollback, so that the policy decides again in place of its baseline
    Resume(journal::Resume),
    /// Print a store's journal as a log
    Log(journal::Log),
    /// List the values of a policy's counters, or set one
    Counters(counters::Counters),
    /// Work out the reward of each record in a log
    Reward(analyse::Reward),
    /// Show which logged decisions a policy would change
    Replay(analyse::Replay),
    /// Test the differences between two logs
    Compare(analyse::Compare),
    /// Sum up a log, as text, JSON or a page with charts
    Report(analyse::Report),
    /// Estimate the reward that a policy would have earned on logged traffic
    Evaluate(tune::Evaluate),
    /// Search for the params that would have earned most on logged traffic, or fit the reward to feedback
    Tune(tune::Tune),
    /// Warm up a policy that learns, from a log
    Learn(learn::Learn),
    /// Show what a policy has learned, or freeze, export or reset it
    Learned(learn::Learned),
    /// Serve policies over HTTP, with a workbench for the browser
    #[cfg(feature = "server")]
    Serve(serve::Serve),
    /// Keep up a knowledge graph in a store, and look at it
    #[command(subcommand)]
    Graph(graph::Verb),
    /// Start a native plugin, or look inside one
    #[command(subcommand)]
    Plugin(plugin::Verb),
    /// Choose memories for a query, within a budget of tokens
    #[command(subcommand)]
    Context(context::Verb),
    /// Run an agent that a policy steers, and give it memories
    #[command(subcommand)]
    Agent(agent::Verb),
    /// Run the language server for an editor, over standard input and output
    #[cfg(feature = "lsp")]
    Lsp(lsp::Lsp),
    /// Print the script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

fn completions(shell: clap_complete::Shell) -> output::CliResult {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "outweigh", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

/// Runs a command and returns its exit code: 0 for success, 1 for invalid input or a failed check, 2 for a
/// usage error.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => {
            // There is nowhere left to report a failure to print.
            let _ = error.print();
            return if error.use_stderr() { 2 } else { 0 };
        }
    };
    let result = match cli.command {
        Command::Init(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Fmt(command) => command.run(),
        Command::Validate(command) => command.run(),
        Command::Schema(command) => command.run(),
        Command::Decide(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Test(command) => command.run(),
        Command::Bundle(command) => command.run(),
        Command::Types(command) => command.run(),
        Command::Bench(command) => command.run(),
        Command::Record(command) => command.run(),
        Command::Resume(command) => command.run(),
        Command::Log(command) => command.run(),
        Command::Counters(command) => command.run(),
        Command::Reward(command) => command.run(),
        Command::Replay(command) => command.run(),
        Command::Compare(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Evaluate(command) => command.run(),
        Command::Tune(command) => command.run(),
        Command::Learn(command) => command.run(),
        Command::Learned(command) => command.run(),
        #[cfg(feature = "server")]
        Command::Serve(command) => command.run(),
        #[cfg(feature = "lsp")]
        Command::Lsp(command) => command.run(),
        Command::Completions { shell } => completions(shell),
        Command::Graph(command) => command.run(),
        Command::Plugin(command) => command.run(),
        Command::Context(command) => command.run(),
        Command::Agent(command) => command.run(),
    };
    result.map_or_else(Failure::report, |()| 0)
}
