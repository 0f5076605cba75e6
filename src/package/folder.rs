//! A plugin's files on disk.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use super::digest;

/// As [`digest::of_directory`]. A served tree has no links, so one is an error.
pub fn digest_of(folder: &Path) -> io::Result<String> {
    let mut digests = BTreeMap::new();
    for file in files_in(folder)? {
        let parts: Vec<_> = file.iter().map(|part| part.to_string_lossy()).collect();
        let name = parts.join("/");
        let path = folder.join(&file);
        if !path.symlink_metadata()?.is_file() {
            return Err(io::Error::other(format!("{name} is no plain file")));
        }
        digests.insert(name, digest::sha256(File::open(path)?)?);
    }
    Ok(digest::of_directory(&digests))
}

/// Relative to the folder. A link counts as a file, and is not followed.
pub fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut unread = vec![PathBuf::new()];
    while let Some(below) = unread.pop() {
        for entry in fs::read_dir(folder.join(&below))? {
            let entry = entry?;
            let list = if entry.file_type()?.is_dir() { &mut unread } else { &mut files };
            list.push(below.join(entry.file_name()));
        }
    }
    Ok(files)
}

/// The copy appears whole or not at all. Links stay links, and sockets are left out.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let draft = tempfile::tempdir_in(to.parent().expect("it is in a folder"))?;
    for file in files_in(from)? {
        let source = from.join(&file);
        let target = draft.path().join(&file);
        fs::create_dir_all(target.parent().expect("a file"))?;
        #[cfg(unix)]
        if let Ok(destination) = source.read_link() {
            std::os::unix::fs::symlink(destination, target)?;
            continue;
        }
        if source.is_file() {
            fs::copy(source, target)?;
        }
    }
    fs::rename(draft.path(), to)
}

/// One that is not there is no error.
pub fn remove(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(|error| io::Error::other(format!("cannot delete {}: {error}", folder.display()))),
    }
}
