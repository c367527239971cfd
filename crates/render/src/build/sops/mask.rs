//! Masks the values of a decrypted file that SOPS had encrypted. Those that it left in the open stay.

use std::collections::HashSet;

use desiredconfig_core::manifest::{
    read,
    secret_fields::{mask, mask_bytes, mask_secret, mask_text},
    yaml,
};
use serde_json::Value;

/// What names an object. `sops --encrypt` with no further options encrypts these along with all else.
const IDENTITY_POINTERS: [&str; 4] = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];

/// `format` is as sops names it. Where the two forms of the file cannot be matched, all of it is masked.
pub fn encrypted_values(plain: &[u8], encrypted: &str, format: &str) -> Vec<u8> {
    let masked = match format {
        "yaml" => mask_documents(plain, encrypted)
            .map(|all| all.iter().map(yaml::to_string).collect::<Vec<_>>().join("---\n")),
        "json" => mask_documents(plain, encrypted).map(|all| all.iter().map(Value::to_string).collect()),
        "dotenv" | "ini" => str::from_utf8(plain).ok().map(|plain| mask_lines(plain, encrypted)),
        _ => None,
    };
    masked.map_or_else(|| mask_bytes(plain), String::into_bytes)
}

fn mask_documents(plain: &[u8], encrypted: &str) -> Option<Vec<Value>> {
    let plain = read::documents(plain, "").ok()?;
    let encrypted = read::documents(encrypted.as_bytes(), "").ok()?;
    if plain.len() != encrypted.len() {
        return None;
    }
    Some(plain.iter().zip(&encrypted).map(|(plain, encrypted)| mask_document(&plain.value, &encrypted.value)).collect())
}

fn mask_document(plain: &Value, encrypted: &Value) -> Value {
    let mut masked = plain.clone();
    mask_differences(&mut masked, encrypted);
    // Whoever encrypts even the kind has not singled out the name as a secret, and the object needs both to be applied.
    let is_manifest = plain["apiVersion"].is_string() && plain["metadata"]["name"].is_string();
    if is_manifest && plain["kind"] != encrypted["kind"] {
        for pointer in IDENTITY_POINTERS {
            if let (Some(value), Some(original)) = (masked.pointer_mut(pointer), plain.pointer(pointer)) {
                value.clone_from(original);
            }
        }
    }
    // Masked base64 of a binary value need not be valid, unless it is masked in its decoded form.
    if plain["kind"] == "Secret" && plain["data"].is_object() && plain["data"] != encrypted["data"] {
        let mut secret = plain.clone();
        mask_secret(&mut secret);
        masked["data"] = secret["data"].take();
    }
    masked
}

/// A value that is the same in the encrypted file is no secret.
fn mask_differences(plain: &mut Value, encrypted: &Value) {
    match plain {
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| mask_differences(field, &encrypted[name])),
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(index, item)| mask_differences(item, &encrypted[index]));
        }
        _ if plain == encrypted => {}
        _ => mask(plain),
    }
}

fn mask_lines(plain: &str, encrypted: &str) -> String {
    let open_lines: HashSet<_> = encrypted.lines().collect();
    let mut masked = String::new();
    for line in plain.lines() {
        let (mark, comment) = line.split_at(usize::from(line.starts_with(['#', ';'])));
        masked += &match line.split_once('=') {
            _ if line.is_empty() || open_lines.contains(line) => line.to_owned(),
            Some((key, value)) if mark.is_empty() => format!("{key}={}", mask_text(value)),
            _ => format!("{mark}{}", mask_text(comment)),
        };
        masked.push('\n');
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_encrypted_values_of_a_file_are_masked() {
        let manifest = |kind: &str, name: &str, value: &str| {
            format!(
                r#"{{"apiVersion":"v1","data":{{"a":"{value}","b":"open"}},"kind":"{kind}","metadata":{{"name":"{name}"}}}}"#
            )
        };
        let plain = manifest("ConfigMap", "web", "hunter2");
        for (format, plain, encrypted, expected) in [
            ("json", &*plain, &*manifest("ConfigMap", "web", "ENC"), &*manifest("ConfigMap", "web", "rkxjbh1")),
            ("json", &plain, &manifest("ENC", "ENC", "ENC"), &manifest("ConfigMap", "web", "rkxjbh1")),
            ("json", &plain, &manifest("ConfigMap", "ENC", "hunter2"), &manifest("ConfigMap", "mbe", "hunter2")),
            ("yaml", "a: 1\n---\nb: 1\n", "a: ENC\n---\nb: 1\n", "a: 2\n---\nb: 1\n"),
            ("yaml", "a: 1\n", "a: 1\n---\nb: 1\n", "d: 2\n"),
            ("dotenv", "#a=1\nA=hunter2\nB=open\n", "#ENC\nA=ENC\nB=open\n", "#d=2\nA=rkxjbh1\nB=open\n"),
            ("binary", "hunter2", "hunter2", "rkxjbh1"),
        ] {
            assert_eq!(String::from_utf8(encrypted_values(plain.as_bytes(), encrypted, format)).unwrap(), expected);
        }
    }
}
