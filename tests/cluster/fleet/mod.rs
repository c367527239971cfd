//! Other clusters.

mod replicas;
