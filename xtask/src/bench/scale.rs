//! The operator on some number of configs, and on ten times as many. A bare loop shows how the server itself scales.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::measure::{self, Samples};
use super::report::{Goal, Table};
use super::{usage, workload};

const FACTOR: usize = 10;
const MAX_GROWTH: f64 = 12.0;
const CORRECTIONS: usize = 500;

struct Figures {
    seconds: f64,
    cpu_seconds: f64,
    peak_mib: f64,
    corrections: Samples,
}

pub fn run(binary: &Path, count: usize) -> Result<Table> {
    let few = measure(binary, count)?;
    let many = measure(binary, count * FACTOR)?;
    let bare_loops = (workload::bare_loop(count)?, workload::bare_loop(count * FACTOR)?);
    let columns = [format!("{count} configs"), format!("{} configs", count * FACTOR)];
    let mut table = Table::new("Ten times as many configs".into(), &[&columns[0], &columns[1], "Ratio"]);
    let corrections = |percent| (few.corrections.percentile_ms(percent), many.corrections.percentile_ms(percent));
    for (name, (few, many), has_target) in [
        ("Time until all are in sync (s)", (few.seconds, many.seconds), true),
        ("Time of a bare apply loop (s)", bare_loops, false),
        ("Peak memory (MiB)", (few.peak_mib, many.peak_mib), true),
        ("CPU time (s)", (few.cpu_seconds, many.cpu_seconds), false),
        ("Edit to correction, median (ms)", corrections(50), false),
        ("Edit to correction, p99 (ms)", corrections(99), false),
    ] {
        let ratio = many / few;
        let goal = if has_target { Goal::at_most(MAX_GROWTH, ratio) } else { Goal::None };
        table.row(name, &[few, many, ratio].map(|figure| format!("{figure:.1}")), goal);
    }
    Ok(table)
}

fn measure(binary: &Path, count: usize) -> Result<Figures> {
    eprintln!("Measuring the operator on {count} configs");
    let (cluster, apps) = workload::prepare(count);
    let operator = workload::start_operator(&cluster, binary);
    let seconds = workload::converge(&cluster, &apps)?.as_secs_f64();
    usage::wait_idle(operator.pid())?;
    let cpu_seconds = usage::cpu_seconds(operator.pid())?;
    let spread = apps.iter().step_by(count.div_ceil(CORRECTIONS));
    let corrections = measure::corrections(&cluster, spread, Duration::from_millis(10))?;
    Ok(Figures { seconds, cpu_seconds, peak_mib: usage::peak_mib(operator.pid())?, corrections })
}
