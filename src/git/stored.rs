//! The file that holds one version's served tree as ready-compressed git objects.
//!
//! ```text
//! pack entries, back to back | index, as JSON | index length, u64 big-endian | "PLUGYRD1"
//! ```
//!
//! This is a stored format: a later release must still read what this one wrote.

use std::{
    collections::HashMap,
    io::{self, Read, Seek, Write},
    ops::Range,
};

use flate2::Compression;
use gix_object::Kind;
use serde::{Deserialize, Serialize};

use super::{
    ATTRIBUTES, ATTRIBUTES_PATH, ObjectId,
    object::{self, Object},
    tree::TreeBuilder,
};

const MAGIC: &[u8; 8] = b"PLUGYRD1";
pub const FOOTER_LEN: u64 = 16;

/// A version is served in two ways, which share all but a few objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    /// As a folder of a feed.
    Inline,
    /// As a repository of its own.
    Linked,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Index {
    pub objects: Vec<IndexedObject>,
    pub files: Vec<IndexedFile>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct IndexedObject {
    #[serde(with = "hex_id")]
    pub id: ObjectId,
    pub at: Range<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<Placement>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct IndexedFile {
    pub path: String,
    pub size: u64,
    pub executable: bool,
    /// A position in [`Index::objects`].
    pub object: usize,
}

impl Index {
    /// Where the index lies in a file of `size` bytes that ends in `footer`.
    pub fn locate(size: u64, footer: &[u8]) -> io::Result<Range<u64>> {
        let damaged = || io::Error::new(io::ErrorKind::InvalidData, "the stored objects have no valid footer");
        let length = footer.strip_suffix(MAGIC).and_then(|bytes| bytes.try_into().ok()).ok_or_else(damaged)?;
        let end = size.checked_sub(FOOTER_LEN).ok_or_else(damaged)?;
        Ok(end.checked_sub(u64::from_be_bytes(length)).ok_or_else(damaged)?..end)
    }

    pub fn objects_for(&self, placement: Placement) -> impl Iterator<Item = &IndexedObject> {
        self.objects.iter().filter(move |object| object.only.is_none_or(|only| only == placement))
    }
}

/// The ids by which a stored version is mounted in a feed, or cloned by itself.
#[derive(Clone, Copy, Debug)]
pub struct Roots {
    pub tree: ObjectId,
    pub commit: ObjectId,
}

pub struct Writer<W> {
    out: W,
    index: Index,
    positions: HashMap<ObjectId, usize>,
    tree: TreeBuilder,
}

impl<W: Write + Seek> Writer<W> {
    pub fn new(out: W) -> Self {
        Self { out, index: Index::default(), positions: HashMap::new(), tree: TreeBuilder::default() }
    }

    /// Opens the file twice, so that content which is here already is not compressed again.
    pub fn add_file<R: Read>(
        &mut self,
        path: &str,
        size: u64,
        executable: bool,
        open: impl Fn() -> R,
    ) -> io::Result<()> {
        let id = object::hash(Kind::Blob, size, open())?;
        let object =
            self.add_once(id, None, |out| object::write_entry(Kind::Blob, size, open(), Compression::default(), out))?;
        self.tree.add_file(path, id, executable);
        self.index.files.push(IndexedFile { path: path.into(), size, executable, object });
        Ok(())
    }

    pub fn finish(mut self, message: &str) -> io::Result<Roots> {
        let mut subtrees = Vec::new();
        let inline_root = self.tree.build(&mut subtrees)?;
        let attributes = Object::new(Kind::Blob, ATTRIBUTES);
        self.tree.add_file(ATTRIBUTES_PATH, attributes.id, false);
        let linked_root = self.tree.build(&mut subtrees)?;
        let commit = Object::commit(linked_root.id, message);
        let roots = Roots { tree: inline_root.id, commit: commit.id };

        let shared = subtrees.into_iter().map(|tree| (tree, None));
        let linked = [attributes, linked_root, commit].map(|object| (object, Some(Placement::Linked)));
        for (object, only) in shared.chain([(inline_root, Some(Placement::Inline))]).chain(linked) {
            self.add_once(object.id, only, |out| object.write_entry(out))?;
        }

        let index = serde_json::to_vec(&self.index)?;
        self.out.write_all(&index)?;
        self.out.write_all(&(index.len() as u64).to_be_bytes())?;
        self.out.write_all(MAGIC)?;
        self.out.flush()?;
        Ok(roots)
    }

    fn add_once(
        &mut self,
        id: ObjectId,
        only: Option<Placement>,
        write: impl FnOnce(&mut W) -> io::Result<()>,
    ) -> io::Result<usize> {
        if let Some(&position) = self.positions.get(&id) {
            return Ok(position);
        }
        let start = self.index.objects.last().map_or(0, |last| last.at.end);
        write(&mut self.out)?;
        let position = self.index.objects.len();
        self.index.objects.push(IndexedObject { id, at: start..self.out.stream_position()?, only });
        self.positions.insert(id, position);
        Ok(position)
    }
}

mod hex_id {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use super::ObjectId;

    pub fn serialize<S: Serializer>(id: &ObjectId, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(id)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectId, D::Error> {
        ObjectId::from_hex(<&str>::deserialize(deserializer)?.as_bytes()).map_err(D::Error::custom)
    }
}
