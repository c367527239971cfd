//! Reads the values of a kubeconfig's settings as kubectl does.

use anyhow::{Context, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};

/// For kubectl, an empty setting is an absent one.
pub fn non_empty(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|text| !text.is_empty())
}

pub fn non_empty_secret(value: &Option<SecretString>) -> Option<&str> {
    value.as_ref().map(ExposeSecret::expose_secret).filter(|text| !text.is_empty())
}

/// Returns the decoded text of `SETTING-data`, or else the current text of the file that `SETTING` names.
pub fn inline_or_file(setting: &str, data: Option<&str>, path: Option<&str>) -> anyhow::Result<Option<String>> {
    let bytes = if let Some(data) = data {
        let base64: String = data.split_ascii_whitespace().collect();
        BASE64_STANDARD.decode(base64).map_err(|_| anyhow!("{setting}-data is not base64"))?
    } else if let Some(path) = path {
        // The error leaves out the path, because a key may have been pasted in its place.
        std::fs::read(path).with_context(|| format!("cannot read the file that {setting} names"))?
    } else {
        return Ok(None);
    };
    Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
}
