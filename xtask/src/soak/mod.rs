//! The soak test: users change four configs on two clusters while requests fail and processes are killed, and every write
//! that is stored is checked against what they asked for.

mod apps;
mod checks;
mod controllers;
mod faults;
mod outcome;
mod play;
mod sabotage;
mod timeline;
mod users;
mod wishes;
mod world;

use std::collections::BTreeMap;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use fastrand::Rng;

use self::play::Play;
use self::world::World;
use crate::cargo;

/// How much of the timeline a failure prints.
const LINES_SHOWN: usize = 60;

#[derive(clap::Args)]
pub struct Args {
    /// Decides what the users do and which faults come [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Make no more changes after this long. The last checks take a few minutes more
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    minutes: u16,
    /// End sooner, after the round in which this many faults have hit
    #[arg(long, value_name = "N")]
    faults: Option<usize>,
    /// Test this binary instead of building one
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Instead of injecting faults, break each rule on purpose and require that the checks notice
    #[arg(long, conflicts_with_all = ["minutes", "faults"])]
    sabotage: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let binary = match &args.binary {
        Some(path) => path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?,
        None => cargo::build_operator("dev")?,
    };
    crate::tool::fetch_control_plane()?;
    let seed = args.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("seed {seed}");
    let mut random = Rng::with_seed(seed);
    let world = World::start(&binary, &mut random);
    let mut play = Play::new(&world, random);

    // The testbed panics if something fails that it cannot do without, and the timeline is of use then too.
    let play_out = || if args.sabotage { sabotage::run(&mut play) } else { soak(&mut play, args) };
    let result = catch_unwind(AssertUnwindSafe(play_out)).unwrap_or_else(|_| Err(anyhow!("the test itself panicked")));
    print_tally("What the users did", &play.users.tally);
    print_tally("Fault", &play.faults.tally());

    let lines = timeline::lines(&world);
    let folder = format!("target/soak/{seed}");
    let path = testbed::project_root().join(&folder);
    fs::create_dir_all(&path)?;
    fs::write(path.join("timeline.log"), lines.join("\n") + "\n")?;
    fs::write(path.join("operator.log"), world.operator.log())?;
    fs::write(path.join("renderer.log"), world.renderer.lock().log())?;
    match &result {
        Ok(()) => println!("\nseed {seed} has passed; its timeline and logs are in {folder}"),
        Err(_) => println!("\n{}\n", lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n")),
    }
    result.with_context(|| format!("seed {seed} has failed; its whole timeline and logs are in {folder}"))
}

fn soak(play: &mut Play, args: &Args) -> Result<()> {
    let start = Instant::now();
    let end = start + Duration::from_secs(60 * u64::from(args.minutes));
    for number in 1.. {
        play.round(number, end)?;
        let faults: usize = play.faults.tally().values().sum();
        println!("at rest after round {number}, {} s and {faults} faults", start.elapsed().as_secs());
        if Instant::now() >= end || args.faults.is_some_and(|enough| faults >= enough) {
            break;
        }
    }
    Ok(play.finish()?)
}

fn print_tally(heading: &str, tally: &BTreeMap<&str, usize>) {
    println!("\n| {heading} | Times |\n|---|--:|");
    for (what, count) in tally {
        println!("| {what} | {count} |");
    }
    println!("| in all | {} |", tally.values().sum::<usize>());
}
