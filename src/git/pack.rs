//! Splices ready-compressed entries into a pack.

use std::{collections::HashSet, io, ops::Range};

use bytes::Bytes;
use futures::stream::BoxStream;

use super::{ObjectId, stored::IndexedObject};

/// Bytes that are made only as fast as they are read.
pub struct Streamed {
    pub length: u64,
    pub chunks: BoxStream<'static, io::Result<Bytes>>,
}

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

    /// What goes before the selected entries. After them goes the SHA-1 of it all.
    pub fn header(&self) -> [u8; 12] {
        gix_pack::data::header::encode(gix_pack::data::Version::V2, self.seen.len() as u32)
    }
}
