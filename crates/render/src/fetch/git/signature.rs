//! Signatures on commits and tags, which `git` checks with `ssh-keygen` or `gpg`.

use std::{fs, path::Path};

use super::{
    command::{Git, RemoteCommand},
    last_commits::{Scope, WITHOUT_FILES},
    refs::{check_commit_hash, tag_at},
};
use crate::{
    address::Address,
    error::RenderError,
    fetch::{
        context::FetchGuard,
        signers::{SIGNERS_SECRET, Signers},
    },
    program::Invocation,
    protocol::GitRef,
};

/// The Secret alone says who may sign, so gpg needs no web of trust, and no agent.
const GPG_CONFIG: &str = "trust-model always\nno-autostart\nlock-never\n";
const MAX_KEYRING_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Ssh,
    OpenPgp,
    Other,
}

/// The cause of a refusal completes a sentence whose subject is the commit or the tag.
type Verdict = Result<(), String>;

/// Fails unless one of the keys has signed the commit, or the tag that the source follows.
pub async fn verify(
    fetch: &FetchGuard,
    address: &Address,
    at: &GitRef,
    commit: &str,
    signers: &Signers,
    last_commits: Scope<'_>,
) -> Result<(), RenderError> {
    check_commit_hash(commit)?;
    if signers.ssh().is_none() && signers.open_pgp().is_empty() {
        return Err(RenderError::permanent(format!(
            "the commit {commit} cannot be verified: {SIGNERS_SECRET} has neither allowed_signers, with lines such as \
             `NAME ssh-ed25519 KEY`, nor an entry *.asc with an armored OpenPGP public key"
        )));
    }
    let repository = last_commits.fetch_to_verify(fetch, address, commit).await?;
    let git = Git { fetch, repository: Some(repository.folder.path()) };
    let object = git.run_local(&["cat-file", "commit", commit]).await?;
    let format = commit_format(&String::from_utf8_lossy(&object));
    let Err(cause) = check(&git, ["verify-commit", commit], format, signers).await? else { return Ok(()) };

    let mut message = format!("the commit {commit} {cause}");
    if let Some(tag) = tag_at(fetch, address, at, commit).await? {
        let Err(cause) = check_tag(&git, address, &tag, commit, signers).await? else { return Ok(()) };
        message += &format!(", and the tag {tag} {cause}");
    }
    Err(RenderError::permanent(message))
}

async fn check_tag(
    git: &Git<'_>,
    address: &Address,
    name: &str,
    commit: &str,
    signers: &Signers,
) -> Result<Verdict, RenderError> {
    const LOCAL_NAME: &str = "refs/tags/followed";
    let command = RemoteCommand {
        arguments: &["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--depth=1", WITHOUT_FILES],
        operands: &[&format!("+refs/tags/{name}:{LOCAL_NAME}")],
        timeout: git.fetch.time_left()?,
    };
    let output = git.run_remote(&command, address).await?;
    output.result.map_err(|error| git.explain(&error, &output.address))?;
    if git.run_local(&["cat-file", "-t", LOCAL_NAME]).await? != b"tag\n" {
        return Ok(Err("is not signed".to_owned()));
    }
    let object = git.run_local(&["cat-file", "tag", LOCAL_NAME]).await?;
    let object = String::from_utf8_lossy(&object);
    // Whoever may push can give an old signed tag a new name, and git does not compare the two.
    if !object.starts_with(&format!("object {commit}\ntype commit\ntag {name}\n")) {
        return Ok(Err("was made under another name, or for another object".to_owned()));
    }
    check(git, ["verify-tag", LOCAL_NAME], object.lines().rev().find_map(format_of), signers).await
}

/// Runs `git verify-commit` or `git verify-tag`. Only its exit code accepts a signature.
async fn check(
    git: &Git<'_>,
    [command, object]: [&str; 2],
    format: Option<Format>,
    signers: &Signers,
) -> Result<Verdict, RenderError> {
    let keyring = git.fetch.run_blocking(|context| context.job.new_folder()).await?;
    let mut hint = String::new();
    let helper = match format {
        None => return Ok(Err("is not signed".to_owned())),
        Some(Format::Other) => return Ok(Err("has a signature that is neither SSH nor OpenPGP".to_owned())),
        Some(Format::Ssh) if signers.ssh().is_none() => {
            return Ok(Err(format!("is signed with SSH, but {SIGNERS_SECRET} has no key in allowed_signers")));
        }
        Some(Format::Ssh) => "ssh-keygen",
        Some(Format::OpenPgp) => {
            if let Some(name) = import_keys(git.fetch, keyring.path(), signers).await? {
                hint = format!("; {name} is not a key that gpg can read");
            }
            "gpg"
        }
    };
    let arguments = ["-c", "gpg.ssh.allowedSignersFile=allowed_signers", command, "--raw", object];
    let mut invocation = git.local_invocation(&arguments)?;
    invocation.helper = Some(helper);
    invocation.home_files.push(("allowed_signers", signers.ssh().unwrap_or_default().into()));
    use_keyring(&mut invocation, keyring.path());
    let output = invocation.run(&git.fetch.job).await?;
    Ok(if output.is_success() { Ok(()) } else { Err(explain(&output.stderr) + &hint) })
}

/// Fills a keyring, and returns the name of an entry that gpg could not import.
async fn import_keys<'a>(
    fetch: &FetchGuard,
    keyring: &Path,
    signers: &'a Signers,
) -> Result<Option<&'a str>, RenderError> {
    let config = keyring.join("gpg.conf");
    fetch.run_blocking(move |_| Ok(fs::write(config, GPG_CONFIG)?)).await?;
    let mut broken = None;
    for (name, key) in signers.open_pgp() {
        let mut invocation = Invocation::new("gpg", &["--batch", "--status-fd=1", "--import", "key.asc"]);
        invocation.home_files.push(("key.asc", format!("{key}\n").into()));
        invocation.max_file_bytes = MAX_KEYRING_BYTES;
        invocation.timeout = Some(fetch.time_left()?);
        use_keyring(&mut invocation, keyring);
        // The exit code also tells of the agent that gpg cannot reach.
        if !String::from_utf8_lossy(&invocation.run(&fetch.job).await?.stdout).contains("[GNUPG:] IMPORT_OK ") {
            broken = Some(name);
        }
    }
    Ok(broken)
}

fn use_keyring(invocation: &mut Invocation, keyring: &Path) {
    invocation.set_env("GNUPGHOME", keyring);
    invocation.writable_paths.push(keyring.to_owned());
}

/// A commit's signature is in a header. Its message may quote anything.
fn commit_format(object: &str) -> Option<Format> {
    let mut headers = object.lines().take_while(|line| !line.is_empty());
    format_of(headers.find(|line| line.starts_with("gpgsig"))?.split_once(' ')?.1)
}

fn format_of(first_line: &str) -> Option<Format> {
    match first_line.strip_prefix("-----BEGIN ")? {
        "SSH SIGNATURE-----" => Some(Format::Ssh),
        "PGP SIGNATURE-----" | "PGP MESSAGE-----" => Some(Format::OpenPgp),
        "SIGNED MESSAGE-----" => Some(Format::Other),
        _ => None,
    }
}

/// Explains gpg's status lines, or what ssh-keygen printed.
fn explain(stderr: &str) -> String {
    let word_after = |marker: &str| stderr.split_once(marker)?.1.split_whitespace().next();
    if let Some(key) = word_after("[GNUPG:] REVKEYSIG ") {
        format!("is signed by the key {key}, which is revoked")
    } else if let Some(key) = word_after("[GNUPG:] EXPKEYSIG ") {
        format!("is signed by the key {key}, which has expired")
    } else if let Some(key) = word_after("[GNUPG:] NO_PUBKEY ") {
        format!("is signed by the key {key}, which is not in {SIGNERS_SECRET}")
    } else if word_after("[GNUPG:] EXPSIG ").is_some() {
        "has a signature that has expired".to_owned()
    } else if let Some(key) = word_after(" key SHA256:") {
        let cause = if stderr.contains("key has expired") {
            "has expired"
        } else if stderr.contains("key is not yet valid") {
            "was not yet valid"
        } else {
            "allowed_signers does not allow"
        };
        format!("is signed by the key SHA256:{key}, which {cause}")
    } else {
        let is_telling =
            |line: &&str| !line.starts_with("[GNUPG:]") || line.contains("BADSIG") || line.contains("ERRSIG");
        format!(
            "has a signature that is not valid ({})",
            stderr.lines().filter(is_telling).collect::<Vec<_>>().join(" ")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_header_makes_a_commit_signed() {
        for (object, expected) in [
            ("tree 1\ngpgsig -----BEGIN SSH SIGNATURE-----\n a\n\nfix", Some(Format::Ssh)),
            ("tree 1\ngpgsig-sha256 -----BEGIN PGP SIGNATURE-----\n \n a\n\nfix", Some(Format::OpenPgp)),
            ("tree 1\ngpgsig -----BEGIN SIGNED MESSAGE-----\n a\n\nfix", Some(Format::Other)),
            ("tree 1\nmergetag object 2\n -----BEGIN PGP SIGNATURE-----\n\nmerge", None),
            ("tree 1\n\ngpgsig -----BEGIN PGP SIGNATURE-----", None),
        ] {
            assert_eq!(commit_format(object), expected, "{object}");
        }
    }
}
