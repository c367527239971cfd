//! `desiredconfig agent`.

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, _: &super::connection::Connection) -> anyhow::Result<std::process::ExitCode> {
    unimplemented!()
}
