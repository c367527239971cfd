//! The Dockerfile.

use testbed::{project_root, tool};

#[test]
fn the_image_has_the_versions_that_are_tested_and_is_not_the_default() {
    let dockerfile = std::fs::read_to_string(project_root().join("Dockerfile")).unwrap();
    for (program, stem) in
        [("helm", "helm-v"), ("kustomize", "kustomize_v"), ("sops", "sops-v"), ("cosign", "cosign/releases/download/v")]
    {
        let path = tool(program);
        let version = path.to_str().unwrap().rsplit('-').nth(1).unwrap();
        assert!(dockerfile.contains(&format!("/{stem}{version}")), "{program} {version}");
    }
    assert_eq!(dockerfile.lines().rfind(|line| line.starts_with("FROM ")), Some("FROM scratch"));
}
