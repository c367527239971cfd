//! Sets command-line flags in a container's `args` or `command`, and puts them back.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::compare::path::{Path, Segment, value_text};

/// Where a flag was, and how it was written, before a patch set it. This is a stored format.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct FlagUndo {
    pub container: String,
    pub flag: String,
    /// The list that has the flag: `args` or `command`.
    pub list: String,
    pub index: usize,
    /// The flag's earlier words. It is empty if the flag was not there.
    pub words: Vec<String>,
}

impl FlagUndo {
    pub fn is_same_flag(&self, other: &Self) -> bool {
        self.container == other.container && self.flag == other.flag
    }
}

/// Returns the path of the named container, in a pod or in any kind with a pod template.
pub fn find_container(object: &Value, name: &str) -> Result<Path, String> {
    const POD_SPECS: [&[&str]; 3] =
        [&["spec", "template", "spec"], &["spec", "jobTemplate", "spec", "template", "spec"], &["spec"]];
    for pod_spec in POD_SPECS {
        for list in ["containers", "initContainers"] {
            let mut path = Path::from_fields(pod_spec);
            path.0.extend([Segment::field(list), Segment::Key(vec![("name".to_owned(), name.to_owned())])]);
            if path.find(object).is_some() {
                return Ok(path);
            }
        }
    }
    Err(format!("it has no container {name:?}"))
}

fn read_words(container: &Value, list: &str) -> Vec<String> {
    container[list].as_array().into_iter().flatten().map(|word| value_text(word).into_owned()).collect()
}

fn write_words(container: &mut Value, list: &str, words: Vec<String>) {
    let Some(container) = container.as_object_mut() else { return };
    if words.is_empty() {
        container.remove(list);
    } else {
        container.insert(list.to_owned(), words.into());
    }
}

/// Returns the position of `--`, or else the length. The words after `--` are not flags of this program.
fn end_of_flags(words: &[String]) -> usize {
    words.iter().position(|word| word == "--").unwrap_or(words.len())
}

/// Says which word after a bare `--flag` is that flag's value.
#[derive(Clone, Copy)]
enum FlagType {
    /// Only `true` or `false` is.
    Boolean,
    /// Any word is, unless it is another flag.
    Valued,
}

/// The words of a flag that were removed from a list.
struct RemovedFlag {
    /// Where the flag's first use was.
    index: usize,
    words: Vec<String>,
}

/// Removes every use of the flag. Returns `None` if there was none.
fn remove_flag(words: &mut Vec<String>, flag: &str, flag_type: FlagType) -> Option<RemovedFlag> {
    let is_use = |word: &String| word.strip_prefix(flag).is_some_and(|rest| rest.is_empty() || rest.starts_with('='));
    let is_value = |word: &String| match flag_type {
        FlagType::Boolean => word == "true" || word == "false",
        FlagType::Valued => !word.starts_with('-'),
    };
    let mut removed = None;
    while let Some(index) = words.iter().take(end_of_flags(words)).position(is_use) {
        let is_bare = words.get(index).is_some_and(|word| word == flag);
        let last = if is_bare && words.get(index + 1).is_some_and(is_value) { index + 1 } else { index };
        let removed = removed.get_or_insert(RemovedFlag { index, words: Vec::new() });
        removed.words.extend(words.drain(index..=last));
    }
    removed
}

/// Returns the list that has the flag, or else one that has other flags, or else `args`.
fn list_for_flag(container: &Value, flag: &str, flag_type: FlagType) -> &'static str {
    let has_flag = |list: &&str| remove_flag(&mut read_words(container, list), flag, flag_type).is_some();
    let has_any_flag = |list: &&str| read_words(container, list).iter().any(|word| word.starts_with("--"));
    let lists = ["args", "command"];
    lists.into_iter().find(has_flag).or_else(|| lists.into_iter().find(has_any_flag)).unwrap_or("args")
}

/// Returns whether the container runs `sh -c SCRIPT` with a script that does not pass its arguments on.
fn runs_script_without_arguments(container: &Value) -> bool {
    let command_line = [read_words(container, "command"), read_words(container, "args")].concat();
    let [program, option, ..] = command_line.as_slice() else { return false };
    let is_shell = ["sh", "bash", "ash", "dash", "zsh"].contains(&program.rsplit('/').next().unwrap_or_default());
    let runs_script = option.starts_with('-') && option.ends_with('c');
    is_shell && runs_script && !command_line.iter().any(|word| word.contains("$@"))
}

/// Sets the flag, or removes it if the value is null. Returns how to undo that, or `None` if nothing changed.
pub fn set(container: &mut Value, name: &str, value: &Value) -> Result<Option<FlagUndo>, String> {
    let flag = if name.starts_with('-') { name.to_owned() } else { format!("--{name}") };
    if flag.trim_start_matches('-').is_empty() || flag.contains('=') || value.is_array() || value.is_object() {
        return Err(format!("options.set: {name:?} must be a flag's name, with a string, a number, a boolean or null"));
    }
    if runs_script_without_arguments(container) {
        let error = "its container runs a shell script, which would not see the flag; patch the script with fields";
        return Err(error.into());
    }
    let flag_type = if matches!(&*value_text(value), "true" | "false") { FlagType::Boolean } else { FlagType::Valued };
    let list = list_for_flag(container, &flag, flag_type);
    let before = read_words(container, list);
    let mut after = before.clone();
    let removed = remove_flag(&mut after, &flag, flag_type);
    let RemovedFlag { index, words } =
        removed.unwrap_or(RemovedFlag { index: end_of_flags(&before), words: Vec::new() });
    if !value.is_null() {
        after.insert(index, format!("{flag}={}", value_text(value)));
    }
    if after == before {
        return Ok(None);
    }
    write_words(container, list, after);
    let container = container["name"].as_str().unwrap_or_default().to_owned();
    Ok(Some(FlagUndo { container, flag, list: list.to_owned(), index, words }))
}

/// Puts the flag's earlier words back: where the flag is now, or else where it was.
pub fn restore(container: &mut Value, undo: &FlagUndo) {
    let mut words = read_words(container, &undo.list);
    let removed = remove_flag(&mut words, &undo.flag, FlagType::Boolean);
    let index = removed.map_or(undo.index, |removed| removed.index).min(words.len());
    words.splice(index..index, undo.words.iter().cloned());
    write_words(container, &undo.list, words);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_flag_is_set_in_place_and_put_back_as_it_was() {
        for (before, value, after) in [
            (json!({"args": ["--v=1", "--x"]}), json!(5), json!({"args": ["--v=5", "--x"]})),
            (json!({"args": ["--v", "1", "--x"]}), json!("5"), json!({"args": ["--v=5", "--x"]})),
            (json!({"args": ["--v", "serve"]}), json!(false), json!({"args": ["--v=false", "serve"]})),
            (json!({"args": ["--vv=1", "--", "--v=2"]}), json!(5), json!({"args": ["--vv=1", "--v=5", "--", "--v=2"]})),
            (json!({"args": ["--a", "--v=1", "--b"]}), json!(null), json!({"args": ["--a", "--b"]})),
            (json!({"command": ["run", "--a"]}), json!(5), json!({"command": ["run", "--a", "--v=5"]})),
            (json!({"command": ["run"]}), json!(5), json!({"command": ["run"], "args": ["--v=5"]})),
        ] {
            let mut container = before.clone();
            let undo = set(&mut container, "v", &value).unwrap().unwrap();
            assert_eq!(container, after);
            assert_eq!(set(&mut container, "--v", &value), Ok(None));
            restore(&mut container, &undo);
            assert_eq!(container, before);
        }
    }

    #[test]
    fn a_shell_script_is_refused() {
        let mut container = json!({"command": ["/bin/sh", "-c"], "args": ["run --v=1"]});
        assert!(set(&mut container, "v", &json!(2)).unwrap_err().contains("shell script"));
    }
}
