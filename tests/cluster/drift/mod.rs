//! What counts as drift, and what each mode does about it.

mod admission;
mod adoption;
mod diff;
mod explain;
mod generated;
mod ignore;
mod input;
mod lasting;
mod modes;
mod neighbours;
mod round_trip;
