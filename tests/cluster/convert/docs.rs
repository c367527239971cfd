use desiredconfig_core::convert::field_tables;

const MARK: &str =
    "<!-- The rest is generated. Renew it with UPDATE_DOCS=1 cargo test --test cluster convert::docs -->\n";

#[test]
fn the_tables_of_fields_are_those_of_the_code() {
    let path = testbed::project_root().join("docs/reference/flux-and-argo.md");
    let text = std::fs::read_to_string(&path).unwrap();
    let expected = format!("{}{MARK}{}", text.split_once(MARK).unwrap().0, field_tables());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &expected).unwrap();
    }
    assert!(std::fs::read_to_string(&path).unwrap() == expected, "the page is stale: {MARK}");
}
