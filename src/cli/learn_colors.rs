//! `vergence learn-colors`.

/// Learn a color map for painted lines
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("this build lacks the command")
}
