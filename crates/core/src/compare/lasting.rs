//! What the server does not take back: the size of a volume claim, and a Service's lack of an address.

use serde_json::Value;

use super::{
    owners::Owners,
    path::Path,
    quantity::Quantity,
    quirks::is_kind,
    suspect::{Cause, Suspect},
};

fn size_path() -> Path {
    Path::of_fields(&["spec", "resources", "requests", "storage"])
}

pub fn is_claim(object: &Value) -> bool {
    is_kind(object, "v1", "PersistentVolumeClaim")
}

/// The declared and the live size of a claim that asks for more than its manifest does.
pub fn growth<'a>(manifest: &'a Value, live: &'a Value) -> Option<(&'a Value, &'a Value)> {
    let path = is_claim(live).then(size_path)?;
    let (declared, size) = (path.find(manifest)?, path.find(live)?);
    Quantity::of(size)?.exceeds(Quantity::of(declared)?).then_some((declared, size))
}

/// The manifest with the size that the claim has grown to, if it has.
pub(super) fn grown(manifest: &Value, live: &Value, owners: Owners) -> Option<Value> {
    let (declared, size) = growth(manifest, live)?;
    // The server lets a request that the volume never reached be lowered, and the config's own is the config's to lower.
    let capacity = Quantity::of(&live["status"]["capacity"]["storage"]);
    let is_unmet = capacity.zip(Quantity::of(declared)).is_some_and(|(capacity, declared)| declared.exceeds(capacity));
    if is_unmet && owners.at(&size_path()).are_only_ours() {
        return None;
    }
    let mut manifest = manifest.clone();
    size_path().find_mut(&mut manifest)?.clone_from(size);
    Some(manifest)
}

/// Whether the comparison would drop `clusterIP: None`. The server takes that write, and puts the value back as it
/// does an address that it allocated. But any address does for a manifest that names none, and no address does not.
pub(super) fn drops_headless(suspects: &[Suspect], body: &Value, live: &Value) -> bool {
    const FIELDS: [&str; 2] = ["clusterIP", "clusterIPs"];
    let is_dropped = |suspect: &Suspect| {
        suspect.cause == Cause::Undeclared && FIELDS.iter().any(|name| suspect.path == Path::of_fields(&["spec", name]))
    };
    is_kind(live, "v1", "Service")
        && live["spec"]["clusterIP"] == "None"
        && body["spec"]["type"] != "ExternalName"
        && FIELDS.iter().all(|name| body["spec"][name].is_null())
        && suspects.iter().any(is_dropped)
}
