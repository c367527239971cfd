//! Files that SOPS has encrypted.

mod mask;

use std::path::Path;

use desiredconfig_core::manifest::{
    Document,
    read::{self, ReadError},
};
use serde_json::Value;

use crate::{error::RenderError, job::Job, program::Invocation};

/// Every value that sops has encrypted begins with this.
const ENCRYPTED_VALUE: &str = "ENC[AES256_GCM,";

pub struct EncryptedFile {
    name: String,
    text: String,
    /// The file's format, as sops's `--input-type` names it.
    format: &'static str,
}

/// A file's content, with the encrypted form that tells which of its values are secret.
pub struct DecryptedFile {
    pub bytes: Vec<u8>,
    encrypted: EncryptedFile,
}

impl DecryptedFile {
    /// Returns the content with a mask on each value that was encrypted.
    pub fn masked(&self) -> Vec<u8> {
        mask::encrypted_values(&self.bytes, &self.encrypted.text, self.encrypted.format)
    }
}

impl EncryptedFile {
    /// Recognises an encrypted file by its content, since its name may say nothing. It fails for an encrypted file that
    /// is damaged, whose ciphertext would otherwise be used as if it were the content.
    pub fn detect(bytes: &[u8], name: &str) -> Result<Option<Self>, RenderError> {
        let damaged = |error: ReadError| {
            RenderError::permanent(format!("cannot decrypt {name}: it is encrypted with SOPS, but is damaged: {error}"))
        };
        let text = match read::decode_text(bytes, name) {
            Ok(text) => text,
            Err(error) if has_sops_metadata(&String::from_utf8_lossy(bytes), name) => return Err(damaged(error)),
            Err(_) => return Ok(None),
        };
        if !text.contains(ENCRYPTED_VALUE) {
            return Ok(None);
        }
        let text = text.replace("\r\n", "\n");
        let format = match read::documents(text.as_bytes(), name) {
            Ok(documents) if !documents.is_empty() => detect_document_format(&documents, &text, name),
            // What is neither YAML nor JSON may be in one of the other formats.
            parsed => match (detect_line_format(&text), parsed) {
                (None, Err(error)) if has_sops_metadata(&text, name) => return Err(damaged(error)),
                (format, _) => format,
            },
        };
        Ok(format.map(|format| Self { name: name.to_owned(), text, format }))
    }
}

/// Returns whether a file that can't be parsed was written by sops. A chart's README or template may quote such a file,
/// so the metadata must be where sops puts it, in a file of a type that sops writes.
fn has_sops_metadata(text: &str, name: &str) -> bool {
    if !text.contains(ENCRYPTED_VALUE) || text.contains("SopsSecret") {
        return false;
    }
    let start = text.trim_start();
    if start.starts_with('{') && !start.starts_with("{{") {
        return text.contains("\"sops\":");
    }
    match name.rsplit_once('.').map(|(_, extension)| extension) {
        Some("yaml" | "yml") => text.lines().any(|line| line == "sops:"),
        Some("env" | "ini") => detect_line_format(text).is_some(),
        _ => false,
    }
}

fn detect_document_format(documents: &[Document], text: &str, name: &str) -> Option<&'static str> {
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
pub async fn decrypt(job: &Job, age_keys: &[String], file: EncryptedFile) -> Result<DecryptedFile, RenderError> {
    let EncryptedFile { name, text, format } = &file;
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
    invocation.home_files = vec![("file", text.clone().into()), ("keys", secret_keys.join("\n").into())];
    invocation.set_env("SOPS_AGE_KEY_FILE", "keys");
    invocation.set_env("SOPS_CONFIG", "/dev/null");
    let output = invocation.run_in_render_slot(job).await?;
    match output.exit_code {
        0 => Ok(match unwrapped(&output.stdout, &file) {
            Some(bytes) => DecryptedFile { bytes, encrypted: EncryptedFile { format: "binary", ..file } },
            None => DecryptedFile { bytes: output.stdout, encrypted: file },
        }),
        128 => Err(cannot_decrypt("none of the age keys in decryption.secretRef opens it")),
        24 | 25 | 51 | 52 => Err(cannot_decrypt("it fails its MAC check, so it was changed after SOPS encrypted it")),
        _ => Err(cannot_decrypt("it is not a file as SOPS writes them")),
    }
}

/// Returns the content of a JSON or YAML file that sops has encrypted as binary. Until it is decrypted, that looks like
/// a document with the one field `data`. It is taken for a wrapper if that field holds documents itself.
fn unwrapped(decrypted: &[u8], file: &EncryptedFile) -> Option<Vec<u8>> {
    if !matches!(file.format, "json" | "yaml") {
        return None;
    }
    let [Document { value, .. }] = &read::documents(decrypted, "").ok()?[..] else { return None };
    let content = value.as_object().filter(|fields| fields.len() == 1)?.get("data")?.as_str()?;
    let is_structured = match read::documents(content.as_bytes(), "") {
        Ok(documents) => !documents.is_empty(),
        // The reader of manifests takes no list.
        Err(_) => serde_saphyr::from_str::<Vec<serde::de::IgnoredAny>>(content).is_ok_and(|items| !items.is_empty()),
    };
    is_structured.then(|| content.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_encrypted_file_is_refused_and_not_taken_for_plain_text() {
        let yaml = "a: ENC[AES256_GCM,data:x]\nsops:\n  mac: ENC[AES256_GCM,data:y]\n";
        let json = r#"{"data": "ENC[AES256_GCM,data:x]", "sops": {"mac": "y"}}"#;
        let dotenv = "A=ENC[AES256_GCM,data:x]\nsops_mac=y\n";
        let after = |start: &[u8], text: &str| [start, text.as_bytes()].concat();
        let refused = Err(());
        for (name, bytes, expected) in [
            ("whole.yaml", after(b"", yaml), Ok(Some("yaml"))),
            ("whole.bin", after(b"", json), Ok(Some("binary"))),
            ("whole.env", after(b"", dotenv), Ok(Some("dotenv"))),
            ("conflict.yaml", after(b"b: 1\n<<<<<<< HEAD\n", yaml), refused),
            ("latin1.yaml", after(b"# caf\xe9\n", yaml), refused),
            ("latin1.env", after(b"# caf\xe9\n", dotenv), refused),
            ("cut.bin", after(b"", &json[..json.len() - 2]), refused),
            ("README.md", after(b"Usage\n\n- like: this\n```\n", yaml), Ok(None)),
            ("template.yaml", after(b"{{- if .Values.a }}\nkind: SopsSecret\n", yaml), Ok(None)),
            ("logo.png", after(b"\x89PNG", ""), Ok(None)),
        ] {
            let format = EncryptedFile::detect(&bytes, name).map(|file| file.map(|file| file.format));
            assert_eq!(format.map_err(drop), expected, "{name}");
        }
    }
}
