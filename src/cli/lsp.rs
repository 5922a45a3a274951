//! `lsp`.

use std::path::PathBuf;

use clap::Args;

use super::output::CliResult;

#[derive(Args)]
pub(super) struct Lsp {
    /// Load the native plugins of the policies in this folder. A plugin can run any code
    #[arg(long, value_name = "FOLDER")]
    trust: Vec<PathBuf>,
    /// Some editors pass this flag to every server. It changes nothing
    #[arg(long, hide = true)]
    stdio: bool,
}

impl Lsp {
    pub fn run(self) -> CliResult {
        Ok(crate::lsp::serve(&self.trust)?)
    }
}
