//! The *undo Secret* holds the values that one config's patches have replaced in another Secret. An annotation must not,
//! since `kubectl describe` and audit logs show those.
//!
//! It lies beside the patched Secret, and the config's identity writes it. That write comes before the patch and keeps
//! every value that the stored undo record names, so no crash can leave a record without its values.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};

use super::undo::Undo;
use crate::{
    api::names,
    model::{ConfigId, Error, ObjectKey, Stall, hash::digest},
    plan::write::Write,
};

/// The undo Secret as the server has it or lacks it, or why that is not known.
pub type UndoSecret = Result<Option<Value>, Error>;

/// Returns the key of the undo Secret for a patch's target, if that is a Secret. Clusters hold Secrets of this name, so
/// the method must stay. The name has no UID in it, so that a config that is restored from a backup finds it.
pub fn key(config: &ConfigId, target: &ObjectKey) -> Option<ObjectKey> {
    let name = || format!("desiredconfig-undo-{}", digest(&[&config.namespace, &config.name, &target.name])).into();
    target.of.is("", "Secret").then(|| ObjectKey { name: name(), ..target.clone() })
}

impl Undo {
    /// Whether the record names values in the undo Secret.
    pub fn has_saved_values(&self) -> bool {
        self.fields.iter().any(|field| field.saved_as.is_some())
    }

    /// Whether the record has earlier values that only the undo Secret may hold.
    pub fn has_secret_values(&self) -> bool {
        self.fields.iter().any(|field| field.was_secret && field.earlier_value.is_some())
    }

    /// Whether the record is of a patch that replaced secret values without saving them.
    pub fn has_lost_values(&self) -> bool {
        self.fields.iter().any(|field| field.was_secret && field.saved_as.is_none())
    }

    /// Fills in the saved values. Fails if one is missing, since going on without it would leave the patch on for good.
    pub fn load_values(&mut self, undo_secret: &UndoSecret) -> Result<(), Error> {
        let undo_secret = undo_secret.as_ref().map_err(Error::clone)?.as_ref().unwrap_or(&Value::Null);
        let lost = || {
            let message = format!(
                "the Secret of the type {} that held the values which the patch replaced is gone or was changed. Restore \
                 it, or remove the annotation {}… to give those values up",
                names::UNDO_SECRET_TYPE,
                names::UNDO_PREFIX
            );
            Error::new(Stall::Conflict, message)
        };
        for field in &mut self.fields {
            if let Some(name) = &field.saved_as {
                field.earlier_value = Some(decode(&undo_secret["data"][name]).ok_or_else(lost)?);
            }
        }
        Ok(())
    }

    /// Gives each secret value its place in the undo Secret, which is `live`. Returns the write that must come before
    /// this record replaces `stored`, unless the undo Secret has every value already.
    pub fn save_values(&mut self, stored: &Self, key: &ObjectKey, live: Option<&Value>) -> Option<Write> {
        let mut data = live.and_then(|live| live["data"].as_object()).cloned().unwrap_or_default();
        let mut has_new_value = false;
        for field in self.fields.iter_mut().filter(|field| field.was_secret) {
            let Some(value) = &field.earlier_value else { continue };
            let encoded = Value::from(BASE64_STANDARD.encode(value.to_string()));
            let known_name = data.iter().find(|(_, saved)| **saved == encoded).map(|(name, _)| name.clone());
            has_new_value |= known_name.is_none();
            let name = known_name.unwrap_or_else(|| unused_name(&data));
            data.insert(name.clone(), encoded);
            field.saved_as = Some(name);
        }
        if !has_new_value {
            return None;
        }
        data.retain(|name, _| self.fields.iter().chain(&stored.fields).any(|it| it.saved_as.as_ref() == Some(name)));
        let Some(Value::Object(live)) = live else {
            let metadata = json!({"namespace": &*key.namespace, "name": &*key.name});
            let type_ = names::UNDO_SECRET_TYPE;
            return Some(Write::Create(
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": type_, "data": data}),
            ));
        };
        let mut target = live.clone();
        target.insert("data".to_owned(), data.into());
        Some(Write::Patch(target.into()))
    }
}

fn decode(saved: &Value) -> Option<Value> {
    serde_json::from_slice(&BASE64_STANDARD.decode(saved.as_str()?).ok()?).ok()
}

fn unused_name(data: &Map<String, Value>) -> String {
    // The range has one number more than there are names.
    (0..=data.len()).map(|number| number.to_string()).find(|name| !data.contains_key(name)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{fixtures::owner, patch::undo::FieldUndo};

    fn replacing(value: &str) -> Undo {
        let mut undo = Undo::default();
        let path = ".data.password".to_owned();
        undo.fields.push(FieldUndo { path, earlier_value: Some(value.into()), was_secret: true, saved_as: None });
        undo
    }

    /// Saves the record's values, and returns the record as it is read back from the annotation.
    fn save(mut undo: Undo, stored: &Undo, undo_secret: &mut Option<Value>) -> Undo {
        let key = ObjectKey::new("v1", "Secret", "n", "undo");
        if let Some(Write::Create(body) | Write::Patch(body)) = undo.save_values(stored, &key, undo_secret.as_ref()) {
            *undo_secret = Some(body);
        }
        assert!(undo.save_values(stored, &key, undo_secret.as_ref()).is_none(), "it is written twice");
        let mut patched = json!({"metadata": {}});
        undo.store(&mut patched, &owner("us"));
        assert!(!patched.to_string().contains("canary"), "{patched}");
        Undo::read(&patched, &owner("us")).unwrap()
    }

    fn reverted(mut undo: Undo, undo_secret: &Option<Value>) -> Result<Value, Error> {
        let mut secret = json!({"data": {"password": "patched"}});
        undo.load_values(&Ok(undo_secret.clone()))?;
        undo.revert(&mut secret);
        Ok(secret["data"]["password"].take())
    }

    #[test]
    fn the_undo_secret_has_the_values_of_the_stored_record_and_of_the_next() {
        let mut undo_secret = None;
        let first = save(replacing("canary-1"), &Undo::default(), &mut undo_secret);
        let second = save(replacing("canary-2"), &first, &mut undo_secret);
        assert_eq!(reverted(first, &undo_secret), Ok("canary-1".into()), "the patch may never have followed");
        assert_eq!(reverted(second.clone(), &undo_secret), Ok("canary-2".into()));
        let third = save(replacing("canary-3"), &second, &mut undo_secret);
        assert_eq!(undo_secret.unwrap()["data"].as_object().unwrap().len(), 2);
        assert!(reverted(third, &None).unwrap_err().is(Stall::Conflict));
    }

    #[test]
    fn a_value_that_was_never_saved_leaves_the_patch_on() {
        let undo: Undo = serde_json::from_str(r#"{"fields": [{"path": ".data.password", "stays": true}]}"#).unwrap();
        assert!(undo.has_lost_values() && !undo.has_saved_values());
        assert_eq!(reverted(undo, &None), Ok("patched".into()));
    }
}
