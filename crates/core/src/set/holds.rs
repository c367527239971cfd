//! Keeps an object that moves between two configs of a set, which get the commit at different times.
//!
//! Nobody knows what a config will list before it has its new manifest. So a config that is updated before a *neighbour*,
//! which is any config of the set that may be in the same cluster, gets a [`SetHold`] with its manifest. The hold is lifted
//! once every neighbour has read its own, and the [wait before a removal](crate::plan::moves) then takes over.

use std::collections::HashMap;

use super::{
    manifest::Recipe,
    members::{Dropped, Has, Health, Member},
};
use crate::model::SetHold;

/// The configs that may still come to list another object or to give one up, by their cluster.
pub(super) struct Neighbours<'a>(HashMap<Option<&'a str>, Vec<Neighbour<'a>>>);

struct Neighbour<'a> {
    name: &'a str,
    /// It runs with other content than the newest.
    is_behind: bool,
    /// The recipe of the manifest that it has yet to read. It is `None` for a config that is dropped, or is still
    /// working on its manifest, and so may only have something to hand over.
    unread: Option<Recipe>,
}

impl<'a> Neighbours<'a> {
    pub fn new(members: &[Member<'a>], dropped: &[Dropped<'a>]) -> Self {
        let mut all: HashMap<_, Vec<_>> = HashMap::new();
        for member in members.iter().filter(|member| !member.has_read || member.health == Health::Progressing) {
            let unread = (!member.has_read).then_some(member.recipe);
            let is_behind = !member.has_read && member.has != Has::Nothing;
            all.entry(member.cluster).or_default().push(Neighbour { name: member.name, is_behind, unread });
        }
        for Dropped { name, cluster, .. } in dropped {
            all.entry(*cluster).or_default().push(Neighbour { name, is_behind: true, unread: None });
        }
        Self(all)
    }

    /// A cluster that is not known may be any.
    fn any(&self, name: &str, cluster: Option<&'a str>, test: impl Fn(&Neighbour) -> bool) -> bool {
        let has_one = |all: &Vec<Neighbour>| all.iter().any(|other| other.name != name && test(other));
        match cluster {
            Some(_) => [cluster, None].iter().filter_map(|cluster| self.0.get(cluster)).any(has_one),
            None => self.0.values().any(has_one),
        }
    }

    /// Whether a config that has yet to read its manifest may want one of this one's objects.
    pub fn may_want_from(&self, config: &Dropped<'a>) -> bool {
        self.any(config.name, config.cluster, |other| other.unread.is_some())
    }

    /// Returns the hold that a member is to have with the newest content. `may_delete` says whether the earlier stages are
    /// through with their own deletions.
    pub fn hold(&self, member: &Member<'a>, may_delete: bool) -> SetHold {
        let any = |test: &dyn Fn(&Neighbour) -> bool| self.any(member.name, member.cluster, test);
        // Only new content drops an object, so a config that has it needs no higher hold than it was given.
        let highest = match member.has {
            Has::Earlier => SetHold::Deletes,
            Has::Newest if member.health != Health::Stalled => member.hold,
            _ if any(&|other| other.is_behind) => member.hold.max(SetHold::Takeovers),
            _ => member.hold,
        };
        if highest == SetHold::Nothing {
            return highest;
        }
        let needed = if !may_delete || any(&|other| other.unread.is_some_and(|it| !it.is_twin_of(member.recipe))) {
            SetHold::Deletes
        } else if any(&|other| other.unread.is_some()) {
            SetHold::OutsideDeletes
        } else if any(&|_| true) {
            SetHold::Takeovers
        } else {
            SetHold::Nothing
        };
        needed.min(highest)
    }
}
