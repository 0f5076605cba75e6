//! SHA-256 of a stream, and of a folder.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use sha2::{Digest, Sha256};

pub struct HashingWriter<W> {
    inner: W,
    hash: Sha256,
}

impl<W> HashingWriter<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, hash: Sha256::new() }
    }

    /// The writer, and the digest in hex.
    pub fn finish(self) -> (W, String) {
        (self.inner, hex::encode(self.hash.finalize()))
    }
}

impl<W: Write> Write for HashingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.inner.write(bytes)?;
        self.hash.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// In hex.
pub fn sha256(mut content: impl io::Read) -> io::Result<String> {
    let mut digest = HashingWriter::new(io::sink());
    io::copy(&mut content, &mut digest)?;
    Ok(digest.finish().1)
}

/// in-toto's `dirHash`: the SHA-256 of what `sha256sum` prints for the files, sorted by path.
pub fn of_directory(digests: &BTreeMap<String, String>) -> String {
    let lines = digests.iter().map(|(path, digest)| format!("{digest}  {path}\n"));
    hex::encode(lines.fold(Sha256::new(), Sha256::chain_update).finalize())
}
