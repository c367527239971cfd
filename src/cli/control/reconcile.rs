//! `desiredconfig reconcile`, and the further requests that can come with it.

use std::process::ExitCode;

use anyhow::{Context, anyhow};

use super::Args;
use crate::{
    cli::{
        arguments::{self, ConfigName},
        connection::Connection,
        terminal::{self, OutputFormat},
    },
    view::ReconcileRequest,
};

#[derive(clap::Args)]
pub struct ReconcileArgs {
    /// The name of the DesiredConfig, or set/NAME
    #[arg(value_parser = arguments::config_name, required_unless_present = "regenerate")]
    name: Option<ConfigName>,
    /// Its namespace [default: the context's]
    #[arg(short, long, value_parser = arguments::namespace)]
    namespace: Option<String>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t)]
    output: OutputFormat,
    /// Also renew the values that a chart generates, such as passwords and certificates: those of these objects, or all
    #[arg(long, value_name = "KIND/NAME", num_args = 0..)]
    regenerate: Option<Vec<String>>,
    /// Also run this Job again, although it has succeeded. It may be given several times
    #[arg(long, value_name = "KIND/NAME")]
    rerun: Vec<String>,
    /// Prune the dropped objects that are being kept because another config may take them over
    #[arg(long)]
    prune: bool,
}

pub async fn reconcile(mut args: ReconcileArgs, connection: &Connection) -> anyhow::Result<ExitCode> {
    let target = Args { name: args.take_name()?, namespace: args.namespace, output: args.output };
    let request = ReconcileRequest { regenerate: args.regenerate, rerun: args.rerun, prune: args.prune };
    let (configs, id) = target.connect(connection).await?;
    let config = configs.reconcile(&id, &request).await?;
    if config.spec.suspend {
        terminal::warn("the config is suspended, so nothing is checked until it is resumed");
    }
    target.report(&config, "reconcile requested")
}

impl ReconcileArgs {
    /// Returns the config's name. In `--regenerate NAME` the parser takes it for an object, but it has no slash.
    fn take_name(&mut self) -> anyhow::Result<ConfigName> {
        if let Some(name) = self.name.take() {
            return Ok(name);
        }
        let mut words = self.regenerate.iter_mut();
        let name = words.find_map(|words| words.pop_if(|last| !last.contains('/')));
        arguments::config_name(&name.context("give the name of the DesiredConfig")?).map_err(|why| anyhow!("{why}"))
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        args: ReconcileArgs,
    }

    #[test]
    fn the_name_may_come_before_or_after_regenerate_and_its_objects() {
        for (line, expected) in [
            ("web", Some(None)),
            ("web --regenerate", Some(Some(vec![]))),
            ("--regenerate web", Some(Some(vec![]))),
            ("web --regenerate Secret/a secret/b", Some(Some(vec!["Secret/a".to_owned(), "secret/b".to_owned()]))),
            ("--regenerate Secret/a web", Some(Some(vec!["Secret/a".to_owned()]))),
            ("--regenerate Secret/a", None),
        ] {
            let mut args = Command::parse_from(["reconcile"].into_iter().chain(line.split(' '))).args;
            let parsed = args.take_name().ok().map(|name| (name.name, args.regenerate));
            assert_eq!(parsed, expected.map(|objects| ("web".to_owned(), objects)), "{line}");
        }
    }
}
