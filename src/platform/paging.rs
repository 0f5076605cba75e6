//! The shape of every list.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::error::{Code, Result};

const USUAL_SIZE: usize = 100;
pub const MAX_SIZE: usize = 1000;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The `cursor` of the following page, or null on the last.
    pub next: Option<String>,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// From 1 to 1,000; 100 by default.
    pub limit: Option<usize>,
}

impl Paging {
    pub fn size(&self) -> Result<usize> {
        let size = self.limit.unwrap_or(USUAL_SIZE);
        if !(1..=MAX_SIZE).contains(&size) {
            return Err(Code::InvalidRequest.because(format!("Set `limit` from 1 to {MAX_SIZE}.")));
        }
        Ok(size)
    }

    /// For a list by id, newest first.
    pub fn before(&self) -> Result<i64> {
        let before = self.cursor.as_deref().map_or(Ok(i64::MAX), str::parse);
        before.map_err(|_| Code::InvalidRequest.because("Set `cursor` to the `next` of the page before."))
    }

    /// For a list whose cursor is a place in it.
    pub fn skipped(&self) -> Result<usize> {
        let skipped = self.cursor.as_deref().map_or(Ok(0), str::parse::<u32>).map(|skipped| skipped as usize);
        skipped.map_err(|_| Code::InvalidRequest.because("Set `cursor` to the `next` of the page before."))
    }

    pub fn after(&self) -> &str {
        self.cursor.as_deref().unwrap_or("")
    }
}

impl<T> Page<T> {
    pub fn whole(items: Vec<T>) -> Self {
        Self { items, next: None }
    }

    /// The first `size` of `items`, which hold at least one more if there is another page.
    pub fn first(items: impl IntoIterator<Item = T>, size: usize, cursor: impl Fn(&T) -> String) -> Self {
        let mut items = items.into_iter();
        let page: Vec<T> = items.by_ref().take(size).collect();
        Self { next: items.next().and(page.last()).map(cursor), items: page }
    }
}
