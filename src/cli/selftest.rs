//! `vergence selftest`.

/// Check each stage against its reference
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("this build lacks the command")
}
