//! `vergence run`.

/// Turn a recording or live cameras into depth, lines and a map
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("this build lacks the command")
}
