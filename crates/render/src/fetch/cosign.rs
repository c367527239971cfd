//! Signatures on what is in a registry. Our own client fetches them, and `cosign` checks them with no network.
//!
//! cosign 2 keeps signatures under the tag `sha256-DIGEST.sig`. cosign 3 attaches a Sigstore bundle as a referrer.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{
    context::{FetchContext, FetchGuard},
    digest::parse_digest,
    registry::{Layer, Registry},
    signers::{SIGNERS_SECRET, Signers},
};
use crate::{address::Address, error::RenderError, program::Invocation};

const PAYLOAD_TYPE: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const BUNDLE_TYPE_PREFIX: &str = "application/vnd.dev.sigstore.bundle";
/// A registry without the referrers API lists a bundle under the last of these types.
const REFERRER_TYPE_PREFIXES: [&str; 3] =
    [BUNDLE_TYPE_PREFIX, "application/vnd.dev.cosign.artifact.sig", "application/vnd.oci.empty"];
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const MAX_SIGNATURES: usize = 100;
const MAX_SIGNATURE_BYTES: usize = 256 << 10;

/// A signature whose statement names the digest. Whether it is genuine is for cosign to say.
enum Signature {
    Detached { payload: Vec<u8>, signature: String },
    Bundle(String),
}

#[derive(Clone, Copy)]
enum Place {
    Tag,
    Referrers,
}

/// Fails unless one of the keys has signed the manifest with this digest.
pub async fn verify(fetch: &FetchGuard, address: &Address, digest: &str, signers: &Signers) -> Result<(), RenderError> {
    let digest = parse_digest(digest).ok_or_else(|| RenderError::permanent("the revision has no digest"))?;
    let keys = signers.cosign();
    if keys.is_empty() {
        return Err(RenderError::permanent(format!(
            "{address}@{digest} cannot be verified: {SIGNERS_SECRET} has no entry *.pub with a cosign public key in PEM"
        )));
    }
    let mut cause = "is not signed".to_owned();
    let mut broken_key = None;
    for place in [Place::Tag, Place::Referrers] {
        let (repository, subject) = (address.clone(), digest.clone());
        for signature in fetch.run_blocking(move |context| download(context, &repository, &subject, place)).await? {
            for (name, key) in &keys {
                let mut invocation = signature.invocation(key, &digest);
                invocation.timeout = Some(fetch.time_left()?);
                let output = invocation.run(&fetch.job).await?;
                if output.is_success() {
                    return Ok(());
                }
                if output.stderr.contains("loading public key") {
                    broken_key = Some(name);
                }
                let said = output.stderr.lines().find_map(|line| line.strip_prefix("Error: "));
                cause = format!(
                    "is signed, but by no key in {SIGNERS_SECRET} (cosign: {})",
                    said.unwrap_or(output.stderr.trim())
                );
            }
        }
    }
    let hint = broken_key.map(|name| format!("; {name} is not a key that cosign can read")).unwrap_or_default();
    Err(RenderError::permanent(format!("{address}@{digest} {cause}{hint}")))
}

/// Returns the signatures in one place. It blocks.
fn download(
    context: &FetchContext,
    address: &Address,
    digest: &str,
    place: Place,
) -> Result<Vec<Signature>, RenderError> {
    let mut registry = Registry::new(context, address)?;
    let references = match place {
        Place::Tag => vec![format!("{}.sig", digest.replace(':', "-"))],
        Place::Referrers => {
            let may_be_signature = |kind: &str| REFERRER_TYPE_PREFIXES.iter().any(|prefix| kind.starts_with(prefix));
            let mut referrers = registry.referrers(digest)?;
            referrers.retain(|referrer| referrer.artifact_type.as_deref().is_none_or(may_be_signature));
            referrers.iter().filter_map(|referrer| parse_digest(&referrer.digest)).collect()
        }
    };
    // The newest signatures are the last.
    let mut signatures = Vec::new();
    for reference in references.iter().rev().take(MAX_SIGNATURES) {
        for layer in registry.layers_if_any(reference)?.iter().rev() {
            let is_signature = layer.media_type == PAYLOAD_TYPE || layer.media_type.starts_with(BUNDLE_TYPE_PREFIX);
            if is_signature && signatures.len() < MAX_SIGNATURES && layer.size <= MAX_SIGNATURE_BYTES as u64 {
                signatures.extend(Signature::parse(layer, registry.read(layer)?, digest));
            }
        }
    }
    Ok(signatures)
}

impl Signature {
    /// Returns nothing for a signature of another digest, which anyone could have copied here. The same goes for an
    /// attestation, such as a scan's report, which cosign would accept whatever `--type` says.
    fn parse(layer: &Layer, content: Vec<u8>, digest: &str) -> Option<Self> {
        if content.len() > MAX_SIGNATURE_BYTES {
            return None;
        }
        let document: Value = serde_json::from_slice(&content).ok()?;
        if layer.media_type == PAYLOAD_TYPE {
            let signature = layer.annotations.as_ref()?.get(SIGNATURE_ANNOTATION)?.clone();
            let is_for_digest = document["critical"]["image"]["docker-manifest-digest"] == digest;
            return is_for_digest.then_some(Self::Detached { payload: content, signature });
        }
        let envelope = &document["dsseEnvelope"];
        let statement: Value =
            serde_json::from_slice(&BASE64_STANDARD.decode(envelope["payload"].as_str()?).ok()?).ok()?;
        let names_digest = |subject: &Value| subject["digest"]["sha256"].as_str() == digest.strip_prefix("sha256:");
        if statement["predicateType"] != SIGNATURE_PREDICATE
            || !statement["subject"].as_array()?.iter().any(names_digest)
        {
            return None;
        }
        // cosign gets only the envelope that was read here. Log entries and timestamps would need Sigstore's roots.
        let bundle = json!({
            "mediaType": format!("{BUNDLE_TYPE_PREFIX}.v0.3+json"),
            "verificationMaterial": {"publicKey": {"hint": "key"}},
            "dsseEnvelope": envelope,
        });
        Some(Self::Bundle(bundle.to_string()))
    }

    fn invocation(&self, key: &str, digest: &str) -> Invocation {
        let mut invocation;
        match self {
            Self::Detached { payload, signature } => {
                invocation = Invocation::new("cosign", &["verify-blob", "--signature=signature", "payload"]);
                invocation.home_files = vec![("payload", payload.clone()), ("signature", signature.clone().into())];
            }
            Self::Bundle(bundle) => {
                let digest = format!("--digest={}", digest.trim_start_matches("sha256:"));
                let arguments = ["verify-blob-attestation", "--bundle=bundle", "--digestAlg=sha256", &digest];
                invocation = Invocation::new("cosign", &arguments);
                invocation.add_argument(format!("--type={SIGNATURE_PREDICATE}"));
                invocation.home_files = vec![("bundle", bundle.clone().into())];
            }
        }
        invocation.add_argument("--key=key.pub");
        invocation.add_argument("--insecure-ignore-tlog");
        invocation.home_files.push(("key.pub", key.into()));
        invocation
    }
}
