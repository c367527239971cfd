//! The repositories that a config's sources are in.

use std::collections::HashSet;

use desiredconfig_core::model::Config;

use super::entry::{git_location, location};

/// Each name is the same for every ref and every credential of one repository.
#[derive(Default)]
pub struct Repositories {
    pub all: HashSet<String>,
    /// Those in which a push can change what a source gives.
    pub followed: HashSet<String>,
    /// Two sources, or their values, are in one repository.
    pub has_repeat: bool,
}

impl Repositories {
    pub fn of(config: &Config) -> Self {
        let mut repositories = Self::default();
        let of_generators: Vec<_> =
            config.spec.iter().flat_map(|spec| &spec.set).flat_map(|set| set.repositories()).collect();
        for source in config.spec.iter().flat_map(|spec| &spec.resources_from).chain(&of_generators) {
            // A source with no valid location fetches nothing.
            let Ok(location) = location(source) else { continue };
            let mut names = HashSet::from([location.repository()]);
            if !source.is_pinned() {
                repositories.followed.insert(location.repository());
            }
            for git in source.helm.iter().flat_map(|helm| &helm.values_from).flat_map(|values| &values.git) {
                let Ok(location) = git_location(git) else { continue };
                if git.commit.is_none() {
                    repositories.followed.insert(location.repository());
                }
                names.insert(location.repository());
            }
            for name in names {
                repositories.has_repeat |= !repositories.all.insert(name);
            }
        }
        repositories
    }
}
