//! The entries of `helm.valuesFrom`. Those in the cluster are part of the spec to render, and files are read by each render.

use desiredconfig_core::{
    api::{Source, ValuesSource},
    manifest::sources::source::StoredSource,
    model::{
        Error, Stall,
        inputs::{InputKind, InputRef},
    },
    source::{
        InputValues,
        chart::{TargetPath, Values},
    },
};
use desiredconfig_render::{Location, Remote, Rendered};

use super::entry::{git_location, source_error, texts};

const MAX_FILES: usize = 100;

#[derive(Clone, PartialEq)]
pub(super) enum ValuesEntry {
    /// It has come from a ConfigMap, a Secret or the spec.
    Stored(Values),
    File(ValuesFile),
}

#[derive(Clone, PartialEq)]
pub(super) struct ValuesFile {
    /// The entry's position in `valuesFrom`.
    pub position: usize,
    /// It is relative to the chart, or with a leading `/` to the root.
    pub name: String,
    /// It is `None` for the revision that has the chart.
    pub remote: Option<Remote>,
    pub is_optional: bool,
}

impl ValuesEntry {
    pub fn remote(&self) -> Option<&Remote> {
        self.file()?.remote.as_ref()
    }

    pub fn file(&self) -> Option<&ValuesFile> {
        match self {
            Self::File(file) => Some(file),
            Self::Stored(_) => None,
        }
    }
}

/// Returns the entries in their order, without the optional objects and keys that do not exist.
pub(super) fn entries(source: &Source, own: &Remote, inputs: &InputValues) -> Result<Vec<ValuesEntry>, Error> {
    let mut entries = Vec::new();
    for (position, entry) in source.helm.iter().flat_map(|helm| &helm.values_from).enumerate() {
        let locate = |error: Error| error.context(format_args!("helm.valuesFrom[{position}]"));
        if let Some(input) = InputRef::of_values(entry) {
            entries.extend(stored_values(entry, &input, inputs).map_err(locate)?.into_iter().map(ValuesEntry::Stored));
        } else if let Some(text) = &entry.text {
            entries.push(ValuesEntry::Stored(Values::File { text: text.clone(), is_secret: false }));
        } else if let Some(name) = &entry.file {
            let is_from_root = entry.git.is_some() && !name.starts_with('/');
            let name = if is_from_root { format!("/{name}") } else { name.clone() };
            let remote = remote_of(entry, own, inputs).map_err(locate)?;
            entries.push(ValuesEntry::File(ValuesFile { position, name, remote, is_optional: entry.optional }));
        }
    }
    if entries.iter().filter_map(ValuesEntry::file).count() > MAX_FILES {
        return Err(Error::new(Stall::InvalidSpec, format!("helm.valuesFrom names more than {MAX_FILES} files")));
    }
    Ok(entries)
}

fn unusable(why: String) -> Error {
    Error::new(Stall::InvalidSource, why)
}

fn stored_values(entry: &ValuesSource, input: &InputRef, inputs: &InputValues) -> Result<Vec<Values>, Error> {
    let path = entry.target_path.as_deref().map(str::parse::<TargetPath>).transpose();
    let path = path.map_err(|why| Error::new(Stall::InvalidSpec, why))?;
    if entry.optional {
        let object = inputs.parse(input).map_err(unusable)?;
        let has_key = |stored: StoredSource| entry.key().is_none_or(|key| stored.keys().contains(key));
        if !StoredSource::of_input(input, None, Some(&object)).is_ok_and(has_key) {
            return Ok(Vec::new());
        }
    }
    let is_secret = input.kind == InputKind::Secret;
    let values = |text| match path.clone() {
        // A text in quotes is taken as a string, with nothing trimmed.
        Some(path) if entry.literal => Values::Single { path, text: format!("\"{text}\""), is_secret },
        Some(path) => Values::Single { path, text, is_secret },
        None => Values::File { text, is_secret },
    };
    Ok(texts(inputs, input, entry.key()).map_err(unusable)?.into_values().map(values).collect())
}

/// The source's own repository at its own ref is no other remote, so the chart and the file are of one commit.
fn remote_of(entry: &ValuesSource, own: &Remote, inputs: &InputValues) -> Result<Option<Remote>, Error> {
    let Some(git) = &entry.git else { return Ok(None) };
    let location = git_location(git).map_err(|why| Error::new(Stall::InvalidSpec, why))?;
    // This also refuses an invalid URL, which has no repository to compare.
    let mut remote = own.leading_to(location).map_err(source_error)?;
    if let (Location::Git { at, .. }, Location::Git { at: own_at, .. }) = (&remote.location, &own.location)
        && at == own_at
        && remote.location.repository() == own.location.repository()
    {
        return Ok(None);
    }
    if let Some(secret) = &entry.secret_ref {
        remote.credential = texts(inputs, &InputRef::of_secret(secret), None).map_err(unusable)?;
    }
    Ok(Some(remote))
}

impl ValuesFile {
    /// A pattern gives several files, each under its name and the file's path.
    pub fn values_in(&self, answer: &Rendered) -> Option<Vec<Values>> {
        let own = answer.files.iter().find(|file| file.name == self.name)?;
        let prefix = format!("{}: ", self.name);
        let matches = answer.files.iter().filter(|file| file.name.starts_with(&prefix));
        let values = std::iter::once(own).chain(matches).map(|file| {
            let text = file.text.clone();
            match answer.masked_files.iter().flatten().find(|masked| masked.name == file.name) {
                Some(masked) => Values::Decrypted { text, masked: masked.text.clone() },
                None => Values::File { text, is_secret: file.is_secret },
            }
        });
        Some(values.collect())
    }

    pub fn missing(&self) -> String {
        let place = match &self.remote {
            Some(remote) => remote.location.redacted_url(),
            None if self.name.starts_with('/') => "the source".to_owned(),
            None => "the chart's folder".to_owned(),
        };
        format!("the file {} was not found in {place}", self.name.trim_start_matches('/'))
    }
}
