//! A plugin's files. Their bytes lie back to back in one anonymous temporary file, so memory does not
//! grow with the plugin and no path from an archive ever reaches the file system.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Bound,
    sync::{Arc, Mutex, PoisonError},
};

#[derive(Clone)]
pub struct Spool(Arc<Mutex<Option<fs::File>>>);

#[derive(Clone, Copy, Debug)]
pub struct File {
    offset: u64,
    pub size: u64,
    pub executable: bool,
}

impl Spool {
    pub fn new(empty: fs::File) -> Self {
        Self(Arc::new(Mutex::new(Some(empty))))
    }

    /// Frees the disk. Whoever still reads or writes gets an error.
    pub fn close(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    /// An empty file at the end of the spool, for [`Self::extend`] to fill.
    pub fn begin(&self) -> io::Result<File> {
        let offset = self.with(|spool| spool.seek(SeekFrom::End(0)))?;
        Ok(File { offset, size: 0, executable: false })
    }

    pub fn extend(&self, file: &mut File, bytes: &[u8]) -> io::Result<()> {
        self.with(|spool| {
            spool.seek(SeekFrom::Start(file.offset + file.size))?;
            spool.write_all(bytes)
        })?;
        file.size += bytes.len() as u64;
        Ok(())
    }

    pub fn open(&self, file: File) -> impl Read + use<> {
        Cursor { spool: self.clone(), position: file.offset }.take(file.size)
    }

    /// The first `limit` bytes.
    pub fn head(&self, file: File, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(file.size.min(limit) as usize);
        self.open(file).take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Whether the file opens with a `#!` line. Rust's `#![…]` is none.
    pub fn is_script(&self, file: File) -> io::Result<bool> {
        let head = self.head(file, 16)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&head);
        Ok(text.strip_prefix("#!").is_some_and(|rest| rest.trim_start_matches(' ').starts_with('/')))
    }

    fn with<T>(&self, act: impl FnOnce(&mut fs::File) -> io::Result<T>) -> io::Result<T> {
        let mut spool = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        act(spool.as_mut().ok_or_else(|| io::Error::other("the spool is closed"))?)
    }
}

struct Cursor {
    spool: Spool,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.spool.with(|spool| {
            spool.seek(SeekFrom::Start(self.position))?;
            spool.read(buffer)
        })?;
        self.position += count as u64;
        Ok(count)
    }
}

#[derive(Clone)]
pub struct FileTree {
    pub spool: Spool,
    pub files: BTreeMap<String, File>,
}

/// Larger files are data: no rule reads them as text.
pub const MAX_TEXT: u64 = 4 << 20;

impl FileTree {
    pub fn has_file(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    pub fn has_folder(&self, path: &str) -> bool {
        self.paths_under(path).next().is_some()
    }

    pub fn has(&self, path: &str) -> bool {
        self.has_file(path) || self.has_folder(path)
    }

    pub fn paths_under<'a>(&'a self, folder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        under(&self.files, folder).map(|(path, _)| path.as_str())
    }

    /// For their owner alone. The folder has none of them yet.
    pub fn write_to(&self, folder: &std::path::Path) -> io::Result<()> {
        for (name, &file) in &self.files {
            let path = folder.join(name);
            // On Windows, `C:file` is not below the folder that it is joined to.
            if !path.starts_with(folder) {
                return Err(io::Error::other(format!("the path {name:?} leads outside the archive")));
            }
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            let mut options = fs::File::options();
            options.write(true).create_new(true);
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, if file.executable { 0o700 } else { 0o600 });
            io::copy(&mut self.spool.open(file), &mut options.open(path)?)?;
        }
        Ok(())
    }

    pub fn size(&self) -> u64 {
        self.files.values().map(|file| file.size).sum()
    }

    pub fn read(&self, file: File) -> io::Result<Vec<u8>> {
        self.spool.head(file, file.size)
    }

    /// The file as text, or `None` where it is absent, large or binary.
    pub fn text(&self, path: &str) -> io::Result<Option<String>> {
        let small = self.files.get(path).filter(|file| file.size <= MAX_TEXT);
        small.map_or(Ok(None), |&file| self.text_of_any_size(file))
    }

    pub fn text_of_any_size(&self, file: File) -> io::Result<Option<String>> {
        let bytes = self.read(file)?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        Ok((!malformed && !text.contains('\0')).then(|| text.into_owned()))
    }

    /// Adds or replaces a file, which keeps its mode.
    pub fn write(&mut self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.spool.begin()?;
        self.spool.extend(&mut file, bytes)?;
        file.executable = self.files.get(path).is_some_and(|old| old.executable);
        self.files.insert(path.into(), file);
        Ok(())
    }
}

/// The entries below `folder`; the empty folder is the root.
pub fn under<'a, T>(
    entries: &'a BTreeMap<String, T>,
    folder: &str,
) -> impl Iterator<Item = (&'a String, &'a T)> + use<'a, T> {
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    entries
        .range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded))
        .take_while(move |(path, _)| path.starts_with(&prefix))
}
