//! The requests that one render makes of the renderer. They all see the same revision of each further remote.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::{
    manifest::{CompactDocument, KnownTexts},
    model::{Error, Stall},
    source::{
        RenderedFile, RenderedSource,
        chart::{ChartValues, Values},
        parse_files,
    },
};
use desiredconfig_render::{
    BuildOptions, OutputFile, Release, Remote, RemoteRead, RenderError, RenderRequest, Rendered, Renderer,
    ResolvedRemote, Revision, Task,
};
use parking_lot::Mutex;

use super::{entry::source_error, render_spec::RenderSpec, values_from::ValuesEntry};

/// What a render has read through its requests for one remote.
#[derive(Clone)]
pub(super) struct Reads {
    /// It is `None` for the source's own remote.
    values_remote: Option<Remote>,
    reads: Vec<RemoteRead>,
}

pub(super) struct Requests<'a> {
    pub spec: &'a RenderSpec,
    revision: &'a Revision,
    renderer: &'a Renderer,
    /// The revisions that the caller has found. Any other remote is asked for its own, once.
    given: &'a [ResolvedRemote],
    used: Mutex<Vec<ResolvedRemote>>,
    reads: Mutex<Vec<Reads>>,
    retry_after: Mutex<Option<Duration>>,
    began_at: Instant,
}

impl<'a> Requests<'a> {
    pub fn new(
        spec: &'a RenderSpec,
        revision: &'a Revision,
        renderer: &'a Renderer,
        given: &'a [ResolvedRemote],
    ) -> Self {
        Self {
            spec,
            revision,
            renderer,
            given,
            used: Mutex::default(),
            reads: Mutex::default(),
            retry_after: Mutex::default(),
            began_at: Instant::now(),
        }
    }

    /// Returns the further remotes that have been read so far.
    pub fn used(&self) -> Vec<ResolvedRemote> {
        self.used.lock().clone()
    }

    /// Returns those, and the given ones that have not been read.
    pub fn known(&self) -> Vec<ResolvedRemote> {
        let mut known = self.used();
        add_new(&mut known, self.given);
        known
    }

    /// Returns how long a remote has asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        *self.retry_after.lock()
    }

    pub fn take_reads(&self) -> Vec<Reads> {
        std::mem::take(&mut *self.reads.lock())
    }

    /// Whether all that an earlier render has read is still the same at these revisions.
    pub async fn is_unchanged(&self, earlier: &[Reads]) -> Result<bool, Error> {
        for Reads { values_remote, reads } in earlier {
            let mut request = self.request(Task::Build, Release::default());
            if let Some(remote) = values_remote {
                let Some(given) = self.given.iter().find(|given| given.remote == *remote) else { return Ok(false) };
                request = RenderRequest { remote: remote.clone(), revision: given.revision.clone(), ..request };
            }
            match self.renderer.is_unchanged(&request, reads).await {
                Ok(true) => {}
                // A remote that is down is not asked a second time, by the render.
                Err(error) if error.is_transient => {
                    self.note_failure(&error);
                    let error = source_error(error);
                    return Err(if values_remote.is_some() { error.context("helm.valuesFrom") } else { error });
                }
                _ => return Ok(false),
            }
        }
        Ok(!earlier.is_empty())
    }

    /// Has the renderer do the task at the source's path.
    pub async fn run(&self, task: Task, release: Release) -> Result<Rendered, RenderError> {
        let Self { spec, renderer, .. } = self;
        let request = self.request(task, release);
        let result = match &spec.local_folder {
            Some(folder) => {
                renderer.render_folder(folder, &request.release, &request.options, &spec.remote.access.prefixes).await
            }
            None => renderer.render(&request).await,
        };
        let rendered = result.inspect_err(|error| self.note_failure(error))?;
        add_new(&mut self.used.lock(), &rendered.remotes);
        Ok(self.note_reads(None, rendered))
    }

    /// Returns all the values of the source, the inline ones last. It makes one request for each remote that has files.
    pub async fn read_values(&self) -> Result<ChartValues, Error> {
        let spec = self.spec;
        let mut read: Vec<(Option<&Remote>, Rendered)> = Vec::new();
        let mut values = Vec::new();
        for entry in &spec.values_from {
            let file = match entry {
                ValuesEntry::Stored(stored) => {
                    values.push(stored.clone());
                    continue;
                }
                ValuesEntry::File(file) => file,
            };
            let remote = file.remote.as_ref();
            let locate = |error: Error| error.context(format_args!("helm.valuesFrom[{}]", file.position));
            if !read.iter().any(|(other, _)| *other == remote) {
                let files = spec.values_from.iter().filter_map(ValuesEntry::file);
                let names = files.filter(|other| other.remote == file.remote).map(|other| other.name.clone()).collect();
                let answer = self.read_files(remote, names).await.map_err(source_error);
                // The fault may be with any of that remote's files.
                read.push((remote, answer.map_err(|error| error.context("helm.valuesFrom"))?));
            }
            match read.iter().filter(|(other, _)| *other == remote).find_map(|(_, answer)| file.values_in(answer)) {
                Some(found) => values.extend(found),
                None if file.is_optional => {}
                None => return Err(locate(Error::new(Stall::InvalidSource, file.missing()))),
            }
        }
        values.extend(spec.release.values.iter().map(|text| Values::File { text: text.clone(), is_secret: false }));
        Ok(ChartValues(values))
    }

    /// With `verify`, another repository must be signed too, since its values decide as much as the chart does.
    async fn read_files(&self, remote: Option<&Remote>, names: Vec<String>) -> Result<Rendered, RenderError> {
        let task = Task::ReadFiles(names);
        let Some(remote) = remote else { return self.run(task, Release::default()).await };
        let read = async {
            let revision = match self.known().into_iter().find(|known| known.remote == *remote) {
                Some(known) => known.revision,
                None => self.renderer.resolve(&self.spec.tenant, remote).await?,
            };
            add_new(&mut self.used.lock(), &[ResolvedRemote { remote: remote.clone(), revision: revision.clone() }]);
            let request = self.request(task, Release::default());
            let request = RenderRequest { remote: remote.clone(), revision, path: String::new(), ..request };
            self.renderer.render(&request).await
        };
        let rendered = read.await.inspect_err(|error| self.note_failure(error))?;
        Ok(self.note_reads(Some(remote), rendered))
    }

    fn request(&self, task: Task, release: Release) -> RenderRequest {
        let spec = self.spec;
        RenderRequest {
            tenant: spec.tenant.clone(),
            remote: spec.remote.clone(),
            revision: self.revision.clone(),
            path: spec.path.clone(),
            release,
            options: BuildOptions {
                task,
                resolved: self.known(),
                max_index_age: self.began_at.elapsed(),
                ..spec.options.clone()
            },
            signers: spec.signers.clone(),
        }
    }

    /// Takes the reads out of the answer.
    fn note_reads(&self, values_remote: Option<&Remote>, mut rendered: Rendered) -> Rendered {
        let mut all = self.reads.lock();
        let position = all.iter().position(|known| known.values_remote.as_ref() == values_remote).unwrap_or(all.len());
        if position == all.len() {
            all.push(Reads { values_remote: values_remote.cloned(), reads: Vec::new() });
        }
        let known = &mut all[position].reads;
        for read in std::mem::take(&mut rendered.reads) {
            if !known.contains(&read) {
                known.push(read);
            }
        }
        rendered
    }

    fn note_failure(&self, error: &RenderError) {
        let mut retry_after = self.retry_after.lock();
        *retry_after = error.retry_after.max(*retry_after);
    }
}

fn add_new(all: &mut Vec<ResolvedRemote>, more: &[ResolvedRemote]) {
    for resolved in more {
        if !all.iter().any(|other| other.remote == resolved.remote) {
            all.push(resolved.clone());
        }
    }
}

pub(super) async fn parse(
    files: Vec<OutputFile>,
    masked_files: Option<Vec<OutputFile>>,
) -> Result<Vec<CompactDocument>, Error> {
    parse_after(None, files, masked_files).await
}

/// The documents that `previous` has too take no further memory.
pub(super) async fn parse_after(
    previous: Option<Arc<RenderedSource>>,
    files: Vec<OutputFile>,
    masked_files: Option<Vec<OutputFile>>,
) -> Result<Vec<CompactDocument>, Error> {
    let convert = |files: Vec<OutputFile>| {
        let convert = |OutputFile { name, text, is_secret, is_discovered }| RenderedFile {
            name,
            text,
            is_secret,
            is_optional: is_discovered,
        };
        files.into_iter().map(convert).collect()
    };
    let parse_all = move || {
        let known = KnownTexts::of(previous.iter().flat_map(|source| &source.documents));
        parse_files(convert(files), masked_files.map(convert), &known)
    };
    match tokio::task::spawn_blocking(parse_all).await {
        Ok(parsed) => parsed.map_err(|cause| Error::new(Stall::InvalidSource, cause.to_string())),
        Err(_) => Err(Error::new(Stall::InvalidSource, "the manifests could not be parsed")),
    }
}
