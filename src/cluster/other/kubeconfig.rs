//! Reads a kubeconfig from a Secret. Its author may be a tenant, so it is data: only the settings that are listed here are
//! copied, and none of them runs a program, reads a file, or borrows the operator's own login.

use base64::prelude::{BASE64_STANDARD, Engine};
use desiredconfig_core::{
    manifest::read::documents,
    model::{Error, Stall, hash::digest},
};
use desiredconfig_render::{AccessPolicy, Location, check_location};
use serde_json::{Map, Value, json};
use url::Url;

use crate::cluster::access::{ClusterAccess, UserOrigin};

const CLUSTER_SETTINGS: [&str; 4] = ["server", AUTHORITY, "tls-server-name", "insecure-skip-tls-verify"];
const USER_SETTINGS: [&str; 3] = ["token", CERTIFICATE, "client-key-data"];
/// These settings have no effect on who is reached, or as whom.
const HARMLESS_SETTINGS: [&str; 4] = ["extensions", "disable-compression", "disableCompression", "nextProtos"];
const AUTHORITY: &str = "certificate-authority-data";
const CERTIFICATE: &str = "client-certificate-data";

/// The names that Argo CD's cluster Secrets have for the same settings.
const ARGO_CD_NAMES: [(&str, &str); 6] = [
    ("bearerToken", "token"),
    ("caData", AUTHORITY),
    ("certData", CERTIFICATE),
    ("keyData", "client-key-data"),
    ("serverName", "tls-server-name"),
    ("insecure", "insecure-skip-tls-verify"),
];

type Settings = Map<String, Value>;

/// A server and a credential for it. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, PartialEq)]
pub struct Kubeconfig {
    server: Url,
    cluster: Settings,
    user: Settings,
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(Stall::InvalidKubeconfig, message)
}

/// Validates a value of `--allow-cluster`, and returns its normal form.
pub fn parse_prefix(text: &str) -> Result<String, String> {
    if !text.starts_with("https://") {
        return Err("a prefix must start with https://".to_owned());
    }
    desiredconfig_render::parse_prefix(text)
}

impl Kubeconfig {
    /// Reads the entry `kubeconfig`, or Cluster API's `value`, or Argo CD's `server` and `config`.
    pub fn from_secret(secret: &Value) -> Result<Self, Error> {
        let entry = |name: &str| BASE64_STANDARD.decode(secret["data"][name].as_str()?).ok();
        if let Some(bytes) = entry("kubeconfig").or_else(|| entry("value")) {
            return Self::from_kubeconfig(&parse(&bytes)?);
        }
        match entry("server").zip(entry("config")) {
            Some((server, config)) => Self::from_argo_cd(&String::from_utf8_lossy(&server), &parse(&config)?),
            None => Err(invalid("it has no entry named kubeconfig or value")),
        }
    }

    fn from_kubeconfig(file: &Value) -> Result<Self, Error> {
        let context = select(file, "context", &file["current-context"])?;
        let cluster = allowed(select(file, "cluster", &context["cluster"])?, &CLUSTER_SETTINGS)?;
        Self::new(cluster, allowed(select(file, "user", &context["user"])?, &USER_SETTINGS)?)
    }

    fn from_argo_cd(server: &str, config: &Value) -> Result<Self, Error> {
        let mut given = config.as_object().cloned().unwrap_or_default();
        if let Some(Value::Object(tls)) = given.remove("tlsClientConfig") {
            given.extend(tls);
        }
        let given = allowed(&given.into(), &ARGO_CD_NAMES.map(|(theirs, _)| theirs))?;
        let renamed =
            ARGO_CD_NAMES.iter().filter_map(|(theirs, ours)| Some((ours.to_string(), given.get(*theirs)?.clone())));
        let (user, mut cluster): (Settings, Settings) =
            renamed.partition(|(name, _)| USER_SETTINGS.contains(&name.as_str()));
        cluster.insert("server".to_owned(), server.trim_start_matches('\u{feff}').into());
        Self::new(cluster, user)
    }

    fn new(mut cluster: Settings, user: Settings) -> Result<Self, Error> {
        if !user.contains_key("token") && !user.contains_key(CERTIFICATE) {
            return Err(invalid("its user has neither a token nor client-certificate-data"));
        }
        let text = cluster.get("server").and_then(Value::as_str).ok_or_else(|| invalid("it names no server"))?.trim();
        let server = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("https://{text}") });
        let is_plain = |url: &Url| {
            let has_login = !url.username().is_empty() || url.password().is_some();
            url.scheme() == "https" && !has_login && url.query().is_none() && url.fragment().is_none()
        };
        let server = server.ok().filter(is_plain);
        let server = server.ok_or_else(|| invalid("its server must be an https:// URL with no login and no query"))?;
        // What is connected to must be the very URL that is checked against the prefixes.
        cluster.insert("server".to_owned(), server.as_str().into());
        Ok(Self { server, cluster, user })
    }

    /// Returns whether the server is under one of these prefixes, by the rule of `--allow-source`.
    pub fn is_under(&self, prefixes: &[String]) -> bool {
        let policy = AccessPolicy { prefixes: prefixes.to_vec(), is_trusted: false };
        check_location(&policy, &Location::Url { url: self.server.to_string(), sha256: None }).is_ok()
    }

    /// Returns a digest of the server and its certificate authority. The credential is no part of it.
    pub fn server_digest(&self) -> String {
        let authority = self.cluster.get(AUTHORITY).and_then(Value::as_str).unwrap_or_default();
        digest(&[self.server.as_str(), &authority.split_ascii_whitespace().collect::<String>()])
    }

    pub(super) fn token(&self) -> Option<&str> {
        Some(self.user.get("token")?.as_str()?.trim()).filter(|token| !token.is_empty())
    }

    /// Sends nothing yet.
    pub(super) async fn access(&self) -> Result<ClusterAccess, Error> {
        // The parser's message would quote the value.
        let mistyped = |_| invalid("one of its settings has a value of the wrong type");
        let cluster = serde_json::from_value(json!(self.cluster)).map_err(mistyped)?;
        let user = serde_json::from_value(json!(self.user)).map_err(mistyped)?;
        let no_file = UserOrigin { file: Default::default(), user: String::new(), warn: |_| {} };
        let access = ClusterAccess::from_kubeconfig(cluster, user, String::new(), no_file).await;
        access.map_err(|error| invalid(format!("{error:#}")))
    }
}

fn parse(bytes: &[u8]) -> Result<Value, Error> {
    // The parser's message might quote the credential.
    match documents(bytes, "kubeconfig").as_deref() {
        Ok([document]) if document.value.is_object() => Ok(document.value.clone()),
        Ok([_, _, ..]) => Err(invalid("its kubeconfig has more than one YAML document")),
        Ok(_) => Err(invalid("its entry holds no kubeconfig; was it encoded in base64 twice?")),
        Err(_) => Err(invalid("its kubeconfig is not valid YAML or JSON")),
    }
}

/// Returns the context, the cluster or the user of this name. Where none is named, the only one will do.
fn select<'a>(file: &'a Value, kind: &str, name: &Value) -> Result<&'a Value, Error> {
    let entries = file[format!("{kind}s")].as_array().map_or(&[][..], Vec::as_slice);
    let found = match entries {
        [only] if is_unset(name) => Some(only),
        entries => entries.iter().find(|entry| entry["name"] == *name),
    };
    let namer = if kind == "context" { "current-context" } else { "its current context" };
    found.map(|entry| &entry[kind]).ok_or_else(|| invalid(format!("its kubeconfig has no {kind} that {namer} names")))
}

/// Copies the settings that have one of these names, and fails if any other is set.
fn allowed(settings: &Value, names: &[&str]) -> Result<Settings, Error> {
    let settings = settings.as_object().into_iter().flatten();
    let in_effect = settings.filter(|(name, value)| !is_unset(value) && !HARMLESS_SETTINGS.contains(&name.as_str()));
    let (known, refused): (Vec<_>, Vec<_>) = in_effect.partition(|(name, _)| names.contains(&name.as_str()));
    if refused.is_empty() {
        return Ok(known.into_iter().map(|(name, value)| (name.clone(), value.clone())).collect());
    }
    // A credential that was pasted in the wrong place can end up as a name.
    let is_word = |name: &str| name.len() <= 24 && name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-');
    let shown =
        refused.iter().take(5).map(|(name, _)| if is_word(name) { name.as_str() } else { "an unknown setting" });
    Err(invalid(format!(
        "{} is not allowed: only inline certificates and tokens count (`desiredconfig join` makes such a Secret)",
        shown.collect::<Vec<_>>().join(", ")
    )))
}

/// Tools write out the settings that they leave at their zero values.
fn is_unset(value: &Value) -> bool {
    [json!(null), json!(false), json!(""), json!([]), json!({})].contains(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(entries: &[(&str, &[u8])]) -> Value {
        let data: Settings =
            entries.iter().map(|(name, it)| (name.to_string(), BASE64_STANDARD.encode(it).into())).collect();
        json!({"data": data})
    }

    fn text(cluster: &str, user: &str) -> String {
        format!(
            "clusters:\n- name: c\n  cluster: {{{cluster}}}\nusers:\n- name: other\n  user: {{exec: {{command: x}}}}\n\
             - name: u\n  user: {{{user}}}\ncontexts:\n- name: x\n  context: {{cluster: c, user: u}}\n"
        )
    }

    fn read(cluster: &str, user: &str) -> Result<Kubeconfig, Error> {
        Kubeconfig::from_secret(&secret(&[("kubeconfig", text(cluster, user).as_bytes())]))
    }

    const SERVER: &str = "server: 'https://edge.example.com:6443'";

    #[test]
    fn a_kubeconfig_reads_the_same_however_it_was_saved() {
        let clean = text(SERVER, "token: t0ps3cret");
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let zeros =
            text("server: 'EDGE.example.com:6443/', proxy-url: '', extensions: [1]", "token: t0ps3cret, exec: null");
        let argo_cd = br#"{"bearerToken": "t0ps3cret", "tlsClientConfig": {"insecure": false}}"#;
        for saved in [
            secret(&[("value", clean.as_bytes())]),
            secret(&[("kubeconfig", windows.as_bytes())]),
            secret(&[("kubeconfig", &utf16)]),
            secret(&[("kubeconfig", zeros.as_bytes())]),
            secret(&[("server", b"https://edge.example.com:6443\n"), ("config", argo_cd)]),
        ] {
            assert!(Kubeconfig::from_secret(&saved) == read(SERVER, "token: t0ps3cret"), "{saved}");
        }
    }

    #[test]
    fn any_other_setting_is_refused_by_name_and_no_value_is_shown() {
        let of_user =
            ["exec", "auth-provider", "tokenFile", "client-certificate", "client-key", "as", "as-groups", "password"];
        let of_user = of_user.map(|name| (name, read(SERVER, &format!("token: t0ps3cret, {name}: t0ps3cret"))));
        let of_cluster = ["certificate-authority", "proxy-url"];
        let of_cluster = of_cluster.map(|name| (name, read(&format!("{SERVER}, {name}: t0ps3cret"), "token: a")));
        let argo_cd =
            secret(&[("server", b"https://a"), ("config", br#"{"awsAuthConfig": {"roleARN": "t0ps3cret"}}"#)]);
        let others = [
            ("awsAuthConfig", Kubeconfig::from_secret(&argo_cd)),
            ("unknown setting", read(SERVER, "token t0ps3cret: x")),
            ("neither a token", read(SERVER, "")),
            ("https://", read("server: 'http://edge.example.com'", "token: a")),
            ("no login", read("server: 'https://me:t0ps3cret@edge.example.com'", "token: a")),
            ("not valid YAML", read(SERVER, "token: 't0ps3cret")),
            ("no entry", Kubeconfig::from_secret(&secret(&[("config", b"t0ps3cret")]))),
        ];
        for (expected, result) in of_user.into_iter().chain(of_cluster).chain(others) {
            let message = result.err().unwrap().message;
            assert!(message.contains(expected) && !message.contains("t0ps3cret"), "{expected}: {message}");
        }
    }

    #[test]
    fn a_prefix_covers_the_server_only_in_whole_segments() {
        let prefixes = ["https://rancher.example.com/k8s/clusters/team".to_owned()];
        for (server, expected) in [
            ("https://rancher.example.com:443/k8s/clusters/team", true),
            ("https://rancher.example.com/k8s/clusters/team-b", false),
            ("https://rancher.example.com/k8s/clusters/team/../local", false),
            ("https://rancher.example.com.example.org/k8s/clusters/team", false),
        ] {
            assert_eq!(
                read(&format!("server: '{server}'"), "token: a").ok().unwrap().is_under(&prefixes),
                expected,
                "{server}"
            );
        }
    }
}
