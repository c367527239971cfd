//! Memory for sources near the limit on size.

use std::path::Path;

use anyhow::Result;

use super::report::{Goal, Table};
use super::{measure, usage, workload};

const SOURCES: usize = 4;
const OBJECTS: usize = 1000;

pub fn run(binary: &Path) -> Result<Table> {
    eprintln!("Measuring {SOURCES} large sources");
    let (cluster, _) = workload::prepare(0);
    let operator = workload::start_operator(&cluster, binary);
    let manifest =
        |number| workload::with_variables("Deployment", &format!("web-{number}"), 500, "a-short-value").to_string();
    let text = (0..OBJECTS).map(manifest).collect::<Vec<_>>().join("\n");
    let mib = text.len() as f64 / f64::from(1 << 20);
    let declare = |number| {
        let namespace = format!("large-{number}");
        cluster.namespace(&namespace);
        cluster.apply(operator.cli(&["pack", "large", "-n", &namespace, "-f", "-"], &text).success());
    };

    let idle = usage::peak_mib(operator.pid())?;
    measure::time_until_all(&cluster, workload::CONFIGS, 1, workload::in_sync, || declare(0))?;
    let multiple = (usage::peak_mib(operator.pid())? - idle) / mib;
    measure::time_until_all(&cluster, workload::CONFIGS, SOURCES, workload::in_sync, || {
        (1..SOURCES).for_each(declare)
    })?;
    operator.restart();
    usage::wait_idle(operator.pid())?;
    let after_restart = usage::peak_mib(operator.pid())?;

    let mut table = Table::new(format!("Sources of {mib:.0} MiB"), &["Figure"]);
    let name = "Peak memory for one, as a multiple of its text";
    table.row(name, &[format!("{multiple:.1}")], Goal::at_most(6.0, multiple));
    let name = format!("Peak memory for {SOURCES}, after a restart (MiB)");
    table.row(&name, &[format!("{after_restart:.0}")], Goal::at_most(400.0, after_restart));
    Ok(table)
}
