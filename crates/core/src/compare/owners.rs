//! Who owns which field of a live object, and what that means to a config.

use serde_json::Value;

use super::{
    conform::conform,
    fields::Fields,
    ignore::Ignore,
    options::{Options, Stance},
    path::{Path, Segment},
    people::{ADOPTED_PREFIX, is_deployer, is_kubectl, is_person},
    quirks,
    schema::KindSchema,
    spared,
};
use crate::api::names::CONFIG_MANAGER_PREFIX;

pub(super) const CLIENT_SIDE_APPLY: &str = "kubectl-client-side-apply";

/// One entry of `managedFields`.
pub(super) struct Entry<'a> {
    pub name: &'a str,
    pub applies: bool,
    pub subresource: &'a str,
    pub json: &'a Value,
}

impl<'a> Entry<'a> {
    pub fn read(json: &'a Value) -> Self {
        let text = |field| json.get(field).and_then(Value::as_str).unwrap_or_default();
        Self { name: text("manager"), applies: text("operation") == "Apply", subresource: text("subresource"), json }
    }

    pub fn all(live: &'a Value) -> impl Iterator<Item = Self> {
        live["metadata"]["managedFields"].as_array().into_iter().flatten().map(Self::read)
    }

    fn wrote_last_applied(&self) -> bool {
        let annotations = &self.json["fieldsV1"]["f:metadata"]["f:annotations"];
        !self.applies && annotations.get(format!("f:{}", quirks::LAST_APPLIED)).is_some()
    }

    pub fn is_apply_by(&self, manager: &str) -> bool {
        self.applies && self.name == manager && self.subresource.is_empty()
    }
}

/// Whether the server has a record of an apply by this manager.
pub fn has_applied(live: &Value, manager: &str) -> bool {
    Entry::all(live).any(|entry| entry.is_apply_by(manager))
}

/// Whether that record is of the version that the object was read in. The paths of another may not be these.
pub fn has_applied_this_version(live: &Value, manager: &str) -> bool {
    Entry::all(live).any(|entry| entry.is_apply_by(manager) && entry.json["apiVersion"] == live["apiVersion"])
}

/// Who last set the value at this path, other than a config.
pub fn manager_at(live: &Value, kind: &KindSchema, path: &Path) -> Option<String> {
    let owners = read(live, kind, &Options::new(Stance::Partial, "", &Ignore::default()));
    Owners::new(&owners).at(path).latest_other().map(|owner| owner.name.to_owned())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Class {
    /// The config's last apply. What it owns and no longer declares is left over.
    Ours,
    /// What the `kubectl apply` or the tool before the adoption declared, or the config before a controller respelled it.
    Earlier,
    /// A person whose undeclared fields are drift.
    Person,
    /// Owns things without wanting them: defaults and old values that a plain write was credited with.
    Bystander,
    /// Named by an `ignore` rule.
    Ignored,
    /// Anyone else who sets fields one at a time.
    Updater,
    /// Anyone else who declares fields, and so keeps them even when the config lets go.
    Applier,
}

pub(super) struct Owner<'a> {
    pub name: &'a str,
    pub class: Class,
    /// Whether or not its undeclared fields are drift.
    pub is_person: bool,
    /// Its set lists leaves only, never the structs that it created.
    pub applies: bool,
    /// The last-applied annotation says which of its fields it declared.
    pub keeps_notes: bool,
    time: &'a str,
    fields: Fields,
}

pub(super) fn read<'a>(live: &'a Value, kind: &KindSchema, options: &Options) -> Vec<Owner<'a>> {
    let inherits = options.stance == Stance::Owned && !has_applied(live, options.manager);
    let is_person = |name: &str| is_person(name, options.people);
    let takes_over = options.take_over && options.stance == Stance::Adopting;
    let class = |entry: &Entry| match entry.name {
        name if options.ignore.managers.iter().any(|ignored| ignored == name.trim_start_matches(ADOPTED_PREFIX)) => {
            Class::Ignored
        }
        _ if !entry.subresource.is_empty() || options.stance == Stance::Partial => Class::Updater,
        _ if entry.is_apply_by(options.manager) => Class::Ours,
        name if name.starts_with(CONFIG_MANAGER_PREFIX) && entry.applies && inherits => Class::Ours,
        name if name.starts_with(CONFIG_MANAGER_PREFIX) && !entry.applies => Class::Bystander,
        "before-first-apply" => Class::Bystander,
        "kubectl" if options.stance == Stance::Adopting && entry.applies => Class::Earlier,
        // Argo CD notes what it declared, as kubectl does. Helm 3 does not, so its defaults go too, and come back.
        name if takes_over && is_deployer(name) && name.starts_with("argocd") && entry.wrote_last_applied() => {
            Class::Bystander
        }
        name if takes_over && is_deployer(name) => Class::Earlier,
        CLIENT_SIDE_APPLY if options.stance == Stance::Adopting => Class::Bystander,
        name if name.strip_prefix(ADOPTED_PREFIX) == Some(CLIENT_SIDE_APPLY) => Class::Bystander,
        name if is_person(name) && options.hand_edits && options.stance != Stance::Adopting => Class::Person,
        name if entry.applies && !is_person(name) && !name.starts_with(ADOPTED_PREFIX) => Class::Applier,
        _ => Class::Updater,
    };
    let owner = |entry: Entry<'a>| {
        let mut fields = Fields::read(&entry.json["fieldsV1"]);
        if quirks::is_secret(live) {
            quirks::fold_string_data_owner(&mut fields);
        }
        let time = entry.json["time"].as_str().unwrap_or_default();
        Owner {
            name: entry.name,
            class: class(&entry),
            is_person: is_person(entry.name),
            applies: entry.applies,
            keeps_notes: entry.name == CLIENT_SIDE_APPLY
                || (matches!(entry.name, "kubectl-create" | "kubectl-replace") && entry.wrote_last_applied()),
            time,
            fields,
        }
    };
    let mut owners: Vec<_> = Entry::all(live).filter(|entry| entry.subresource != "status").map(owner).collect();
    if !options.lent.is_empty() {
        let lent = |owner: &mut Owner<'a>| Owner {
            class: Class::Earlier,
            fields: spared::split_off(&mut owner.fields, live, kind, options.lent),
            ..*owner
        };
        let lent: Vec<_> = owners.iter_mut().filter(|owner| owner.class == Class::Updater).map(lent).collect();
        owners.extend(lent);
    }
    if !options.spared.is_empty() {
        let earlier = |owner: &mut Owner<'a>| Owner {
            class: if owner.applies { Class::Applier } else { Class::Updater },
            is_person: false,
            fields: spared::split_off(&mut owner.fields, live, kind, options.spared),
            ..*owner
        };
        let people = owners.iter_mut().filter(|owner| owner.class == Class::Person && !is_kubectl(owner.name));
        let earlier: Vec<_> = people.map(earlier).collect();
        owners.extend(earlier);
    }
    if options.stance == Stance::Adopting
        && let Some(fields) = last_applied(live, kind)
    {
        owners.push(Owner {
            name: CLIENT_SIDE_APPLY,
            class: Class::Earlier,
            is_person: true,
            applies: true,
            keeps_notes: true,
            time: "",
            fields,
        });
    }
    owners
}

/// What the last client-side `kubectl apply` declared. Its entry in `managedFields` has the defaults as well.
pub(super) fn last_applied(live: &Value, kind: &KindSchema) -> Option<Fields> {
    let mut manifest = serde_json::from_str(live["metadata"]["annotations"][quirks::LAST_APPLIED].as_str()?).ok()?;
    quirks::normalize(&mut manifest).ok()?;
    conform(&mut manifest, kind);
    Some(Fields::declared_by(&manifest, &kind.root))
}

/// The owners that have something at or below one place in the object.
#[derive(Clone, Default)]
pub(super) struct Owners<'a>(Vec<(&'a Owner<'a>, &'a Fields)>);

impl<'a> Owners<'a> {
    pub fn new(owners: &'a [Owner<'a>]) -> Self {
        Self(owners.iter().map(|owner| (owner, &owner.fields)).collect())
    }

    pub fn child(&self, segment: &Segment) -> Self {
        Self(self.0.iter().filter_map(|(owner, fields)| Some((*owner, fields.children.get(segment)?))).collect())
    }

    pub fn at(self, path: &Path) -> Self {
        path.0.iter().fold(self, |owners, segment| owners.child(segment))
    }

    pub fn within(&self) -> impl Iterator<Item = &'a Owner<'a>> {
        self.0.iter().map(|(owner, _)| *owner)
    }

    /// Those that own this very place.
    pub fn here(&self) -> impl Iterator<Item = &'a Owner<'a>> {
        self.0.iter().filter(|(_, fields)| fields.member).map(|(owner, _)| *owner)
    }

    pub fn include(&self, class: Class) -> bool {
        self.within().any(|owner| owner.class == class)
    }

    pub fn are_only_ours(&self) -> bool {
        !self.0.is_empty() && self.within().all(|owner| owner.class == Class::Ours)
    }

    /// Whom to credit with the live value: whoever wrote last, other than a config.
    pub fn latest_other(&self) -> Option<&'a Owner<'a>> {
        let others = self.within().filter(|owner| !owner.name.starts_with(CONFIG_MANAGER_PREFIX));
        others.max_by_key(|owner| (owner.class == Class::Person, owner.time))
    }
}
