//! The `vergence` command.

fn main() -> std::process::ExitCode {
    vergence::cli::main(std::env::args_os()).into()
}
