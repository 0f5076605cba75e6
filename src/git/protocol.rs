//! Writes the answers of git's smart HTTP for a repository of one parentless commit.

use std::io;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream, stream::BoxStream};
use gix_packetline::{Channel, blocking_io::encode};

use super::{
    ObjectId,
    request::{Fetch, ListRefs, Protocol},
};

const BRANCH: &str = "refs/heads/main";
const AGENT: &str = concat!("agent=plugyard/", env!("CARGO_PKG_VERSION"));
/// The most that one side-band packet carries.
const BAND_PAYLOAD: usize = 65515;

/// What a repository advertises.
pub struct Refs {
    pub head: ObjectId,
    pub tag: Option<String>,
}

impl Refs {
    fn below_head(&self) -> impl Iterator<Item = String> {
        [BRANCH.to_owned()].into_iter().chain(self.tag.iter().map(|tag| format!("refs/tags/{tag}")))
    }
}

/// The answer to `info/refs` in v2, which names no refs.
pub fn capabilities() -> io::Result<Bytes> {
    let mut out = Vec::new();
    for line in ["version 2", AGENT, "ls-refs", "fetch=shallow", "object-format=sha1"] {
        text(line, &mut out)?;
    }
    encode::flush_to_write(&mut out)?;
    Ok(out.into())
}

/// The answer to `info/refs` in v0.
pub fn advertisement(refs: &Refs) -> io::Result<Bytes> {
    let mut out = Vec::new();
    text("# service=git-upload-pack", &mut out)?;
    encode::flush_to_write(&mut out)?;
    let capabilities = "multi_ack_detailed side-band-64k shallow deepen-since deepen-not deepen-relative \
                        no-progress allow-reachable-sha1-in-want object-format=sha1";
    text(&format!("{} HEAD\0{capabilities} symref=HEAD:{BRANCH} {AGENT}", refs.head), &mut out)?;
    for name in refs.below_head() {
        text(&format!("{} {name}", refs.head), &mut out)?;
    }
    encode::flush_to_write(&mut out)?;
    Ok(out.into())
}

pub fn list_refs(refs: &Refs, request: &ListRefs) -> io::Result<Bytes> {
    let asked_for = |name: &str| request.prefixes.is_empty() || request.prefixes.iter().any(|p| name.starts_with(p));
    let mut out = Vec::new();
    if asked_for("HEAD") {
        let target = if request.symrefs { format!(" symref-target:{BRANCH}") } else { String::new() };
        text(&format!("{} HEAD{target}", refs.head), &mut out)?;
    }
    for name in refs.below_head().filter(|name| asked_for(name)) {
        text(&format!("{} {name}", refs.head), &mut out)?;
    }
    encode::flush_to_write(&mut out)?;
    Ok(out.into())
}

/// An error that git shows to the person, which it does not do with the body of a failed POST.
pub fn error(message: &str) -> io::Result<Bytes> {
    let mut out = Vec::new();
    encode::error_to_write(message.as_bytes(), &mut out)?;
    Ok(out.into())
}

impl Fetch {
    /// A v0 client gets its pack only once it says `done`; v2 lets the server cut negotiation short.
    pub fn ends_in_pack(&self) -> bool {
        self.done || self.protocol == Protocol::V2
    }

    /// All that precedes the pack. A commit without parents has nothing in common with what the
    /// client has and no history to cut off, so nothing is acknowledged and nothing is shallow.
    pub fn preamble(&self) -> io::Result<Bytes> {
        let mut out = Vec::new();
        match self.protocol {
            Protocol::V0 => {
                if self.deepens {
                    encode::flush_to_write(&mut out)?;
                }
                if self.done || self.has_haves {
                    text("NAK", &mut out)?;
                }
            }
            Protocol::V2 => {
                if self.has_haves && !self.done {
                    for line in ["acknowledgments", "NAK", "ready"] {
                        text(line, &mut out)?;
                    }
                    encode::delim_to_write(&mut out)?;
                }
                if self.deepens {
                    text("shallow-info", &mut out)?;
                    encode::delim_to_write(&mut out)?;
                }
                text("packfile", &mut out)?;
            }
        }
        Ok(out.into())
    }

    /// The whole answer, framed as the client asked and made only as fast as it is read.
    pub fn answer(
        &self,
        pack: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    ) -> BoxStream<'static, io::Result<Bytes>> {
        let preamble = stream::iter([self.preamble()]);
        if !self.side_band {
            return preamble.chain(pack).boxed();
        }
        let packets = pack.map_ok(|chunk| stream::iter(side_band_packets(chunk))).try_flatten();
        preamble.chain(packets).chain(stream::iter([Ok(Bytes::from_static(b"0000"))])).boxed()
    }
}

fn side_band_packets(chunk: Bytes) -> impl Iterator<Item = io::Result<Bytes>> {
    (0..chunk.len()).step_by(BAND_PAYLOAD).map(move |start| {
        let payload = &chunk[start..chunk.len().min(start + BAND_PAYLOAD)];
        let mut packet = Vec::with_capacity(payload.len() + 5);
        encode::band_to_write(Channel::Data, payload, &mut packet)?;
        Ok(packet.into())
    })
}

fn text(line: &str, out: &mut Vec<u8>) -> io::Result<usize> {
    encode::text_to_write(line.as_bytes(), out)
}
