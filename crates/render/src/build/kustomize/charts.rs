//! Stages the charts of `helmCharts`. kustomize then finds each as a local chart, and runs Helm on it by itself.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{
    fields::{get, set, strings_at, take},
    remotes::{EntryKind, RemoteEntry},
    stager::{Place, Stager, folder_for},
};
use crate::{
    error::RenderError,
    protocol::Location,
    tree::{Walk, normalize},
};

const DEFAULT_CHART_HOME: &str = "charts";
/// Helm's `--devel` stands for this range.
const ANY_VERSION_OR_PRERELEASE: &str = ">0.0.0-0";

impl Stager {
    pub fn follow_helm_charts(&mut self, folder: &Place, kustomization: &mut Value) -> Result<(), RenderError> {
        if !get(kustomization, "helmChartInflationGenerator").is_null() {
            return Err(RenderError::permanent("helmChartInflationGenerator is deprecated; write helmCharts instead"));
        }
        let Some(mut charts) = get(kustomization, "helmCharts").as_array().cloned() else { return Ok(()) };
        let home = chart_home(get(kustomization, "helmGlobals"))?;
        for chart in &mut charts {
            self.follow_chart(folder, home.as_deref(), chart).map_err(|error| error.context("helmCharts"))?;
        }
        set(kustomization, "helmCharts", charts.into());
        set(kustomization, "helmGlobals", json!({"chartHome": "."}));
        Ok(())
    }

    /// The configuration of the built-in generator has the fields of a chart and of `helmGlobals` side by side.
    pub fn follow_chart_plugin(&mut self, folder: &Place, plugin: &mut Value) -> Result<(), RenderError> {
        self.follow_chart(folder, chart_home(plugin)?.as_deref(), plugin)?;
        set(plugin, "chartHome", json!("."));
        Ok(())
    }

    fn follow_chart(&mut self, folder: &Place, home: Option<&str>, chart: &mut Value) -> Result<(), RenderError> {
        self.has_charts = true;
        let name = text(chart, "name")?.ok_or_else(|| RenderError::permanent("a chart has no name"))?;
        let (repository, version) = (text(chart, "repo")?, text(chart, "version")?);
        // kustomize puts the release's name on Helm's command line, where it could pass for a flag.
        if strings_at(chart, "releaseName").iter().any(|release| release.starts_with('-')) {
            return Err(RenderError::permanent(format!("the releaseName of {name} must not start with -")));
        }

        // A chart that is already where kustomize would unpack it is not fetched.
        let mut path = PathBuf::from(home.unwrap_or(DEFAULT_CHART_HOME));
        if let (Some(_), Some(version)) = (&repository, &version) {
            path.push(format!("{name}-{version}"));
        }
        let path = normalize(&path.join(&name));
        let path_text = path.to_string_lossy();
        let new_name = folder_for(&[&path_text, repository.as_deref().unwrap_or_default()]);
        let place = match (folder.find(&path_text)?.filter(|place| place.node.is_folder), repository) {
            (Some(local), _) => Some(local),
            (None, None) => {
                return Err(RenderError::permanent(format!("{name} has no repo, and is not in {path_text}")));
            }
            (None, Some(repository)) => {
                let devel = (*get(chart, "devel") == true).then(|| ANY_VERSION_OR_PRERELEASE.to_owned());
                let (name, version) = (name.clone(), version.or(devel));
                self.remote(RemoteEntry::Chart(Location::Chart {
                    repository,
                    name,
                    version,
                    digest: None,
                    ignores_index_digest: false,
                }))
            }
        };
        if let Some(place) = place {
            self.copy_chart(&place, &folder.staged_path().join(&new_name))?;
        }

        for field in ["valuesFile", "additionalValuesFiles"] {
            for entry in strings_at(chart, field) {
                match normalize(Path::new(entry)).strip_prefix(&path) {
                    Ok(in_chart) if !in_chart.starts_with("..") => {
                        *entry = format!("{new_name}/{}", in_chart.display())
                    }
                    _ => self.follow(folder, entry, EntryKind::File, None)?,
                }
            }
        }
        take(chart, "repo");
        take(chart, "version");
        set(chart, "name", json!(new_name));
        self.new_names.push((new_name, name));
        Ok(())
    }

    fn copy_chart(&mut self, chart: &Place, destination: &Path) -> Result<(), RenderError> {
        if !self.is_new(destination, None) {
            return Ok(());
        }
        let is_wanted = |name: &std::ffi::OsStr| name != ".git";
        chart.tree.walk(&chart.node, is_wanted, |node, relative_path| {
            let (place, destination) = (chart.at(node.clone()), destination.join(relative_path));
            self.check_in_source(&place)?;
            if node.is_folder {
                self.staging.create_folder(&destination)?;
            } else {
                let bytes = chart.tree.read(node, &self.staging.limits)?;
                self.staging.write(&bytes, &place.display_name(), &destination)?;
            }
            Ok(Walk::Descend)
        })
    }
}

fn chart_home(globals: &Value) -> Result<Option<String>, RenderError> {
    if text(globals, "configHome")?.is_some() {
        return Err(RenderError::permanent(
            "configHome is not supported, since Helm gets no plugins and no settings from a source; remove it",
        ));
    }
    text(globals, "chartHome")
}

/// Returns a field's text, unless it is absent or empty.
fn text(object: &Value, field: &str) -> Result<Option<String>, RenderError> {
    match get(object, field) {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.clone()).filter(|text| !text.is_empty())),
        _ => Err(RenderError::permanent(format!("{field} must be a string; put it in quotes"))),
    }
}
