//! Verdicts that depend on what the real controllers and the real server do.

mod custom;
mod restarts;
mod upgrade;
mod workloads;
