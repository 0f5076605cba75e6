//! Splices ready-compressed entries into a pack.

use std::{collections::HashSet, io, ops::Range};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};

use super::{HASH, ObjectId, stored::IndexedObject};

/// Decides what a pack holds. Git refuses a pack that has an object twice.
#[derive(Default)]
pub struct Selection {
    seen: HashSet<ObjectId>,
}

impl Selection {
    pub fn is_new(&mut self, id: ObjectId) -> bool {
        self.seen.insert(id)
    }

    /// The byte ranges of the objects that the pack still lacks, with neighbours merged.
    pub fn ranges<'a>(&mut self, objects: impl Iterator<Item = &'a IndexedObject>) -> Vec<Range<u64>> {
        let mut ranges: Vec<Range<u64>> = Vec::new();
        for object in objects.filter(|object| self.is_new(object.id)) {
            match ranges.last_mut() {
                Some(last) if last.end == object.at.start => last.end = object.at.end,
                _ => ranges.push(object.at.clone()),
            }
        }
        ranges
    }

    /// Puts the pack's header before the selected `entries`, and its checksum after them.
    pub fn into_pack<S>(self, entries: S) -> impl Stream<Item = io::Result<Bytes>> + use<S>
    where
        S: Stream<Item = io::Result<Bytes>> + Unpin,
    {
        let header = gix_pack::data::header::encode(gix_pack::data::Version::V2, self.seen.len() as u32);
        let body = stream::iter([Ok(Bytes::copy_from_slice(&header))]).chain(entries);
        stream::try_unfold(Some((body, gix_hash::hasher(HASH))), |state| async move {
            let Some((mut body, mut checksum)) = state else { return Ok(None) };
            if let Some(chunk) = body.try_next().await? {
                checksum.update(&chunk);
                return Ok(Some((chunk, Some((body, checksum)))));
            }
            let checksum = checksum.try_finalize().map_err(io::Error::other)?;
            Ok(Some((Bytes::copy_from_slice(checksum.as_slice()), None)))
        })
    }
}
