//! The index as one caller may read it. Scores, corrections and counts are all reckoned from this, so what is hidden
//! from a caller shapes nothing that they see.

use std::{collections::HashSet, sync::Arc};

use tantivy::{
    Index, ReloadPolicy, SegmentReader, TantivyDocument, Term,
    fieldnorm::FieldNormReader,
    postings::BlockSegmentPostings,
    schema::{IndexRecordOption, Value},
    store::StoreReader,
};

use super::{
    index::key_of,
    schema::{self, Class, FIELDS},
};
use crate::{
    access::{
        Caller,
        model::{MemberId, TokenId},
    },
    catalog::visible::VisibleCatalog,
    platform::{
        cache::Cache,
        error::{Error, Result},
    },
    translator::report::Item,
};

/// In place of a document's place in the catalog.
const HIDDEN: u32 = u32::MAX;

/// The index as it stood after one commit.
pub struct Generation {
    segments: Vec<Arc<Segment>>,
    /// Of the builds that it holds.
    pub keys: HashSet<u64>,
    views: Cache<(Option<MemberId>, Option<TokenId>), Arc<View>>,
}

pub struct Segment {
    pub reader: SegmentReader,
    store: StoreReader,
    /// A build's key and a document, for each that is not deleted. Sorted.
    by_key: Vec<(u64, u32)>,
    /// Of each document.
    pub classes: Vec<Class>,
    /// For each ranked field, of each document, in tantivy's one-byte code.
    pub lengths: Vec<Vec<u8>>,
}

pub struct View {
    pub catalog: Arc<VisibleCatalog>,
    pub segments: Vec<SegmentView>,
    /// For each ranked field.
    pub statistics: Vec<FieldStatistics>,
}

pub struct SegmentView {
    pub segment: Arc<Segment>,
    /// Of each document's plugin, in the catalog.
    places: Vec<u32>,
    hides_nothing: bool,
}

pub struct FieldStatistics {
    /// Of the class that has the field.
    pub documents: f32,
    pub average_length: f32,
}

impl Generation {
    pub fn of(index: &Index) -> Result<Self> {
        let segments = Segment::all_of(index)?;
        let keys = segments.iter().flat_map(|segment| segment.by_key.iter().map(|&(key, _)| key));
        let size = |view: &Arc<View>| view.segments.iter().map(|segment| size_of_val(&segment.places[..])).sum();
        Ok(Self { keys: keys.collect(), segments, views: Cache::new("search_views", 24, size) })
    }

    pub async fn view(&self, caller: &Caller) -> Arc<View> {
        let catalog = VisibleCatalog::of(caller).await;
        let key = (caller.member().map(|member| member.id), caller.limited_token().map(|token| token.id));
        if let Some(view) = self.views.get(&key).await.filter(|view| Arc::ptr_eq(&view.catalog, &catalog)) {
            return view;
        }
        let keys = Vec::from_iter(catalog.listings().map(|(plugin, version)| key_of(plugin, version)));
        let segments = self.segments.iter().map(|segment| {
            let of_plugin = |(place, &key)| segment.documents_of(key).map(move |doc| (doc, place));
            SegmentView::new(segment, keys.iter().enumerate().flat_map(of_plugin))
        });
        let view = Arc::new(View::new(catalog, segments.collect()));
        self.views.insert(key, view.clone()).await;
        view
    }
}

impl Segment {
    pub fn all_of(index: &Index) -> Result<Vec<Arc<Self>>> {
        let reader: tantivy::IndexReader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        reader.searcher().segment_readers().iter().map(|reader| Ok(Arc::new(Self::new(reader.clone())?))).collect()
    }

    fn new(reader: SegmentReader) -> Result<Self> {
        let documents = 0..reader.max_doc();
        let column = |name| -> Result<Vec<u64>> {
            let column = reader.fast_fields().u64(name)?;
            Ok(documents.clone().map(|doc| column.first(doc).unwrap_or(0)).collect())
        };
        let lengths = FIELDS.ranked.iter().map(|ranked| {
            let lengths = reader.get_fieldnorms_reader(ranked.field)?;
            Ok(documents.clone().map(|doc| lengths.fieldnorm_id(doc)).collect())
        });
        let keys = column(schema::KEY)?;
        let mut by_key = Vec::from_iter(reader.doc_ids_alive().map(|doc| (keys[doc as usize], doc)));
        by_key.sort_unstable();
        Ok(Self {
            store: reader.get_store_reader(4)?,
            by_key,
            classes: column(schema::CLASS)?.into_iter().map(Class::from_stored).collect(),
            lengths: lengths.collect::<Result<_>>()?,
            reader,
        })
    }

    fn documents_of(&self, key: u64) -> impl Iterator<Item = usize> {
        let first = self.by_key.partition_point(|&(own, _)| own < key);
        self.by_key[first..].iter().take_while(move |&&(own, _)| own == key).map(|&(_, doc)| doc as usize)
    }

    pub fn postings(&self, term: &Term, record: IndexRecordOption) -> Result<Option<BlockSegmentPostings>> {
        Ok(self.reader.inverted_index(term.field())?.read_block_postings(term, record)?)
    }

    pub fn item(&self, doc: u32) -> Result<Item> {
        let document: TantivyDocument = self.store.get(doc)?;
        let item = document.get_first(FIELDS.item).and_then(|value| value.as_str());
        Ok(serde_json::from_str(item.ok_or_else(|| Error::internal("a hit is no skill"))?)?)
    }
}

impl View {
    fn new(catalog: Arc<VisibleCatalog>, segments: Vec<SegmentView>) -> Self {
        let visible =
            Vec::from_iter(segments.iter().flat_map(|view| view.visible().map(|(doc, _)| (&*view.segment, doc))));
        let statistics = FIELDS.ranked.iter().enumerate().map(|(at, ranked)| {
            let mut documents = 0u64;
            let mut filled = 0u64;
            let mut words = 0u64;
            let has_field =
                |&&(segment, doc): &&(&Segment, usize)| (segment.classes[doc] == Class::Plugin) == ranked.is_of_plugin;
            for &(segment, doc) in visible.iter().filter(has_field) {
                let length = FieldNormReader::id_to_fieldnorm(segment.lengths[at][doc]);
                documents += 1;
                filled += u64::from(length > 0);
                words += u64::from(length);
            }
            FieldStatistics { documents: documents as f32, average_length: words.max(1) as f32 / filled.max(1) as f32 }
        });
        Self { statistics: statistics.collect(), catalog, segments }
    }

    /// As it would be if these documents took the place of a plugin's. Theirs is the place past the catalog's end.
    pub fn with_draft(&self, replaced: Option<usize>, draft: &[Arc<Segment>]) -> Self {
        let others = self
            .segments
            .iter()
            .map(|view| SegmentView::new(&view.segment, view.visible().filter(|&(_, place)| Some(place) != replaced)));
        let own = draft.iter().map(|segment| {
            SegmentView::new(segment, segment.by_key.iter().map(|&(_, doc)| (doc as usize, self.catalog.len())))
        });
        Self::new(self.catalog.clone(), others.chain(own).collect())
    }

    /// Whether any of the caller's documents has the term.
    pub fn has(&self, term: &Term) -> Result<bool> {
        for view in &self.segments {
            let Some(mut postings) = view.segment.postings(term, IndexRecordOption::Basic)? else { continue };
            while !postings.docs().is_empty() {
                if postings.docs().iter().any(|&doc| view.place(doc as usize).is_some()) {
                    return Ok(true);
                }
                postings.advance();
            }
        }
        Ok(false)
    }

    /// How many of the caller's documents have the term.
    pub fn count(&self, term: &Term) -> Result<usize> {
        let mut count = 0;
        for view in &self.segments {
            count += view.segment.postings(term, IndexRecordOption::Basic)?.map_or(0, |postings| view.count(&postings));
        }
        Ok(count)
    }
}

impl SegmentView {
    /// `visible` is as [`Self::visible`] gives it, in any order.
    fn new(segment: &Arc<Segment>, visible: impl Iterator<Item = (usize, usize)>) -> Self {
        let mut places = vec![HIDDEN; segment.classes.len()];
        for (doc, place) in visible {
            places[doc] = place as u32;
        }
        Self { segment: segment.clone(), hides_nothing: !places.contains(&HIDDEN), places }
    }

    pub fn place(&self, doc: usize) -> Option<usize> {
        Some(self.places[doc]).filter(|&place| place != HIDDEN).map(|place| place as usize)
    }

    /// Each document, with its plugin's place in the catalog.
    pub fn visible(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.places.len()).filter_map(|doc| Some((doc, self.place(doc)?)))
    }

    pub fn count(&self, postings: &BlockSegmentPostings) -> usize {
        if self.hides_nothing {
            return postings.doc_freq() as usize;
        }
        let mut postings = postings.clone();
        let mut count = 0;
        while !postings.docs().is_empty() {
            count += postings.docs().iter().filter(|&&doc| self.places[doc as usize] != HIDDEN).count();
            postings.advance();
        }
        count
    }
}
