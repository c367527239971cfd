//! Who owns which field of a live object, and what that means to a config.

use serde_json::Value;

use super::{
    conform::conform,
    exempt::split_off_listed,
    fields::Fields,
    ignore::IgnoreRules,
    managed_fields::ManagedFieldsEntry,
    managers::{ADOPTED_PREFIX, CLIENT_SIDE_APPLY, is_config, is_deploy_tool, is_kubectl, is_person},
    options::{CompareOptions, ObjectRelation},
    path::{Path, Segment},
    quirks,
    schema::KindSchema,
};
use crate::api::names::LAST_APPLIED;

/// Whether the server has a record of an apply by this manager.
pub fn has_applied(live: &Value, manager: &str) -> bool {
    ManagedFieldsEntry::all_in(live).any(|entry| entry.is_apply_by(manager))
}

/// Whether the server has a record of an apply by this manager in the API version that the object was read in. A record
/// of another version may have other paths.
pub fn has_applied_this_version(live: &Value, manager: &str) -> bool {
    ManagedFieldsEntry::all_in(live)
        .any(|entry| entry.is_apply_by(manager) && entry.json["apiVersion"] == live["apiVersion"])
}

/// Returns the field manager, other than a config, that last set the value at this path.
pub fn manager_at(live: &Value, kind: &KindSchema, path: &Path) -> Option<String> {
    let owners = read_without_config(live, kind);
    Owners::new(&owners).at(path).last_other_writer().map(|owner| owner.name.to_owned())
}

/// What an owner's fields mean to the config when its manifest does not declare them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum OwnerClass {
    /// The config's last apply. What it owns and no longer declares is left over.
    Ours,
    /// An earlier declaration that the manifest replaces, so its fields are left over too. It is that of `kubectl
    /// apply` or a deploy tool before an adoption, or the config's own before a controller respelled the fields.
    Predecessor,
    /// A person whose undeclared fields are drift.
    Person,
    /// A plain write that was credited with defaults and old values. It owns fields without wanting them.
    Incidental,
    /// A manager that an `ignore` rule names.
    Ignored,
    /// Any other manager that sets fields one at a time.
    Updater,
    /// Any other manager that declares fields, and so keeps them even when the config lets go of them.
    Applier,
}

/// A field manager with the fields that it owns. One entry of `managedFields` may be read as several owners.
pub(super) struct Owner<'a> {
    pub name: &'a str,
    pub class: OwnerClass,
    /// Whether the manager is a person, even if its undeclared fields are not drift.
    pub is_person: bool,
    /// Whether it wrote by an apply. If so, its set lists only leaves, and never the structs that it created.
    pub is_apply: bool,
    /// Whether the last-applied annotation says which of its fields it declared.
    pub writes_last_applied: bool,
    /// When it last wrote, in RFC 3339, which sorts as text.
    time: &'a str,
    fields: Fields,
}

/// Reads the owners of a live object's fields, as the config in `options` sees them. Writers of the status are left
/// out.
pub(super) fn read<'a>(live: &'a Value, kind: &KindSchema, options: &CompareOptions) -> Vec<Owner<'a>> {
    let is_handover = options.relation == ObjectRelation::Owned && !has_applied(live, options.manager);
    let classifier = Classifier { options, is_handover };
    let mut owners = Vec::new();
    for entry in ManagedFieldsEntry::all_in(live).filter(|entry| entry.subresource != "status") {
        let mut fields = Fields::read(&entry.json["fieldsV1"]);
        if quirks::is_secret(live) {
            quirks::fold_string_data_owner(&mut fields);
        }
        let writes_last_applied = match entry.manager {
            CLIENT_SIDE_APPLY => true,
            "kubectl-create" | "kubectl-replace" => entry.wrote_last_applied(),
            _ => false,
        };
        owners.push(Owner {
            name: entry.manager,
            class: classifier.classify(&entry),
            is_person: is_person(entry.manager, options.hand_edit_managers),
            is_apply: entry.is_apply,
            writes_last_applied,
            time: entry.json["time"].as_str().unwrap_or_default(),
            fields,
        });
    }

    let mut split_owners = Vec::new();
    // The fields that a controller owns only because it respelled them must still go when the manifest drops them.
    if !options.respelled_fields.is_empty() {
        for owner in owners.iter_mut().filter(|owner| owner.class == OwnerClass::Updater) {
            let fields = split_off_listed(&mut owner.fields, live, kind, options.respelled_fields);
            split_owners.push(Owner { class: OwnerClass::Predecessor, fields, ..*owner });
        }
    }
    // The fields that a manager had before it came to count as a person are not hand edits.
    if !options.exempt_fields.is_empty() {
        for owner in owners.iter_mut().filter(|owner| owner.class == OwnerClass::Person && !is_kubectl(owner.name)) {
            let fields = split_off_listed(&mut owner.fields, live, kind, options.exempt_fields);
            let class = if owner.is_apply { OwnerClass::Applier } else { OwnerClass::Updater };
            split_owners.push(Owner { class, is_person: false, fields, ..*owner });
        }
    }
    owners.append(&mut split_owners);

    if options.relation == ObjectRelation::Adopting
        && let Some(fields) = last_applied_fields(live, kind)
    {
        owners.push(Owner {
            name: CLIENT_SIDE_APPLY,
            class: OwnerClass::Predecessor,
            is_person: true,
            is_apply: true,
            writes_last_applied: true,
            time: "",
            fields,
        });
    }
    owners
}

/// Reads the owners for a caller that only asks who wrote what.
pub(super) fn read_without_config<'a>(live: &'a Value, kind: &KindSchema) -> Vec<Owner<'a>> {
    read(live, kind, &CompareOptions::new(ObjectRelation::Patching, "", &IgnoreRules::default()))
}

struct Classifier<'a> {
    options: &'a CompareOptions<'a>,
    /// Whether the config owns the object but has not applied it yet, so that the former config's fields are its own.
    is_handover: bool,
}

impl Classifier<'_> {
    /// The first rule that matches decides.
    fn classify(&self, entry: &ManagedFieldsEntry) -> OwnerClass {
        let options = self.options;
        let manager = entry.manager;
        let is_adopting = options.relation == ObjectRelation::Adopting;

        if options.ignore.managers.iter().any(|ignored| ignored == manager.trim_start_matches(ADOPTED_PREFIX)) {
            return OwnerClass::Ignored;
        }
        if !entry.subresource.is_empty() || options.relation == ObjectRelation::Patching {
            return OwnerClass::Updater;
        }
        if entry.is_apply_by(options.manager) || (self.is_handover && is_config(manager) && entry.is_apply) {
            return OwnerClass::Ours;
        }
        // These are a config's patches, and the server's name for whoever wrote before there were any records.
        if (is_config(manager) && !entry.is_apply) || manager == "before-first-apply" {
            return OwnerClass::Incidental;
        }
        if is_adopting && manager == "kubectl" && entry.is_apply {
            return OwnerClass::Predecessor;
        }
        if is_adopting && options.take_over && is_deploy_tool(manager) {
            // Argo CD records what it declared in the last-applied annotation, as kubectl does. Helm 3 does not, so the
            // defaults that it is credited with are removed too, and come back.
            let has_own_record = manager.starts_with("argocd") && entry.wrote_last_applied();
            return if has_own_record { OwnerClass::Incidental } else { OwnerClass::Predecessor };
        }
        // What a client-side apply declared is read from its annotation, and not from this entry.
        if (is_adopting && manager == CLIENT_SIDE_APPLY)
            || manager.strip_prefix(ADOPTED_PREFIX) == Some(CLIENT_SIDE_APPLY)
        {
            return OwnerClass::Incidental;
        }
        if is_person(manager, options.hand_edit_managers) {
            return if options.hand_edits_are_drift && !is_adopting { OwnerClass::Person } else { OwnerClass::Updater };
        }
        if entry.is_apply && !manager.starts_with(ADOPTED_PREFIX) { OwnerClass::Applier } else { OwnerClass::Updater }
    }
}

/// Returns what the last client-side `kubectl apply` declared. Its entry in `managedFields` has the defaults as well.
///
/// An annotation that holds no valid manifest counts as absent, so an adoption removes nothing on account of it.
pub(super) fn last_applied_fields(live: &Value, kind: &KindSchema) -> Option<Fields> {
    let annotation = live["metadata"]["annotations"][LAST_APPLIED].as_str()?;
    let mut manifest = serde_json::from_str(annotation).ok()?;
    quirks::normalize(&mut manifest).ok()?;
    conform(&mut manifest, kind);
    Some(Fields::declared_by(&manifest, &kind.root))
}

/// The owners that have something at or below one place in the object, each with its fields from that place down.
#[derive(Clone, Default)]
pub(super) struct Owners<'a>(Vec<(&'a Owner<'a>, &'a Fields)>);

impl<'a> Owners<'a> {
    /// Returns the owners at the root of the object.
    pub fn new(owners: &'a [Owner<'a>]) -> Self {
        Self(owners.iter().map(|owner| (owner, &owner.fields)).collect())
    }

    pub fn child(&self, segment: &Segment) -> Self {
        Self(self.0.iter().filter_map(|(owner, fields)| Some((*owner, fields.children.get(segment)?))).collect())
    }

    pub fn at(self, path: &Path) -> Self {
        path.0.iter().fold(self, |owners, segment| owners.child(segment))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn at_or_below(&self) -> impl Iterator<Item = &'a Owner<'a>> {
        self.0.iter().map(|(owner, _)| *owner)
    }

    /// Returns the owners of this very place, without those that only own something below it.
    pub fn exactly_here(&self) -> impl Iterator<Item = &'a Owner<'a>> {
        self.0.iter().filter(|(_, fields)| fields.is_member).map(|(owner, _)| *owner)
    }

    pub fn include(&self, class: OwnerClass) -> bool {
        self.at_or_below().any(|owner| owner.class == class)
    }

    pub fn are_only_ours(&self) -> bool {
        !self.is_empty() && self.at_or_below().all(|owner| owner.class == OwnerClass::Ours)
    }

    /// Returns the owner to credit with the live value: the last writer other than a config. A person whose edits are
    /// drift goes before any other writer.
    pub fn last_other_writer(&self) -> Option<&'a Owner<'a>> {
        let others = self.at_or_below().filter(|owner| !is_config(owner.name));
        others.max_by_key(|owner| (owner.class == OwnerClass::Person, owner.time))
    }
}
