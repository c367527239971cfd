//! Fetches remotes and renders what they hold, with the makers' own programs. It knows nothing of configs or clusters.

mod order;
mod renderer;

pub use order::*;
pub use renderer::Renderer;
