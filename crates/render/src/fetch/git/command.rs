//! Runs git with none of the machine's settings. A credential reaches it by its environment or a file, never a flag.

use std::{path::Path, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;

use super::trouble;
use crate::{
    address::Address,
    fetch::{trip::Underway, web::Web},
    order::Failure,
    program::{Ended, Run},
};

const SETTINGS: [(&str, &str); 8] = [
    // Redirects are followed here, where they can be checked.
    ("http.followRedirects", "false"),
    ("core.hooksPath", "/dev/null"),
    ("core.fsync", "none"),
    // A fetch is then one file, which the limit on a file's size holds.
    ("fetch.unpackLimit", "1"),
    ("pack.threads", "1"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("http.lowSpeedLimit", "1"),
];
const SSH: &str = "exec ssh -F /dev/null -i identity -o IdentitiesOnly=yes -o IdentityAgent=none -o BatchMode=yes \
                   -o PreferredAuthentications=publickey -o UserKnownHostsFile=known_hosts \
                   -o GlobalKnownHostsFile=/dev/null -o StrictHostKeyChecking=yes -o UpdateHostKeys=no \
                   -o ServerAliveInterval=10";
const PROXIES: [&str; 4] = ["https_proxy", "http_proxy", "all_proxy", "no_proxy"];
const ADVERTISEMENT: &str = "/info/refs";

pub struct Git<'a> {
    pub trip: &'a Underway,
    /// The bare repository that it works in, if any.
    pub repository: Option<&'a Path>,
}

impl Git<'_> {
    /// Without the network. It may write to `tree` as well as to the repository.
    pub async fn local(&self, arguments: &[&str], tree: Option<&Path>) -> Result<Vec<u8>, Failure> {
        let mut run = self.run(arguments, &[])?;
        run.file_size = self.trip.limits.unpacked;
        if let Some(tree) = tree {
            run.set("GIT_WORK_TREE", tree);
            run.write.push(tree.to_owned());
        }
        match run.finish(&self.trip.job).await? {
            ended if ended.is_ok() => Ok(ended.stdout),
            ended => Err(trouble::local(&ended.stderr)),
        }
    }

    /// Runs `git COMMAND -- URL OPERANDS`. It also gives the address that answered.
    pub async fn remote(
        &self,
        command: &[&str],
        address: &Address,
        operands: &[&str],
        time: Duration,
    ) -> Result<(Ended, Address), Failure> {
        let ended = self.contact(command, address, operands, time).await?;
        if ended.is_ok() || !trouble::status(&ended.stderr).is_some_and(|status| (300..400).contains(&status)) {
            return Ok((ended, address.clone()));
        }
        let moved = self.moved(address).await?;
        Ok((self.contact(command, &moved, operands, time).await?, moved))
    }

    pub fn explain(&self, ended: &Ended, address: &Address) -> Failure {
        trouble::remote(&ended.stderr, address, self.trip.credential.for_git(address).is_some())
    }

    async fn contact(
        &self,
        command: &[&str],
        address: &Address,
        operands: &[&str],
        time: Duration,
    ) -> Result<Ended, Failure> {
        let (credential, url) = (&self.trip.credential, address.for_git());
        let silence = self.trip.limits.silence().as_secs().max(1).to_string();
        let (mut settings, mut files) = (vec![("http.lowSpeedTime", silence.clone())], Vec::new());
        if address.scheme() == "ssh" {
            for name in ["identity", "known_hosts"] {
                let missing = || Failure::lasting(format!("{address} is over SSH, which needs {name} in secretRef"));
                files.push((name.to_owned(), format!("{}\n", credential.entry(name).ok_or_else(missing)?).into()));
            }
            settings.push(("core.sshCommand", format!("{SSH} -o ConnectTimeout={silence}")));
            settings.push(("ssh.variant", "ssh".to_owned()));
        } else {
            settings.extend(credential.for_git(address).map(|it| ("http.extraHeader", format!("Authorization: {it}"))));
        }
        if address.scheme() == "https"
            && let Some(roots) = self.roots().await?
        {
            files.push(("roots".to_owned(), roots.into()));
            settings.push(("http.sslCAInfo", "roots".to_owned()));
        }
        let mut run = self.run(&[command, &["--", &url], operands].concat(), &settings)?;
        run.set("GIT_ALLOW_PROTOCOL", address.scheme());
        for name in PROXIES {
            let value = std::env::var_os(name).or_else(|| std::env::var_os(name.to_uppercase()));
            run.env.extend(value.map(|value| (name.to_owned(), value)));
        }
        let (helper, time) = ((address.scheme() == "ssh").then_some("ssh"), run.time.min(Some(time)));
        let run = Run { helper, time, files, network: true, file_size: self.trip.bytes_left() + 1, ..run };
        run.finish(&self.trip.job).await.map_err(|failure| failure.about(address))
    }

    fn run(&self, arguments: &[&str], more: &[(&str, String)]) -> Result<Run, Failure> {
        let mut run = Run { time: Some(self.trip.time_left()?), ..Run::new("git", arguments) };
        let settings = SETTINGS.into_iter().chain(more.iter().map(|(key, value)| (*key, &**value)));
        for (index, (key, value)) in settings.enumerate() {
            run.set(&format!("GIT_CONFIG_KEY_{index}"), key);
            run.set(&format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        run.set("GIT_CONFIG_COUNT", (SETTINGS.len() + more.len()).to_string());
        for name in ["GIT_CONFIG_NOSYSTEM", "GIT_ATTR_NOSYSTEM", "GIT_NO_REPLACE_OBJECTS"] {
            run.set(name, "1");
        }
        run.set("GIT_TERMINAL_PROMPT", "0");
        // Without one, git would look for a repository above its folder.
        run.set("GIT_DIR", self.repository.unwrap_or(Path::new("none")));
        run.write.extend(self.repository.map(Path::to_owned));
        Ok(run)
    }

    /// A file of roots replaces the machine's, so it has the public ones too.
    async fn roots(&self) -> Result<Option<String>, Failure> {
        let private = self.trip.run(|trip| trip.private_roots()).await?;
        let all = private.iter().chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS);
        let pem = |der: &[u8]| {
            let lines: String = der.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
            format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
        };
        Ok((!private.is_empty()).then(|| all.map(|der| pem(der)).collect()))
    }

    /// Where a repository has moved to, found as git would find it.
    async fn moved(&self, address: &Address) -> Result<Address, Failure> {
        let first = address.below(&format!(".{ADVERTISEMENT}?service=git-upload-pack"))?;
        let follow = move |trip: &_| {
            let web = Web::new(trip)?;
            let header = Some(("git-protocol", "version=2"));
            Ok(web.follow(Method::GET, &first, header, |to| web.trip.credential.for_git(to))?.address)
        };
        let mut moved = self.trip.run(follow).await?;
        let path = moved.url.path().strip_suffix(ADVERTISEMENT).map(str::to_owned);
        let elsewhere = || Failure::lasting(format!("{address} redirects to {moved}, which is no Git repository"));
        let path = path.ok_or_else(elsewhere)?;
        moved.url.set_path(&path);
        moved.url.set_query(None);
        self.trip.access.check(&moved)?;
        Ok(moved)
    }
}
