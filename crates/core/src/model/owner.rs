//! Identifies a config. The annotations by which an object names the config that owns it are called its *stamp*.

use std::{fmt, sync::Arc};

use serde_json::Value;

use super::{
    hash::digest,
    key::ObjectKey,
    live::{annotate, annotation},
};
use crate::api::{Origin, names};

/// No object's name has a colon, so a set's id is never that of a config.
const SET_PREFIX: &str = "set:";

/// A config's namespace and name. To a pass, a set is a config whose manifests are configs, and its name here begins with
/// `set:`. That form is stored, while people see and type `set/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConfigId {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl fmt::Display for ConfigId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.command_name())
    }
}

impl ConfigId {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn of_set(namespace: &str, name: &str) -> Self {
        Self::new(namespace, &format!("{SET_PREFIX}{name}"))
    }

    pub fn is_set(&self) -> bool {
        self.name.starts_with(SET_PREFIX)
    }

    /// Returns `metadata.name` of the config or the set.
    pub fn object_name(&self) -> &str {
        self.name.strip_prefix(SET_PREFIX).unwrap_or(&self.name)
    }

    /// Returns the id of an object that is a config or a set.
    pub fn of_key(key: &ObjectKey) -> Option<Self> {
        match &*key.of.kind {
            _ if *key.of.group != *names::GROUP => None,
            names::KIND => Some(Self::new(&key.namespace, &key.name)),
            names::SET_KIND => Some(Self::of_set(&key.namespace, &key.name)),
            _ => None,
        }
    }

    pub fn kind(&self) -> &'static str {
        if self.is_set() { names::SET_KIND } else { names::KIND }
    }

    /// Returns the key of the config's or the set's own object.
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(names::API_VERSION, self.kind(), &self.namespace, self.object_name())
    }

    /// Returns the name as a command takes it: `NAME` for a config, and `set/NAME` for a set.
    pub fn command_name(&self) -> String {
        format!("{}{}", if self.is_set() { "set/" } else { "" }, self.object_name())
    }

    /// This is the inverse of [`Self::command_name`].
    pub fn of_command_name(namespace: &str, name: &str) -> Self {
        name.strip_prefix("set/").map_or_else(|| Self::new(namespace, name), |name| Self::of_set(namespace, name))
    }

    /// Returns the config's field manager. A name longer than the server's limit of 128 bytes is cut and given a
    /// digest.
    pub fn manager(&self) -> String {
        let mut manager = format!("{}{}/{}", names::CONFIG_MANAGER_PREFIX, self.namespace, self.name);
        if manager.len() > 128 {
            let digest = digest(&[&manager]);
            manager.truncate(manager.floor_char_boundary(127 - digest.len()));
            manager = format!("{manager}~{digest}");
        }
        manager
    }
}

/// One config, as opposed to an earlier or later one of the same name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub id: ConfigId,
    pub uid: Arc<str>,
    /// The cluster that holds the config, if its objects are in another one.
    pub home: Option<Arc<str>>,
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.id.namespace, self.id.name, self.uid)?;
        self.home.iter().try_for_each(|home| write!(f, "@{home}"))
    }
}

impl Owner {
    /// Returns a config whose objects are in the cluster that holds it.
    pub fn new(id: ConfigId, uid: impl Into<Arc<str>>) -> Self {
        Self { id, uid: uid.into(), home: None }
    }

    /// Returns whether the other is this config, or an earlier or later one of its name in its cluster.
    pub fn has_name_of(&self, other: &Self) -> bool {
        self.id == other.id && self.home == other.home
    }

    /// Returns the config that the object's stamp names. Controllers copy annotations, so this alone proves no
    /// ownership.
    pub fn of(live: &Value) -> Option<Self> {
        Self::parse(annotation(live, names::OWNER)?)
    }

    /// Returns the config that is handing the object over. The annotation goes when the new owner applies the object.
    pub fn former_of(live: &Value) -> Option<Self> {
        Self::parse(annotation(live, names::FORMER_OWNER)?)
    }

    /// Returns the config that the object was last handed over from.
    pub fn inherited_from(live: &Value) -> Option<Self> {
        Self::parse(annotation(live, names::INHERITED_FROM)?)
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (text, home) = text.split_once('@').map_or((text, None), |(text, home)| (text, Some(home.into())));
        let mut parts = text.splitn(3, '/');
        Some(Self { id: ConfigId::new(parts.next()?, parts.next()?), uid: parts.next()?.into(), home })
    }

    /// Annotates the object as belonging to this config.
    pub fn stamp(&self, object: &mut Value, origin: Origin) {
        annotate(object, names::OWNER, Some(self.to_string()));
        annotate(object, names::ORIGIN, Some(if origin == Origin::Created { "created" } else { "adopted" }.to_owned()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_names_a_home_cluster_only_in_another_cluster() {
        for (stamp, home) in [("team/app/u1", None), ("team/app/u1@hub", Some("hub"))] {
            let owner = Owner::parse(stamp).unwrap();
            assert_eq!((&*owner.uid, owner.home.as_deref(), owner.to_string()), ("u1", home, stamp.to_owned()));
        }
    }

    #[test]
    fn a_set_is_stored_with_a_colon_and_shown_with_a_slash() {
        let owner = Owner::parse("team/set:all/u1").unwrap();
        assert_eq!(owner.id, ConfigId::of_command_name("team", "set/all"));
        let texts = [owner.to_string(), owner.id.manager(), owner.id.to_string()];
        assert_eq!(texts, ["team/set:all/u1", "desiredconfig/team/set:all", "team/set/all"]);
    }

    #[test]
    fn long_names_give_distinct_managers_that_the_server_takes() {
        let [one, other] = ["a", "b"].map(|end| ConfigId::new("team", &format!("{}{end}", "n".repeat(250))).manager());
        assert!(one != other && one.len() == 128);
    }
}
