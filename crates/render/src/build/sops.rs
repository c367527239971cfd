//! Files that SOPS has encrypted.

use std::path::Path;

use desiredconfig_core::manifest::read;
use serde_json::Value;

use crate::{order::Failure, program::Run, workshop::Job};

pub struct Encrypted {
    name: String,
    text: String,
    /// As sops calls it.
    format: &'static str,
}

impl Encrypted {
    /// By the content, since a name may say nothing.
    pub fn detect(bytes: &[u8], name: &str) -> Option<Self> {
        let text = read::text(bytes, name).ok().filter(|text| text.contains("ENC[AES256_GCM,"))?.replace("\r\n", "\n");
        let documents = read::documents(text.as_bytes(), name).unwrap_or_default();
        // A `SopsSecret` is for an operator in the cluster to decrypt.
        let is_encrypted = |value: &&Value| {
            ["mac", "lastmodified"].iter().any(|field| value["sops"][field].is_string())
                && value["kind"] != "SopsSecret"
        };
        let has_line = |start: &str| documents.is_empty() && text.lines().any(|line| line.starts_with(start));
        let format = match documents.iter().map(|document| &document.value).find(is_encrypted) {
            Some(_) if !text.trim_start().starts_with('{') => "yaml",
            Some(value) => {
                let is_wrapped = value["data"].is_string() && value.as_object().is_some_and(|it| it.len() == 2);
                if is_wrapped && Path::new(name).extension().is_none_or(|it| it != "json") { "binary" } else { "json" }
            }
            None if has_line("sops_mac=") => "dotenv",
            None if has_line("[sops]") => "ini",
            None => return None,
        };
        Some(Self { name: name.to_owned(), text, format })
    }
}

/// sops has no network and no home, so these keys are all that it can use. Nothing that it says is passed on.
pub async fn decrypt(job: &Job, age_keys: &[String], file: Encrypted) -> Result<Vec<u8>, Failure> {
    let Encrypted { name, text, format } = file;
    let lines = age_keys.iter().flat_map(|text| text.lines()).map(|line| line.trim_start_matches('\u{feff}').trim());
    // Any other kind of identity names a program to run.
    let keys: Vec<_> = lines.filter(|line| line.starts_with("AGE-SECRET-KEY-")).collect();
    if keys.is_empty() {
        return Err(Failure::lasting(match age_keys {
            [] => format!("{name} is encrypted with SOPS, and the source has no decryption.secretRef with an age key"),
            _ => format!("cannot decrypt {name}: no entry *.agekey in decryption.secretRef holds an age secret key"),
        }));
    }
    let mut run = Run::new("sops", &["decrypt", "--input-type", format, "--output-type", format, "file"]);
    run.files = vec![("file".to_owned(), text.into()), ("keys".to_owned(), keys.join("\n").into())];
    run.set("SOPS_AGE_KEY_FILE", "keys");
    run.set("SOPS_CONFIG", "/dev/null");
    let ended = run.in_turn(job).await?;
    let cause = match ended.code {
        Some(0) => return Ok(ended.stdout),
        Some(128) => "none of the age keys in decryption.secretRef opens it",
        Some(24 | 25 | 51 | 52) => "it fails its MAC check, so it was changed after SOPS encrypted it",
        _ => "it is not a file as SOPS writes them",
    };
    Err(Failure::lasting(format!("cannot decrypt {name}: {cause}")))
}
