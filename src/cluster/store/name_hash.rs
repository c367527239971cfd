//! What a store keeps in place of an object's name.

/// A hash of an object's namespace and name. It has 128 bits and a random key, so it can stand in for the name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NameHash {
    /// This half alone is kept of the objects that nobody tracks.
    pub short: u64,
    pub rest: u64,
}
