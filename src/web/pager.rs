//! Numbered pages of a list that is in memory.

use std::ops::Range;

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ListQuery {
    /// Narrows the list.
    pub q: String,
    #[serde(deserialize_with = "lenient")]
    pub page: usize,
}

pub struct Pager {
    /// From 1.
    pub page: usize,
    pub pages: usize,
    pub total: usize,
    size: usize,
}

impl Pager {
    /// A page past the end is the last.
    pub fn new(page: usize, total: usize, size: usize) -> Self {
        let pages = total.div_ceil(size).max(1);
        Self { page: page.clamp(1, pages), pages, total, size }
    }

    /// Of this page's items, in the whole list.
    pub fn places(&self) -> Range<usize> {
        (self.page - 1) * self.size..self.total.min(self.page * self.size)
    }
}

impl ListQuery {
    pub fn matches(&self, text: &str) -> bool {
        text.to_lowercase().contains(&self.q.trim().to_lowercase())
    }

    pub fn page_of<T>(&self, mut items: Vec<T>, size: usize) -> (Vec<T>, Pager) {
        let pager = Pager::new(self.page, items.len(), size);
        (items.drain(pager.places()).collect(), pager)
    }
}

/// A mangled link leads to the first page.
pub fn lenient<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    Ok(String::deserialize(deserializer)?.trim().parse().unwrap_or(1))
}
