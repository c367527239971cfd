//! Lists the files of the readiness catalogue, so that adding one needs no change to Rust code.

#![allow(clippy::disallowed_methods, reason = "only the library must not read files")]

use std::{env, error::Error, fmt::Write, fs, path::Path};

const PROJECTS_FOLDER: &str = "src/readiness/catalogue/projects";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={PROJECTS_FOLDER}");
    let file_names = yaml_file_names()?;
    let mut code = format!("pub(super) static PROJECT_FILES: [ProjectFile; {}] = [\n", file_names.len());
    for file_name in file_names {
        let path = format!("{PROJECTS_FOLDER}/{file_name}");
        let yaml = fs::read_to_string(&path)?;
        let groups = read_groups(&yaml).ok_or(format!("{path} needs a line such as `groups: [example.com]`"))?;
        let embedded_yaml = format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))");
        writeln!(code, "ProjectFile::new(&{groups:?}, {embedded_yaml}),")?;
    }
    code.push_str("];\n");
    fs::write(Path::new(&env::var("OUT_DIR")?).join("catalogue.rs"), code)?;
    Ok(())
}

fn yaml_file_names() -> Result<Vec<String>, Box<dyn Error>> {
    let mut file_names = Vec::new();
    for entry in fs::read_dir(PROJECTS_FOLDER)? {
        // A name that is not UTF-8 is kept, so that reading the file fails and its rules are not silently left out.
        let file_name = entry?.file_name().to_string_lossy().into_owned();
        if file_name.ends_with(".yaml") {
            file_names.push(file_name);
        }
    }
    file_names.sort();
    Ok(file_names)
}

/// Reads the `groups` line without a YAML parser. A unit test checks that the parser gives the same list.
///
/// The operator parses a file only when it meets an object of one of these groups.
fn read_groups(yaml: &str) -> Option<Vec<&str>> {
    let after_bracket = yaml.lines().find_map(|line| line.strip_prefix("groups: ["))?;
    let (list, _) = after_bracket.split_once(']')?;
    Some(list.split(',').map(|group| group.trim_matches([' ', '\'', '"'])).collect())
}
