//! The request of `reconcile --rerun`, which runs the named Jobs again although they have succeeded.

use crate::model::{Config, Record, hash::digest};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RerunRequest<'a> {
    time: &'a str,
    /// Each is `KIND/NAME`, and spaces separate them.
    objects: &'a str,
}

impl<'a> RerunRequest<'a> {
    /// Returns the request that came with the config's last requested reconcile. An earlier one is void.
    pub fn of(config: &'a Config) -> Option<Self> {
        let (time, objects) = config.rerun_requested_at.as_deref()?.split_once(' ')?;
        (config.reconcile_requested_at.as_deref() == Some(time)).then_some(Self { time, objects })
    }

    /// Returns what the record is to store, if the request names its object and has not been carried out for it. A
    /// requested reconcile lasts for several passes while a remote is fetched.
    pub fn mark_for(&self, record: &Record) -> Option<String> {
        let key = &record.key;
        let mut named = self.objects.split(' ').filter_map(|object| object.split_once('/'));
        let is_named = named.any(|(kind, name)| kind.eq_ignore_ascii_case(&key.of.kind) && name == &*key.name);
        let mark = digest(&[self.time]);
        (is_named && record.rerun_for.as_ref() != Some(&mark)).then_some(mark)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::{config, record};

    #[test]
    fn a_request_counts_once_for_each_named_object_and_only_with_its_own_reconcile() {
        let asked = |reconcile: &str| Config {
            reconcile_requested_at: Some(reconcile.into()),
            rerun_requested_at: Some("t1 Job/b configmap/a".into()),
            ..config("us", &[])
        };
        assert_eq!(RerunRequest::of(&asked("t2")), None);
        let config = asked("t1");
        let request = RerunRequest::of(&config).unwrap();
        let rerun_for = request.mark_for(&record("a"));
        assert!(rerun_for.is_some());
        assert_eq!(request.mark_for(&Record { rerun_for, ..record("a") }), None);
        assert_eq!(request.mark_for(&record("b")), None);
    }
}
