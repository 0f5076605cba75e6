//! The part of publishing and rebuilding that is all computation: from an archive to the files that are stored.

use std::{
    fs::File,
    io::{self, BufWriter, Seek},
    sync::Arc,
    time::Duration,
};

use tokio::time::timeout;

use crate::{
    access::Registry,
    git::stored::{Roots, Writer},
    package::{
        Options,
        archive::canonical::{self, Checksums},
        digest::HashingWriter,
        paths,
        prose::ActiveParts,
        tree::{FileTree, Spool},
    },
    platform::{
        error::Result,
        work::{Requester, Shares, Slots},
    },
    policy::facts::{self, Fact},
    translator::{self, Package, report::Report},
};

/// Each job takes a core, and disk up to the unpacked limit.
pub static WORKERS: Slots =
    Slots::new("publishes", Shares { all: 4, workspace: 3, caller: 2 }, Duration::from_secs(120));

pub struct Inspected {
    pub report: Report,
    pub active_parts: ActiveParts,
    pub facts: Vec<Fact>,
    /// The author's files as the canonical tarball.
    pub archive: File,
    pub checksums: Checksums,
    pub served: FileTree,
}

/// A served tree, ready to be stored.
pub struct Objects {
    pub file: File,
    pub summary: ObjectsSummary,
}

pub struct ObjectsSummary {
    pub size: u64,
    pub roots: Roots,
    pub sha256: String,
    /// One path that Windows cannot check out would break the whole feed there.
    pub can_inline: bool,
}

/// An inspection reads its spool all the time, so closing that stops one that nobody waits for.
struct CloseOnDrop(Option<Spool>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        if let Some(spool) = &self.0 {
            spool.close();
        }
    }
}

pub async fn translate(
    registry: &Registry,
    requester: Requester,
    archive: Arc<File>,
    options: Options,
) -> Result<Package> {
    let limits = registry.limits;
    let slot = WORKERS.take(requester).await?;
    let spool = Spool::new(tempfile::tempfile_in(&registry.scratch)?);
    let mut unfinished = CloseOnDrop(Some(spool.clone()));
    let translate = move || {
        let mut archive = &*archive;
        archive.rewind()?;
        translator::inspect(archive, spool, &options, &limits)
    };
    let package = timeout(Duration::from_secs(limits.inspection_time), slot.compute(translate)).await;
    let package = package.map_err(|_| limits.out_of_time())???;
    unfinished.0 = None;
    Ok(package)
}

pub async fn inspect(
    registry: &Registry,
    requester: Requester,
    upload: Arc<File>,
    options: Options,
) -> Result<Inspected> {
    let Package { source, served, report, active_parts, inventory, .. } =
        translate(registry, requester, upload, options).await?;
    let archive = tempfile::tempfile_in(&registry.scratch)?;
    let pack = move || {
        let checksums = canonical::write(&source, BufWriter::new(&archive))?;
        Ok(Inspected { facts: facts::of(&report, &inventory), report, active_parts, archive, checksums, served })
    };
    WORKERS.take(requester).await?.compute(pack).await?
}

/// `report` is of that tree, with the number that it is served under.
pub async fn objects(registry: &Registry, requester: Requester, served: &FileTree, report: &Report) -> Result<Objects> {
    let file = tempfile::tempfile_in(&registry.scratch)?;
    let served = served.clone();
    let message = format!("{} {}", report.name, report.version);
    let can_inline = served.files.keys().all(|path| paths::fits_windows(report.name.as_str(), path));
    let compress = move || {
        let mut writer = Writer::new(BufWriter::new(&file));
        for (path, &entry) in &served.files {
            writer.add_file(path, entry.size, entry.executable, || served.spool.open(entry))?;
        }
        let roots = writer.finish(&message)?;
        let mut digest = HashingWriter::new(io::sink());
        (&file).rewind()?;
        let size = io::copy(&mut &file, &mut digest)?;
        Ok(Objects { file, summary: ObjectsSummary { size, roots, sha256: digest.finish().1, can_inline } })
    };
    WORKERS.take(requester).await?.compute(compress).await?
}
