//! A real `sshd` on loopback, which lets the present user in by one key.

use std::fs;
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::Command;

use crate::{Process, TempFolder, WAIT_TIMEOUT, free_port, run, tool, wait_until};

/// As root, `sshd` wants an empty folder and a user of its own. It gets them in mounts that nobody else sees.
const AS_ROOT: &str = r#"set -e
mount -t tmpfs -o mode=755 none /var
mkdir /var/empty
{ cat /etc/passwd; echo sshd:x:65533:65533::/var/empty:/bin/false; } >/var/passwd
mount --bind /var/passwd /etc/passwd
exec "$@""#;

pub struct Sshd {
    /// The server's URL, such as `ssh://user@127.0.0.1:4713`. A repository's whole path follows it.
    pub url: String,
    /// The private key that the server lets in.
    pub identity: String,
    pub known_hosts: String,
    _process: Process,
    _scratch: TempFolder,
}

impl Sshd {
    pub fn start() -> Self {
        let scratch = TempFolder::new("sshd");
        let port = free_port();
        let host = KeyPair::generate();
        let user_key = KeyPair::generate();
        let host_key = scratch.write("host", host.private);
        fs::set_permissions(&host_key, std::os::unix::fs::PermissionsExt::from_mode(0o600)).expect("the file is ours");
        let sshd = tool("sshd");
        let libexec = sshd.ancestors().nth(2).map(|package| package.join("libexec")).expect("sshd is in a package");
        let settings = [
            format!("ListenAddress 127.0.0.1:{port}"),
            format!("HostKey {}", host_key.display()),
            format!("AuthorizedKeysFile {}", scratch.write("authorized", user_key.public).display()),
            format!("SshdSessionPath {}", libexec.join("sshd-session").display()),
            format!("SshdAuthPath {}", libexec.join("sshd-auth").display()),
            format!("SetEnv HOME={} PATH={}", scratch.path().display(), std::env::var("PATH").unwrap_or_default()),
            "PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no".to_owned(),
            "PerSourcePenalties no\nDisableForwarding yes\nPermitUserRC no\nAcceptEnv GIT_PROTOCOL\n".to_owned(),
        ];
        let user = run(Command::new("id").arg("-un"), "").success().trim().to_owned();
        let mut command = Command::new(if user == "root" { Path::new("unshare") } else { &sshd });
        if user == "root" {
            command.args(["--mount", "sh", "-c", AS_ROOT, "sh"]).arg(&sshd);
        }
        command.args(["-D", "-e", "-f"]).arg(scratch.write("config", settings.join("\n")));
        let mut process = Process::spawn(&mut command, scratch.path().join("log"));
        let listens = || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok();
        wait_until(WAIT_TIMEOUT, || listens() || process.exited().is_some());
        assert!(listens(), "sshd did not start: {}", process.log());
        let url = format!("ssh://{user}@127.0.0.1:{port}");
        let known_hosts = format!("[127.0.0.1]:{port} {}", host.public);
        Self { url, identity: user_key.private, known_hosts, _process: process, _scratch: scratch }
    }
}

/// An SSH key in OpenSSH's formats.
pub struct KeyPair {
    pub private: String,
    pub public: String,
}

impl KeyPair {
    pub fn generate() -> Self {
        let scratch = TempFolder::new("key");
        let mut keygen = Command::new(tool("ssh-keygen"));
        run(keygen.args(["-q", "-t", "ed25519", "-N", "", "-C", "", "-f"]).arg(scratch.path().join("key")), "")
            .success();
        let read = |name| fs::read_to_string(scratch.path().join(name)).expect("ssh-keygen wrote it");
        Self { private: read("key"), public: read("key.pub") }
    }
}
