//! Git objects in the form that a pack holds them.

use std::io::{self, Read, Write};

use bytes::Bytes;
use flate2::{Compression, write::ZlibEncoder};
use gix_object::Kind;
use gix_pack::data::entry::Header;

use super::{HASH, ObjectId};

/// A fixed author and date make a commit's id a function of its tree and message.
const SIGNATURE: &str = "Plugyard <plugyard@localhost> 1767225600 +0000";

#[derive(Clone, Debug)]
pub struct Object {
    pub id: ObjectId,
    /// The pack entry: a header, then the compressed content.
    pub entry: Bytes,
}

impl Object {
    pub fn new(kind: Kind, content: &[u8]) -> io::Result<Self> {
        let size = content.len() as u64;
        let mut entry = Vec::new();
        write_entry(kind, size, content, &mut entry)?;
        Ok(Self { id: hash(kind, size, content)?, entry: entry.into() })
    }

    /// A commit with no parent, so that no history can leak.
    pub fn commit(tree: ObjectId, message: &str) -> io::Result<Self> {
        let text = format!("tree {tree}\nauthor {SIGNATURE}\ncommitter {SIGNATURE}\n\n{message}\n");
        Self::new(Kind::Commit, text.as_bytes())
    }
}

/// Fails on content crafted for a SHA-1 collision.
pub fn hash(kind: Kind, size: u64, mut content: impl Read) -> io::Result<ObjectId> {
    let mut hashing = gix_hash::io::Write::new(io::sink(), HASH);
    hashing.write_all(&gix_object::encode::loose_header(kind, size))?;
    io::copy(&mut content, &mut hashing)?;
    hashing.hash.try_finalize().map_err(io::Error::other)
}

pub fn write_entry(kind: Kind, size: u64, mut content: impl Read, out: &mut impl Write) -> io::Result<()> {
    let header = match kind {
        Kind::Blob => Header::Blob,
        Kind::Tree => Header::Tree,
        Kind::Commit => Header::Commit,
        Kind::Tag => Header::Tag,
    };
    header.write_to(size, out)?;
    let mut compressed = ZlibEncoder::new(out, Compression::default());
    io::copy(&mut content, &mut compressed)?;
    compressed.finish().map(drop)
}
