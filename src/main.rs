//! The `outweigh` command.

fn main() -> std::process::ExitCode {
    outweigh::cli::run(std::env::args_os()).into()
}
