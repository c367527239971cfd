//! What counts as drift, and what each mode does about it.

mod admission;
mod adoption;
mod generated;
mod ignore;
mod modes;
