//! A bare repository with one commit, and none of its history.
//!
//! Each commit gets a repository of its own, so no fetch disturbs a reader, and one that fails leaves nothing behind. The
//! new repository starts with hard links to the packs of the last one, so the server sends only what has changed.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    command::{Git, RemoteCommand},
    errors::{RemoteError, RemoteErrorKind},
    refs::check_commit_hash,
};
use crate::{address::Address, error::RenderError, fetch::context::FetchGuard, limits::MIB, work_dir::TempFolder};

const PACKS: &str = "objects/pack";
/// Git opens every pack, so after this many fetches the next one starts with none.
const MAX_FETCHES: u32 = 50;
/// This estimates the repository's folders and small files.
const OVERHEAD_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub struct Repository {
    pub folder: Arc<TempFolder>,
    pub commit: String,
    /// How many fetches its packs are from.
    fetches: u32,
    pack_bytes: u64,
    /// The size of the first of those fetches, which had a whole commit.
    first_pack_bytes: u64,
}

impl Repository {
    /// `earlier` is a repository that was fetched from the same address, with the same credential. `flags` are for
    /// `git fetch`.
    pub async fn fetch(
        fetch: &FetchGuard,
        address: &Address,
        commit: &str,
        earlier: Option<Self>,
        flags: &[&str],
    ) -> Result<Self, RenderError> {
        check_commit_hash(commit)?;
        let earlier = earlier.filter(|earlier| earlier.commit.len() == commit.len() && earlier.is_worth_extending());
        let folder = Arc::new(fetch.run_blocking(|context| context.job.new_folder()).await?);
        let git = Git { fetch, repository: Some(folder.path()) };
        init_repository(&git, commit).await?;
        if let Some(earlier) = earlier.clone() {
            let folder = folder.clone();
            fetch.run_blocking(move |_| Ok(earlier.share_with(folder.path())?)).await?;
        }
        let new_bytes = fetch_commit(&git, folder.path(), address, commit, flags).await?;
        let (fetches, pack_bytes, first_pack_bytes) = match earlier {
            Some(earlier) => (earlier.fetches + 1, earlier.pack_bytes + new_bytes, earlier.first_pack_bytes),
            None => (1, new_bytes, new_bytes),
        };
        Ok(Self { folder, commit: commit.to_owned(), fetches, pack_bytes, first_pack_bytes })
    }

    /// Packs that are shared count for each repository, since any of them may be the last to hold them.
    pub fn disk_bytes(&self) -> u64 {
        self.pack_bytes + OVERHEAD_BYTES
    }

    /// Objects that no commit needs any more stay in the packs, until a fetch starts with none.
    fn is_worth_extending(&self) -> bool {
        self.fetches < MAX_FETCHES && self.pack_bytes < 2 * self.first_pack_bytes + MIB
    }

    /// Gives an empty repository these objects, and a ref by which git tells the server of them. It blocks.
    fn share_with(&self, other: &Path) -> io::Result<()> {
        let own = self.folder.path();
        for file in fs::read_dir(own.join(PACKS))? {
            let file = file?;
            fs::hard_link(file.path(), other.join(PACKS).join(file.file_name()))?;
        }
        if own.join("shallow").exists() {
            fs::copy(own.join("shallow"), other.join("shallow"))?;
        }
        fs::write(other.join("refs/earlier"), format!("{}\n", self.commit))
    }
}

/// Makes an empty repository for hashes of this commit's kind.
async fn init_repository(git: &Git<'_>, commit: &str) -> Result<(), RenderError> {
    let format = if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
    git.run_local(&["init", "--quiet", "--bare", "--template=", format]).await.map(drop)
}

/// Fetches a commit without its history, and returns the size of the download.
async fn fetch_commit(
    git: &Git<'_>,
    repository: &Path,
    address: &Address,
    commit: &str,
    flags: &[&str],
) -> Result<u64, RenderError> {
    const FETCH: &[&str] = &["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
    let bytes_before = pack_bytes(git.fetch, repository.join(PACKS)).await?;
    let shallow = [FETCH, &["--depth=1"], flags].concat();
    let only_commit = RemoteCommand { arguments: &shallow, operands: &[commit], timeout: git.fetch.time_left()? };
    let mut output = git.run_remote(&only_commit, address).await?;
    let needs_all_refs = matches!(output.result, Err(RemoteError { kind: RemoteErrorKind::NoFetchByCommit, .. }));
    if needs_all_refs {
        let operands = &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
        // This depth stands for all history, also behind the commits of earlier fetches.
        let arguments = &[FETCH, &["--depth=2147483647"]].concat();
        let all_refs = RemoteCommand { arguments, operands, timeout: git.fetch.time_left()? };
        output = git.run_remote(&all_refs, &output.address).await?;
    }

    // The download is counted before git's error is looked at, since passing the limit is one cause of such an error.
    let new_bytes = pack_bytes(git.fetch, repository.join(PACKS)).await?.saturating_sub(bytes_before);
    git.fetch.count_download(new_bytes)?;

    let has_commit = match &output.result {
        Ok(_) if needs_all_refs => git.has_object(commit).await?,
        Ok(_) => true,
        Err(error) if error.kind == RemoteErrorKind::NoSuchCommit => false,
        Err(error) => return Err(git.explain(error, &output.address)),
    };
    if has_commit {
        Ok(new_bytes)
    } else {
        Err(RenderError::permanent(format!("{} has no commit {commit}", output.address)))
    }
}

async fn pack_bytes(fetch: &FetchGuard, folder: PathBuf) -> Result<u64, RenderError> {
    let sum = move || fs::read_dir(folder)?.map(|file| Ok(file?.metadata()?.len())).sum::<io::Result<u64>>();
    fetch.run_blocking(move |_| Ok(sum()?)).await
}
