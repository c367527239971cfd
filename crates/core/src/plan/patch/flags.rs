//! Sets command-line flags in a container's `args` or `command`, and puts them back.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::compare::path::{Path, Segment, text};

/// Where a flag was, and how it was written, before a patch set it.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Former {
    pub container: String,
    pub flag: String,
    /// `args` or `command`.
    pub list: String,
    pub index: usize,
    /// Empty if the flag was not there.
    pub words: Vec<String>,
}

/// The path of the named container, in a pod or in any kind with a pod template.
pub fn find_container(object: &Value, name: &str) -> Result<Path, String> {
    const POD_SPECS: [&[&str]; 3] =
        [&["spec", "template", "spec"], &["spec", "jobTemplate", "spec", "template", "spec"], &["spec"]];
    let candidates = POD_SPECS.iter().flat_map(|pod| ["containers", "initContainers"].map(|list| (pod, list)));
    let mut paths = candidates.map(|(pod, list)| {
        let mut path = Path::of_fields(pod);
        path.0.extend([Segment::field(list), Segment::Key(vec![("name".to_owned(), name.to_owned())])]);
        path
    });
    paths.find(|path| path.find(object).is_some()).ok_or_else(|| format!("it has no container {name:?}"))
}

fn words(container: &Value, list: &str) -> Vec<String> {
    container[list].as_array().into_iter().flatten().map(|word| text(word).into_owned()).collect()
}

fn store(container: &mut Value, list: &str, words: Vec<String>) {
    let Some(container) = container.as_object_mut() else { return };
    match words.is_empty() {
        true => container.remove(list),
        false => container.insert(list.to_owned(), words.into()),
    };
}

/// What follows `--` is not for this program.
fn end_of_flags(words: &[String]) -> usize {
    words.iter().position(|word| word == "--").unwrap_or(words.len())
}

/// Takes every use of the flag out, and gives the place of the first. A bare `--flag` takes the next word as its
/// value, unless the flag is a switch.
fn extract(words: &mut Vec<String>, flag: &str, is_switch: bool) -> Option<(usize, Vec<String>)> {
    let is_use = |word: &String| word.strip_prefix(flag).is_some_and(|rest| rest.is_empty() || rest.starts_with('='));
    let mut found: Option<(usize, Vec<String>)> = None;
    while let Some(index) = words.iter().take(end_of_flags(words)).position(is_use) {
        let is_value =
            |next: &String| if is_switch { next == "true" || next == "false" } else { !next.starts_with('-') };
        let takes_next =
            words.get(index).is_some_and(|word| word == flag) && words.get(index + 1).is_some_and(is_value);
        found.get_or_insert((index, Vec::new())).1.extend(words.drain(index..=index + usize::from(takes_next)));
    }
    found
}

/// Sets the flag, or for a null removes it. Gives what was there if that changed anything.
pub fn set(container: &mut Value, name: &str, value: &Value) -> Result<Option<Former>, String> {
    let flag = if name.starts_with('-') { name.to_owned() } else { format!("--{name}") };
    if flag.trim_start_matches('-').is_empty() || flag.contains('=') || value.is_array() || value.is_object() {
        return Err(format!("options.set: {name:?} must be a flag's name, with a string, a number, a boolean or null"));
    }
    let is_switch = matches!(&*text(value), "true" | "false");
    let has_flag = |list: &&str| extract(&mut words(container, list), &flag, is_switch).is_some();
    let has_any = |list: &&str| words(container, list).iter().any(|word| word.starts_with("--"));
    let lists = ["args", "command"];
    let list = lists.into_iter().find(has_flag).or_else(|| lists.into_iter().find(has_any)).unwrap_or("args");
    let whole = [words(container, "command"), words(container, "args")].concat();
    if let [shell, option, ..] = whole.as_slice()
        && ["sh", "bash", "ash", "dash", "zsh"].contains(&shell.rsplit('/').next().unwrap_or_default())
        && option.starts_with('-')
        && option.ends_with('c')
        && !whole.iter().any(|word| word.contains("$@"))
    {
        return Err(
            "its container runs a shell script, which would not see the flag; patch the script with fields".into()
        );
    }
    let before = words(container, list);
    let mut after = before.clone();
    let (index, former) = extract(&mut after, &flag, is_switch).unwrap_or((end_of_flags(&before), Vec::new()));
    after.splice(index..index, (!value.is_null()).then(|| format!("{flag}={}", text(value))));
    if after == before {
        return Ok(None);
    }
    store(container, list, after);
    let container = container["name"].as_str().unwrap_or_default().to_owned();
    Ok(Some(Former { container, flag, list: list.to_owned(), index, words: former }))
}

pub fn restore(container: &mut Value, former: &Former) {
    let mut words = words(container, &former.list);
    let index = extract(&mut words, &former.flag, true).map_or(former.index, |(index, _)| index).min(words.len());
    words.splice(index..index, former.words.iter().cloned());
    store(container, &former.list, words);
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
            let former = set(&mut container, "v", &value).unwrap().unwrap();
            assert_eq!(container, after);
            assert_eq!(set(&mut container, "--v", &value), Ok(None));
            restore(&mut container, &former);
            assert_eq!(container, before);
        }
    }

    #[test]
    fn a_shell_script_is_refused() {
        let mut container = json!({"command": ["/bin/sh", "-c"], "args": ["run --v=1"]});
        assert!(set(&mut container, "v", &json!(2)).unwrap_err().contains("shell script"));
    }
}
