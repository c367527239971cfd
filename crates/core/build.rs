//! Lists the files of the readiness catalogue, so that a new one needs no Rust.

#![allow(clippy::disallowed_methods, reason = "only the library must not read files")]

use std::{env, error::Error, fmt::Write, fs, path::Path};

const FOLDER: &str = "src/readiness/catalogue/projects";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={FOLDER}");
    let mut names = Vec::new();
    for entry in fs::read_dir(FOLDER)? {
        names.extend(entry?.file_name().into_string().ok().filter(|name| name.ends_with(".yaml")));
    }
    names.sort();
    let mut code = format!("pub(super) static FILES: [File; {}] = [\n", names.len());
    for name in names {
        let path = format!("/{FOLDER}/{name}");
        let text = fs::read_to_string(Path::new(FOLDER).join(&name))?;
        let groups = groups(&text).ok_or(format!("{FOLDER}/{name} needs a line such as `groups: [example.com]`"))?;
        writeln!(code, "File::new(&{groups:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))),")?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("catalogue.rs"), code + "];\n")?)
}

/// The operator parses a file only when it meets one of these. A unit test holds this reading against YAML's.
fn groups(text: &str) -> Option<Vec<&str>> {
    let (list, _) = text.lines().find_map(|line| line.strip_prefix("groups: ["))?.split_once(']')?;
    Some(list.split(',').map(|group| group.trim_matches([' ', '\'', '"'])).collect())
}
