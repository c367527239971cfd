//! Which other configs a removal waits for, because they may be about to list the object.
//!
//! One commit can move an object from one config to another, and the config that drops it may be the first to render
//! that commit. So "no other config lists it" counts only once every related config has said what it lists *now*: it has
//! polled its remotes since the drop, and has rendered what it found without an error.
//!
//! A later commit can move the object back, and the other config may be the first to render that one. So the config
//! that drops the object also waits for itself, until it has caught up with the others.

use std::{fmt, sync::Arc, time::Instant};

use super::{ownership::is_possible_heir, prune::GRACE};
use crate::model::{Config, ConfigId, LastConfirmed, SpecVersion};

/// Why one change can concern two configs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    /// It follows a repository that this config follows too, by any ref or credential.
    SameRepository,
    /// The same parent lists both.
    Sibling,
    /// It lists this config, and may be about to create or edit a sibling.
    Parent,
}

/// What a config makes known of how current its list of objects is.
#[derive(Clone, Debug)]
pub struct ListProgress {
    pub spec_version: SpecVersion,
    /// When it began to read its ConfigMaps and Secrets.
    pub loaded_at: Instant,
    pub content: ContentProgress,
    pub children: Children,
}

#[derive(Clone, Debug)]
pub enum ContentProgress {
    Fetching,
    Failed,
    /// The list is that of all its sources. There is one time for each remote that a push can change.
    Loaded(Vec<LastConfirmed>),
}

/// Whether a config lists other configs, and how far it has applied them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Children {
    None,
    Applying,
    /// The time is that of its last write to one of them, if it has made any.
    Applied(Option<Instant>),
}

#[derive(Clone)]
pub struct RelatedConfig {
    pub config: Arc<Config>,
    pub relation: Relation,
    /// It is `None` until the config's first pass.
    pub progress: Option<Arc<ListProgress>>,
    /// When a watch last reported a change to one of its ConfigMaps or Secrets.
    pub input_changed_at: Option<Instant>,
}

/// Why a related config has not said yet what it lists now.
#[derive(Clone, Copy, Debug, PartialEq, Hash, serde::Deserialize, serde::Serialize)]
pub enum Lag {
    Fetching,
    SourceFailing,
    ApplyingChildren,
}

/// A config that a removal waits for, if that config may write the object.
#[derive(Clone)]
pub struct AwaitedConfig {
    pub config: Arc<Config>,
    pub lag: Lag,
    /// It lists configs, and those may have rights that it lacks itself.
    pub has_children: bool,
}

impl fmt::Display for Lag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fetching => "has yet to fetch and render its sources",
            Self::SourceFailing => "cannot load its sources",
            Self::ApplyingChildren => "has yet to apply the configs that it lists",
        })
    }
}

/// Returns since when a config must have polled its own remotes, so that its list is no older than those of the other
/// configs that follow its repository.
pub fn catch_up_time(own: &ConfigId, related: &[RelatedConfig], dropped_at: Instant) -> Instant {
    let others = related.iter().filter(|other| other.relation == Relation::SameRepository && other.config.id() != own);
    let polls = others.filter_map(|other| match &other.progress.as_ref()?.content {
        ContentProgress::Loaded(remotes) => Some(remotes),
        ContentProgress::Fetching | ContentProgress::Failed => None,
    });
    polls.flatten().map(LastConfirmed::first).fold(dropped_at, Instant::max)
}

impl RelatedConfig {
    /// Returns the config if a removal that became due at `dropped_at` must still wait for it.
    pub fn awaited(self, dropped_at: Instant, now: Instant) -> Option<AwaitedConfig> {
        let lag = self.lag(dropped_at, now)?;
        let has_children = self.progress.is_some_and(|progress| progress.children != Children::None);
        Some(AwaitedConfig { config: self.config, lag, has_children })
    }

    fn lag(&self, dropped_at: Instant, now: Instant) -> Option<Lag> {
        if !is_possible_heir(&self.config) {
            return None;
        }
        let is_applying_children = match self.progress.as_ref().map(|progress| progress.children) {
            Some(Children::Applying) => true,
            // The watch on configs needs a moment to bring the child that was written.
            Some(Children::Applied(Some(written_at))) => now < written_at + GRACE,
            _ => false,
        };
        if is_applying_children {
            return Some(Lag::ApplyingChildren);
        }
        if self.relation == Relation::Parent {
            return None;
        }
        let Some(progress) = &self.progress else { return Some(Lag::Fetching) };
        let has_unread_input = self.input_changed_at.is_some_and(|changed_at| changed_at >= progress.loaded_at);
        if progress.spec_version != self.config.spec_version() || has_unread_input {
            return Some(Lag::Fetching);
        }
        match &progress.content {
            ContentProgress::Failed => Some(Lag::SourceFailing),
            ContentProgress::Loaded(remotes) if remotes.iter().all(|polled| polled.get() >= dropped_at) => None,
            ContentProgress::Loaded(_) | ContentProgress::Fetching => Some(Lag::Fetching),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::plan::fixtures::{config, spec};

    #[test]
    fn a_removal_waits_until_a_related_config_has_polled_and_rendered_since() {
        use ContentProgress::{Failed, Fetching, Loaded};
        use Relation::{Parent, SameRepository, Sibling};
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let polled = |times: &[u64]| Loaded(times.iter().map(|seconds| LastConfirmed::new(at(*seconds))).collect());
        let (none, fetching) = (Children::None, Some(Lag::Fetching));
        let applying = Some(Lag::ApplyingChildren);
        for (about, fields, relation, content, children, expected) in [
            ("polled since", json!({}), SameRepository, polled(&[11]), none, None),
            ("polled before", json!({}), SameRepository, polled(&[9]), none, fetching),
            ("one of two remotes", json!({}), SameRepository, polled(&[11, 9]), none, fetching),
            ("nothing to poll", json!({}), Sibling, polled(&[]), none, None),
            ("never rendered", json!({}), Sibling, Fetching, none, fetching),
            ("a failed render", json!({}), SameRepository, Failed, none, Some(Lag::SourceFailing)),
            ("paused", json!({"pauseUntil": "2999-01-01T00:00:00Z"}), Sibling, Fetching, none, fetching),
            ("suspended", json!({"suspend": true}), Sibling, Failed, none, None),
            ("observing", json!({"mode": "Observe"}), Sibling, Failed, none, None),
            ("a parent's own remote", json!({}), Parent, Failed, Children::Applied(None), None),
            ("a parent at work", json!({}), Parent, polled(&[11]), Children::Applying, applying),
            ("a child just written", json!({}), Parent, polled(&[]), Children::Applied(Some(at(20))), applying),
            ("a child written before", json!({}), Parent, polled(&[]), Children::Applied(Some(at(12))), None),
        ] {
            let config = Arc::new(Config { spec: Ok(spec(fields).into()), ..config("other", &[]) });
            let progress = ListProgress { spec_version: config.spec_version(), loaded_at: at(5), content, children };
            let related = RelatedConfig { config, relation, progress: Some(progress.into()), input_changed_at: None };
            assert_eq!(related.lag(at(10), at(20)), expected, "{about}");
        }
    }

    #[test]
    fn a_config_waits_for_itself_while_another_has_rendered_a_later_commit() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let polled = |name: &str, first, last| {
            let (config, confirmed) = (Arc::new(config(name, &[])), LastConfirmed::new(at(first)));
            confirmed.advance(at(last));
            let content = ContentProgress::Loaded(vec![confirmed]);
            let progress = ListProgress {
                spec_version: config.spec_version(),
                loaded_at: start,
                content,
                children: Children::None,
            };
            let relation = Relation::SameRepository;
            RelatedConfig { config, relation, progress: Some(progress.into()), input_changed_at: None }
        };
        for (own, other, expected) in
            [((9, 15), (16, 16), Some(Lag::Fetching)), ((16, 16), (16, 19), None), ((9, 11), (9, 19), None)]
        {
            let related = [polled("own", own.0, own.1), polled("other", other.0, other.1)];
            let since = catch_up_time(related[0].config.id(), &related, at(10));
            assert_eq!(related[0].lag(since, at(20)), expected, "{own:?} {other:?}");
        }
    }

    #[test]
    fn a_list_from_before_an_edit_or_a_changed_input_does_not_count() {
        let (now, config) = (Instant::now(), Arc::new(config("other", &[])));
        let content = ContentProgress::Loaded(Vec::new());
        let progress =
            ListProgress { spec_version: config.spec_version(), loaded_at: now, content, children: Children::None };
        let current = RelatedConfig {
            config,
            relation: Relation::Sibling,
            progress: Some(progress.into()),
            input_changed_at: None,
        };
        assert_eq!(current.lag(now, now), None);
        let edited = Arc::new(Config { generation: 2, ..Config::clone(&current.config) });
        for related in [
            RelatedConfig { config: edited, ..current.clone() },
            RelatedConfig { input_changed_at: Some(now + GRACE), ..current.clone() },
            RelatedConfig { progress: None, ..current.clone() },
        ] {
            assert_eq!(related.lag(now, now), Some(Lag::Fetching));
        }
    }
}
