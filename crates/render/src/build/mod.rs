//! From a path in a tree to manifests.
//!
//! Plain files are read here. Helm and kustomize never see the tree: each gets a *stage*, a new folder with copies of
//! just the files that it needs, decrypted.

mod dependencies;
mod helm;
mod kustomize;
mod references;
mod said;
mod sops;
mod stage;
mod survey;

use std::path::PathBuf;

use self::survey::Part;
use super::{
    fetch::Fetch,
    order::{Failure, File, Release, Rendered},
    tree::{Node, Tree},
    workshop::Job,
};

pub struct Build<'a> {
    pub job: Job,
    pub tree: Tree,
    pub release: &'a Release,
    pub age_keys: &'a [String],
    /// For a chart's dependencies.
    pub fetch: &'a Fetch,
}

impl Build<'_> {
    pub async fn path(&self, folder: Node, path: PathBuf) -> Result<Rendered, Failure> {
        let (tree, limits) = (self.tree.clone(), self.job.limits());
        let parts = self.job.read(move || survey::parts(&tree, &tree.require(&folder, path)?, limits)).await?;
        let (mut files, mut others, mut is_chart, mut size) = (Vec::new(), Vec::new(), false, 0);
        for part in parts {
            let file = match part {
                Part::Plain(file) => file,
                Part::Encrypted(file, encrypted) => {
                    let text = text(&sops::decrypt(&self.job, self.age_keys, encrypted).await?, &file.name)?;
                    File { text, is_secret: true, ..file }
                }
                Part::Kustomization(folder) => Box::pin(kustomize::build(self, folder)).await?,
                Part::Chart(folder) => {
                    let (file, again) = Box::pin(helm::render(self, folder)).await?;
                    others.extend((again != file.text).then_some((files.len(), again)));
                    is_chart = true;
                    file
                }
            };
            size += file.text.len() as u64;
            if size > limits.output {
                return Err(limits.past_output("the sum of its manifests"));
            }
            files.push(file);
        }
        let mut again = (!others.is_empty()).then(|| files.clone());
        if let Some(again) = &mut again {
            others.into_iter().for_each(|(index, text)| again[index].text = text);
        }
        Ok(Rendered { files, again, is_chart })
    }
}

fn text(bytes: &[u8], name: &str) -> Result<String, Failure> {
    let text =
        desiredconfig_core::manifest::read::text(bytes, name).map_err(|error| Failure::lasting(error.to_string()))?;
    Ok(text.into_owned())
}

/// The first document of a file such as `Chart.yaml`, or null.
fn settings(bytes: &[u8], name: &str) -> Result<serde_json::Value, Failure> {
    let documents =
        desiredconfig_core::manifest::read::documents(bytes, name).map_err(|it| Failure::lasting(it.to_string()))?;
    Ok(documents.into_iter().next().map(|document| document.value).unwrap_or_default())
}
