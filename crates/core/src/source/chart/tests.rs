//! Takes small charts through revisions, with a function in place of Helm.

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::FutureExt;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::{
    api::{Entry, Json, ObservedSource, Origin, Status},
    manifest::{CompactDocument, read},
    model::{
        Error, Stall,
        chart::{Draw, Lookup, TemplateRun},
        hash::digest,
    },
    plan::Desired,
    source::Content,
};

/// One run of a chart's templates.
struct Templates<'a> {
    run: &'a TemplateRun,
    entropy: &'a RefCell<u32>,
    draws: Vec<Draw>,
    lookups: Vec<Lookup>,
}

impl Templates<'_> {
    fn draw(&mut self, site: &str, function: &str, argument: Value) -> String {
        let occurrence = self.draws.iter().filter(|draw| draw.site == site).count() as u32;
        *self.entropy.borrow_mut() += 1;
        let value = match function {
            "now" => Timestamp::from_second(i64::from(*self.entropy.borrow())).unwrap().to_string(),
            _ => digest(&[&self.entropy.borrow().to_string()]),
        };
        let (site, function) = (site.to_owned(), function.to_owned());
        let new = Draw { site, occurrence, function, arguments: vec![argument], value: value.into() };
        let given = self.run.draws.iter().find(|given| given.is_same_call(&new) && given.arguments == new.arguments);
        self.draws.push(given.cloned().unwrap_or(new));
        self.draws.last().unwrap().value.as_str().unwrap().to_owned()
    }

    fn random(&mut self, site: &str) -> String {
        self.draw(site, "randAlphaNum", json!(16))
    }

    fn look_up(&mut self, name: &str) -> Option<String> {
        let lookup =
            Lookup { api_version: "v1".into(), kind: "Secret".into(), namespace: "n".into(), name: name.into() };
        let answer = self.run.answers.iter().find(|answer| answer.lookup == lookup);
        self.lookups.push(lookup);
        Some(text_of(&answer?.objects.first()?.parse().unwrap()))
    }
}

fn secret(name: &str, text: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": {"k": BASE64_STANDARD.encode(text)}})
}

fn text_of(secret: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(secret["data"]["k"].as_str().unwrap()).unwrap()).unwrap()
}

/// A config, and the cluster that it applies each render to.
#[derive(Default)]
struct Release {
    live: HashMap<String, Value>,
    helm: Option<Vec<Value>>,
    earlier: Earlier,
    entropy: RefCell<u32>,
}

struct Ports<'a, F>(&'a Release, F);

impl<F: Fn(&mut Templates) -> Vec<Value>> ChartPorts for Ports<'_, F> {
    async fn run_templates(&self, run: &TemplateRun) -> Result<TemplateOutput, Error> {
        let mut templates = Templates { run, entropy: &self.0.entropy, draws: Vec::new(), lookups: Vec::new() };
        let text: String = self.1(&mut templates).iter().map(Value::to_string).collect();
        let documents = read::documents(text.as_bytes(), "chart").unwrap();
        let manifests = Some(documents.into_iter().map(CompactDocument::from).collect());
        Ok(TemplateOutput { manifests, lookups: templates.lookups, draws: templates.draws })
    }

    async fn read(&self, lookup: &Lookup) -> Result<Vec<Json>, Error> {
        if lookup.name == "forbidden" {
            return Err(Error::new(Stall::Forbidden, "no"));
        }
        let mut found = self.0.live.get(&lookup.name).cloned();
        found.iter_mut().for_each(|object| object["metadata"]["namespace"] = "n".into());
        Ok(found.iter().map(Json::from).collect())
    }

    async fn helm_release(&self) -> Result<Option<HelmRelease>, Error> {
        let release = |manifests| HelmRelease {
            revision: 4,
            newest_revision: 5,
            values: json!({}),
            manifests,
            chart_version: String::new(),
        };
        Ok(self.0.helm.clone().map(release))
    }

    fn timestamp(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH
    }
}

impl Release {
    fn with_live(objects: &[Value]) -> Self {
        let by_name = |object: &Value| (object["metadata"]["name"].as_str().unwrap().to_owned(), object.clone());
        Self { live: objects.iter().map(by_name).collect(), ..Self::default() }
    }

    /// `version` stands for the chart's text and its values.
    fn apply(&mut self, version: &str, templates: impl Fn(&mut Templates) -> Vec<Value>) -> Result<&Self, Error> {
        let chart = Chart {
            release: "r".into(),
            name: "app".into(),
            namespace: "n".into(),
            input_digest: version.into(),
            post_render_digest: String::new(),
            values: Some(json!({})),
            follows_helm: true,
            origin: None,
        };
        let source = ObservedSource::stored("Git", "g", "");
        let rendered =
            render_chart(&Ports(self, templates), &chart, &[source], &self.earlier).now_or_never().unwrap().result?;
        for entry in &self.earlier.status.resources {
            self.live.remove(&entry.name);
        }
        let mut status = Status::default();
        for manifest in rendered.manifests.iter().map(|manifest| manifest.json.parse().unwrap()) {
            let text = |pointer| manifest.pointer(pointer).unwrap().as_str().unwrap().to_owned();
            status.resources.push(Entry {
                api_version: text("/apiVersion"),
                kind: text("/kind"),
                namespace: "n".into(),
                name: text("/metadata/name"),
                applied: Some("applied".into()),
                origin: Some(Origin::Created),
                ..Entry::default()
            });
            self.live.insert(text("/metadata/name"), manifest);
        }
        let mut desired = Desired::default();
        desired.charts = vec![serde_json::from_str(&serde_json::to_string(&rendered.state).unwrap()).unwrap()];
        let content = Some(Arc::new(Content { desired, observed: Vec::new() }));
        self.earlier = Earlier { content, status: status.into(), ..Earlier::default() };
        Ok(self)
    }

    fn text(&self, name: &str) -> String {
        text_of(&self.live[name])
    }
}

/// Each name gets a password from one helper template.
fn passwords<'a>(names: &'a [&str]) -> impl Fn(&mut Templates) -> Vec<Value> + 'a {
    move |t| names.iter().map(|name| secret(name, &t.random("helper"))).collect()
}

#[test]
fn the_templates_run_once_for_a_revision_and_twice_if_they_draw_a_value() {
    for (has_password, expected) in [(false, 1), (true, 2)] {
        let mut release = Release::default();
        for version in ["1", "2"] {
            let runs = RefCell::new(0);
            let templates = |t: &mut Templates| {
                *runs.borrow_mut() += 1;
                let password = if has_password { t.random("password") } else { "given".to_owned() };
                vec![secret("a", &password), secret("b", version)]
            };
            release.apply(version, templates).unwrap();
            assert_eq!(runs.into_inner(), expected, "version {version}");
        }
    }
}

#[test]
fn a_password_stays_with_its_object_while_others_come_and_go() {
    let mut release = Release::default();
    release.apply("1", passwords(&["b", "c"])).unwrap();
    let [b, c] = ["b", "c"].map(|name| release.text(name));
    release.apply("2", passwords(&["a", "b", "c"])).unwrap();
    let a = release.text("a");
    assert!(a != b && a != c && release.text("b") == b && release.text("c") == c);
    assert_eq!(release.apply("3", passwords(&["c"])).unwrap().text("c"), c);
    release.apply("4", passwords(&["a", "b", "c"])).unwrap();
    assert_eq!(["a", "b", "c"].map(|name| release.text(name)), [a, b, c]);
}

#[test]
fn an_object_that_takes_the_place_of_another_does_not_cost_that_one_its_password() {
    let mut release = Release::default();
    let a = release.apply("1", passwords(&["a", "b"])).unwrap().text("a");
    assert_ne!(release.apply("2", passwords(&["c", "b"])).unwrap().text("c"), a);
    assert_eq!(release.apply("3", passwords(&["c", "b", "a"])).unwrap().text("a"), a);

    // With one call there is no telling a new object from a renamed one, so both get the value.
    let mut release = Release::default();
    let a = release.apply("1", passwords(&["a"])).unwrap().text("a");
    for version in ["2", "3"] {
        assert_eq!(release.apply(version, passwords(&["c"])).unwrap().text("c"), a);
    }
    assert_eq!(release.apply("4", passwords(&["c", "a"])).unwrap().text("a"), a);
}

#[test]
fn a_computed_value_stays_with_its_object_too() {
    let hashed = |names: &'static [&str]| {
        move |t: &mut Templates| names.iter().map(|name| secret(name, &digest(&[&t.random("helper")]))).collect()
    };
    let mut release = Release::default();
    let c = release.apply("1", hashed(&["a", "b", "c"])).unwrap().text("c");
    assert_eq!(release.apply("2", hashed(&["b", "c"])).unwrap().text("c"), c);
}

#[test]
fn two_passwords_in_one_text_do_not_trade_places() {
    let file = |keys: &'static [&str]| {
        move |t: &mut Templates| {
            vec![secret("s", &keys.iter().map(|key| format!("{key}={}\n", t.random("helper"))).collect::<String>())]
        }
    };
    let mut release = Release::default();
    let before = release.apply("1", file(&["b", "c"])).unwrap().text("s");
    let after = release.apply("2", file(&["a", "b", "c"])).unwrap().text("s");
    assert!(after.starts_with("a=") && after.ends_with(&before), "{before} {after}");
}

#[test]
fn a_value_that_the_user_set_is_not_kept_and_the_drawn_one_comes_back() {
    let chart = |given: Option<&'static str>| {
        move |t: &mut Templates| vec![secret("s", &given.map_or_else(|| t.random("site"), str::to_owned))]
    };
    let mut release = Release::default();
    let drawn = release.apply("1", chart(None)).unwrap().text("s");
    assert_eq!(release.apply("2", chart(Some("mistake"))).unwrap().text("s"), "mistake");
    assert_eq!(release.apply("3", chart(None)).unwrap().text("s"), drawn);
}

#[test]
fn a_longer_password_stalls_until_its_object_is_regenerated() {
    let chart = |length: u32| {
        move |t: &mut Templates| {
            vec![secret("s", &t.draw("s", "randAlphaNum", json!(length))), secret("t", &t.random("t"))]
        }
    };
    let mut release = Release::default();
    release.apply("1", chart(16)).unwrap();
    let [s, t] = ["s", "t"].map(|name| release.text(name));
    let error = release.apply("2", chart(32)).err().unwrap();
    assert!(error.is(Stall::GeneratedValue) && error.message.contains("Secret/s .data.k"), "{error:?}");
    release.earlier.regenerate_request = Some("2026-01-01T00:00:00Z secret/s".into());
    release.apply("2", chart(32)).unwrap();
    assert!(release.text("s") != s && release.text("t") == t);
}

#[test]
fn the_revision_after_a_rollback_keeps_the_password_that_runs() {
    let mut release = Release::default();
    let first = release.apply("1", passwords(&["s"])).unwrap().text("s");
    let first_content = release.earlier.content.clone();
    release.earlier.regenerate_request = Some("2026-01-01T00:00:00Z".into());
    assert_ne!(release.apply("1", passwords(&["s"])).unwrap().text("s"), first);
    release.earlier.rolled_back_to = first_content;
    for version in ["2", "3"] {
        assert_eq!(release.apply(version, passwords(&["s"])).unwrap().text("s"), first);
    }
}

#[test]
fn the_clock_the_number_and_the_name_of_a_job_move_on_only_with_a_revision() {
    let chart = |t: &mut Templates| {
        let name = format!("migrate-{}", &digest(&[&t.random("name")])[..5]);
        let facts = format!("{:?} {}", t.run.version, t.draw("clock", "now", Value::Null));
        vec![json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}}), secret("facts", &facts)]
    };
    let mut release = Release::default();
    let first = release.apply("1", chart).unwrap().live.clone();
    assert_eq!(release.apply("1", chart).unwrap().live, first);
    let second = &release.apply("2", chart).unwrap().live;
    assert!(second.keys().all(|name| first.get(name) != second.get(name)));
    assert!(release.text("facts").contains("revision: 2, is_upgrade: true"));
}

#[test]
fn a_change_of_another_object_is_followed_and_one_of_its_own_is_not() {
    let chart = |t: &mut Templates| {
        let seen = format!("{:?} {:?}", t.look_up("own").is_some(), t.look_up("given"));
        vec![secret("own", &seen)]
    };
    let mut release = Release::with_live(&[secret("given", "1")]);
    assert_eq!(release.apply("1", chart).unwrap().text("own"), r#"false Some("1")"#);
    assert_eq!(release.apply("1", chart).unwrap().text("own"), r#"false Some("1")"#);
    release.live.insert("given".into(), secret("given", "2"));
    assert_eq!(release.apply("1", chart).unwrap().text("own"), r#"true Some("2")"#);
}

#[test]
fn a_chart_finds_helms_marks_on_its_own_objects_and_on_no_other() {
    let chart = |t: &mut Templates| {
        let is_marked = |name| {
            t.look_up(name);
            let answer = t.run.answers.iter().find(|answer| answer.lookup.name == name);
            answer.is_some_and(|answer| answer.objects.iter().any(|it| it.text().contains(r#"release-name":"app""#)))
        };
        vec![secret("own", &format!("{:?}", ["own", "given"].map(is_marked)))]
    };
    let mut release = Release::with_live(&[secret("given", "1")]);
    release.apply("1", chart).unwrap();
    assert_eq!(release.apply("2", chart).unwrap().text("own"), "[true, false]");
}

#[test]
fn a_refusal_counts_only_for_a_lookup_that_the_chart_really_makes() {
    let chart = |t: &mut Templates| {
        vec![secret("s", &t.look_up("given").or_else(|| t.look_up("forbidden")).unwrap_or_default())]
    };
    assert_eq!(Release::with_live(&[secret("given", "1")]).apply("1", chart).unwrap().text("s"), "1");
    assert!(Release::default().apply("1", chart).err().unwrap().is(Stall::Forbidden));
}

#[test]
fn lookups_that_each_depend_on_the_last_end_at_the_limit() {
    let chain: Vec<_> = (0..100).map(|number| secret(&number.to_string(), &(number + 1).to_string())).collect();
    let chart = |t: &mut Templates| {
        vec![secret("s", &std::iter::successors(Some("0".to_owned()), |name| t.look_up(name)).last().unwrap())]
    };
    assert!(Release::with_live(&chain).apply("1", chart).err().unwrap().message.contains("more than 30 lookups"));
}

#[test]
fn a_password_is_taken_out_of_an_existing_text_and_reaches_a_later_object() {
    let chart = |t: &mut Templates| {
        let password = t.random("site");
        vec![secret("ini", &format!("host=new password={password}\nport=1")), secret("later", &password)]
    };
    let mut release = Release::with_live(&[secret("ini", "host=old password=0123456789abcdef\nport=2")]);
    release.apply("1", chart).unwrap();
    assert_eq!(release.text("ini"), "host=new password=0123456789abcdef\nport=1");
    assert_eq!(release.text("later"), "0123456789abcdef");
    let error = Release::with_live(&[secret("ini", "pw: 0123456789abcdef")]).apply("1", chart).err().unwrap();
    assert!(error.is(Stall::GeneratedValue), "{error:?}");
}

#[test]
fn an_existing_computed_value_is_kept_until_an_edit_reaches_it() {
    let chart = |salt: &'static str, names: &'static [&str]| {
        move |t: &mut Templates| {
            let value = digest(&[salt, &t.random("site")]);
            names.iter().map(|name| secret(name, &value)).collect()
        }
    };
    let mut release = Release::with_live(&[secret("s", "earlier")]);
    for version in ["1", "1", "2"] {
        assert_eq!(release.apply(version, chart("a", &["s"])).unwrap().text("s"), "earlier");
    }
    assert!(release.apply("3", chart("b", &["s"])).err().unwrap().is(Stall::GeneratedValue));
    assert!(release.apply("4", chart("a", &["s", "later"])).err().unwrap().message.contains("Secret/later"));
}

#[test]
fn a_helm_release_is_left_as_it_is_unless_its_chart_has_changed() {
    let chart = |tag: &'static str| {
        move |t: &mut Templates| {
            let time = t.draw("clock", "now", Value::Null);
            vec![
                secret("facts", &format!("{tag} {}", t.run.version.revision)),
                secret("time", &time),
                secret("s", &t.random("s")),
            ]
        }
    };
    let helms = [secret("facts", "a 4"), secret("time", "then"), secret("s", "helm's")];
    let of_helm = || Release { helm: Some(helms.to_vec()), ..Release::with_live(&helms) };
    let mut release = of_helm();
    for _ in 0..2 {
        assert_eq!(release.apply("1", chart("a")).unwrap().live, of_helm().live);
    }
    for mut release in [release, of_helm()] {
        release.apply("2", chart("b")).unwrap();
        assert_eq!([release.text("facts"), release.text("s")], ["b 6", "helm's"]);
        assert_ne!(release.text("time"), "then");
    }
}

#[test]
fn a_hash_is_recovered_only_for_the_password_that_it_was_made_of() {
    let old = bcrypt::hash_with_salt("old", 4, [1; 16]).unwrap().to_string();
    for (password, is_kept) in [("old", true), ("new", false)] {
        let chart = |t: &mut Templates| vec![secret("s", &t.draw("site", "bcrypt", json!(password)))];
        assert_eq!(Release::with_live(&[secret("s", &old)]).apply("1", chart).unwrap().text("s") == old, is_kept);
    }
}
