//! `vergence demo`.

/// Render a short drive and run the pipeline on it
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("this build lacks the command")
}
