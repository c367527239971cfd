//! Files that SOPS has encrypted.

use std::path::Path;

use desiredconfig_core::manifest::read;
use serde_json::Value;

use crate::{error::RenderError, job::Job, program::Invocation};

pub struct EncryptedFile {
    name: String,
    text: String,
    /// The file's format, as sops's `--input-type` names it.
    format: &'static str,
}

impl EncryptedFile {
    /// Recognises an encrypted file by its content, since its name may say nothing.
    pub fn detect(bytes: &[u8], name: &str) -> Option<Self> {
        // sops writes only text, so a file that is no text is not encrypted.
        let text = read::decode_text(bytes, name).ok()?;
        if !text.contains("ENC[AES256_GCM,") {
            return None;
        }
        let text = text.replace("\r\n", "\n");
        let format = detect_format(&text, name)?;
        Some(Self { name: name.to_owned(), text, format })
    }
}

fn detect_format(text: &str, name: &str) -> Option<&'static str> {
    let documents = match read::documents(text.as_bytes(), name) {
        Ok(documents) if !documents.is_empty() => documents,
        // What is neither YAML nor JSON may be in one of the other formats.
        _ => return detect_line_format(text),
    };
    let encrypted = documents.iter().map(|document| &document.value).find(|value| is_encrypted_document(value))?;
    if !text.trim_start().starts_with('{') {
        return Some("yaml");
    }
    // sops wraps a file of any other format in JSON, with the fields `data` and `sops`.
    let is_wrapper = encrypted["data"].is_string() && encrypted.as_object().is_some_and(|fields| fields.len() == 2);
    let is_named_json = Path::new(name).extension().is_some_and(|extension| extension == "json");
    Some(if is_wrapper && !is_named_json { "binary" } else { "json" })
}

fn detect_line_format(text: &str) -> Option<&'static str> {
    let has_line = |start: &str| text.lines().any(|line| line.starts_with(start));
    if has_line("sops_mac=") {
        Some("dotenv")
    } else if has_line("[sops]") {
        Some("ini")
    } else {
        None
    }
}

fn is_encrypted_document(document: &Value) -> bool {
    let has_metadata = document["sops"]["mac"].is_string() || document["sops"]["lastmodified"].is_string();
    // A `SopsSecret` is for an operator in the cluster to decrypt.
    has_metadata && document["kind"] != "SopsSecret"
}

/// sops has no network and an empty home, so it can use only these keys. Its error output is never passed on.
pub async fn decrypt(job: &Job, age_keys: &[String], file: EncryptedFile) -> Result<Vec<u8>, RenderError> {
    let EncryptedFile { name, text, format } = file;
    if age_keys.is_empty() {
        let cause = "the source has no decryption.secretRef with an age key";
        return Err(RenderError::permanent(format!("{name} is encrypted with SOPS, and {cause}")));
    }
    let cannot_decrypt = |cause: &str| RenderError::permanent(format!("cannot decrypt {name}: {cause}"));
    let lines = age_keys.iter().flat_map(|text| text.lines()).map(|line| line.trim_start_matches('\u{feff}').trim());
    // Any other kind of age identity names a plugin, which is a program to run.
    let secret_keys: Vec<_> = lines.filter(|line| line.starts_with("AGE-SECRET-KEY-")).collect();
    if secret_keys.is_empty() {
        return Err(cannot_decrypt("no entry *.agekey in decryption.secretRef holds an age secret key"));
    }
    let mut invocation = Invocation::new("sops", &["decrypt", "--input-type", format, "--output-type", format, "file"]);
    invocation.home_files = vec![("file", text.into()), ("keys", secret_keys.join("\n").into())];
    invocation.set_env("SOPS_AGE_KEY_FILE", "keys");
    invocation.set_env("SOPS_CONFIG", "/dev/null");
    let output = invocation.run_in_render_slot(job).await?;
    match output.exit_code {
        0 => Ok(output.stdout),
        128 => Err(cannot_decrypt("none of the age keys in decryption.secretRef opens it")),
        24 | 25 | 51 | 52 => Err(cannot_decrypt("it fails its MAC check, so it was changed after SOPS encrypted it")),
        _ => Err(cannot_decrypt("it is not a file as SOPS writes them")),
    }
}
