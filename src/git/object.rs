//! Git objects in the form that a pack holds them.

use std::io::{self, Read, Write};

use bytes::Bytes;
use flate2::{Compression, write::ZlibEncoder};
use gix_object::Kind;
use gix_pack::data::entry::Header;
use sha1::{Digest, Sha1};

use super::{HASH, ObjectId};

/// A fixed author and date make a commit's id a function of its tree and message.
const SIGNATURE: &str = "Plugyard <plugyard@localhost> 1767225600 +0000";

/// One that the server writes itself: a tree, a commit or a marketplace file.
#[derive(Clone, Debug)]
pub struct Object {
    pub id: ObjectId,
    kind: Kind,
    content: Bytes,
}

impl Object {
    /// Plain SHA-1 is several times faster than [`hash`], and no author's bytes are in here as they sent them.
    pub fn new(kind: Kind, content: impl Into<Bytes>) -> Self {
        let content: Bytes = content.into();
        let header = gix_object::encode::loose_header(kind, content.len() as u64);
        let id = Sha1::new().chain_update(header).chain_update(&content).finalize();
        Self { id: ObjectId::from_bytes_or_panic(&id), kind, content }
    }

    pub fn content(&self) -> &[u8] {
        &self.content
    }

    /// Compressing is left until here, since a poll needs only the id.
    pub fn write_entry(&self, out: &mut impl Write) -> io::Result<()> {
        write_entry(self.kind, self.content.len() as u64, &self.content[..], Compression::new(2), out)
    }

    /// A commit with no parent, so that no history can leak.
    pub fn commit(tree: ObjectId, message: &str) -> Self {
        let text = format!("tree {tree}\nauthor {SIGNATURE}\ncommitter {SIGNATURE}\n\n{message}\n");
        Self::new(Kind::Commit, text)
    }
}

/// Fails on content crafted for a SHA-1 collision.
pub fn hash(kind: Kind, size: u64, mut content: impl Read) -> io::Result<ObjectId> {
    let mut hashing = gix_hash::io::Write::new(io::sink(), HASH);
    hashing.write_all(&gix_object::encode::loose_header(kind, size))?;
    io::copy(&mut content, &mut hashing)?;
    hashing.hash.try_finalize().map_err(io::Error::other)
}

pub fn write_entry(
    kind: Kind,
    size: u64,
    mut content: impl Read,
    level: Compression,
    out: &mut impl Write,
) -> io::Result<()> {
    let header = match kind {
        Kind::Blob => Header::Blob,
        Kind::Tree => Header::Tree,
        Kind::Commit => Header::Commit,
        Kind::Tag => Header::Tag,
    };
    header.write_to(size, out)?;
    let mut compressed = ZlibEncoder::new(out, level);
    io::copy(&mut content, &mut compressed)?;
    compressed.finish().map(drop)
}
