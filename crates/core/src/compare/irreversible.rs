//! What the server does not undo: the growth of a PersistentVolumeClaim, and a Service's being headless.

use serde_json::Value;

use super::{
    owners::Owners,
    path::Path,
    quantity::Quantity,
    quirks::is_kind,
    suspect::{Cause, Suspect},
};

fn size_path() -> Path {
    Path::from_fields(&["spec", "resources", "requests", "storage"])
}

/// Whether the object is a PersistentVolumeClaim.
pub fn is_volume_claim(object: &Value) -> bool {
    is_kind(object, "v1", "PersistentVolumeClaim")
}

/// The sizes of a claim that requests more storage than its manifest does.
pub struct ClaimGrowth<'a> {
    pub declared_size: &'a Value,
    pub live_size: &'a Value,
}

/// Returns both sizes if the object is a claim that has grown past its manifest.
pub fn claim_growth<'a>(manifest: &'a Value, live: &'a Value) -> Option<ClaimGrowth<'a>> {
    if !is_volume_claim(live) {
        return None;
    }
    let path = size_path();
    let declared_size = path.find(manifest)?;
    let live_size = path.find(live)?;
    if is_larger(live_size, declared_size) { Some(ClaimGrowth { declared_size, live_size }) } else { None }
}

/// Returns the manifest with the size that the claim has grown to, or `None` if the declared size stands.
pub(super) fn with_grown_size(manifest: &Value, live: &Value, owners: &Owners) -> Option<Value> {
    let ClaimGrowth { declared_size, live_size } = claim_growth(manifest, live)?;
    // The server allows lowering a request that the volume never reached. The config does so only for its own request.
    let may_be_lowered = is_larger(declared_size, &live["status"]["capacity"]["storage"]);
    if may_be_lowered && owners.clone().at(&size_path()).are_only_ours() {
        return None;
    }
    let mut manifest = manifest.clone();
    size_path().find_mut(&mut manifest)?.clone_from(live_size);
    Some(manifest)
}

/// Whether both values are quantities, and `size` is the larger.
fn is_larger(size: &Value, other: &Value) -> bool {
    match (Quantity::from_value(size), Quantity::from_value(other)) {
        (Some(size), Some(other)) => size.exceeds(other),
        _ => false,
    }
}

/// Whether the comparison would drop `clusterIP: None`.
///
/// The server accepts that write and puts the value back, as it does with an address that it allocated. A manifest that
/// names no address is satisfied by any address, but not by a headless Service.
pub(super) fn drops_headless(suspects: &[Suspect], body: &Value, live: &Value) -> bool {
    const ADDRESS_FIELDS: [&str; 2] = ["clusterIP", "clusterIPs"];
    let is_headless = is_kind(live, "v1", "Service") && live["spec"]["clusterIP"] == "None";
    if !is_headless {
        return false;
    }
    let wants_any_address =
        body["spec"]["type"] != "ExternalName" && ADDRESS_FIELDS.iter().all(|name| body["spec"][name].is_null());
    let removes_address = |suspect: &Suspect| {
        suspect.cause == Cause::Undeclared
            && ADDRESS_FIELDS.iter().any(|name| suspect.path == Path::from_fields(&["spec", name]))
    };
    wants_any_address && suspects.iter().any(removes_address)
}
