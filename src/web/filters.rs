//! The templates' own filters.

use std::{borrow::Borrow, fmt::Display, sync::LazyLock};

use askama::{Result, Values, filter_fn, filters::Safe};
use bytesize::ByteSize;
use chrono::{DateTime, Utc};
use regex::Regex;
use serde::Serialize;

use super::render;
use crate::platform::words::{self, wire_name};

#[filter_fn]
pub fn url(text: impl Display, _: &dyn Values) -> Result<String> {
    Ok(super::frame::escaped(text))
}

/// An enum's value, as the API spells it.
#[filter_fn]
pub fn word(value: impl Serialize, _: &dyn Values) -> Result<String> {
    Ok(wire_name(value))
}

#[filter_fn]
pub fn counted(number: impl Display, _: &dyn Values, noun: &str) -> Result<String> {
    Ok(words::count(number.to_string().parse().map_err(askama::Error::custom)?, noun))
}

#[filter_fn]
pub fn size(bytes: impl Borrow<u64>, _: &dyn Values) -> Result<String> {
    Ok(ByteSize(*bytes.borrow()).display().si().to_string())
}

#[filter_fn]
pub fn moment(time: &DateTime<Utc>, _: &dyn Values) -> Result<String> {
    Ok(words::moment(*time))
}

#[filter_fn]
pub fn expiry(end: &Option<DateTime<Utc>>, _: &dyn Values) -> Result<String> {
    Ok(words::expiry(*end))
}

#[filter_fn]
pub fn ago(time: &DateTime<Utc>, _: &dyn Values) -> Result<Safe<String>> {
    let exact = words::moment(*time);
    let shown = words::ago(*time);
    Ok(Safe(format!(r#"<time datetime="{}" title="{exact}">{shown}</time>"#, time.format("%FT%TZ"))))
}

/// What stands between backticks, as code. One inside a word is someone's own text.
#[filter_fn]
pub fn coded(text: impl Display, _: &dyn Values) -> Result<Safe<String>> {
    static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\B`([^`]+)`\B").expect("valid"));
    Ok(Safe(CODE.replace_all(&render::revealed(&text.to_string()), "<code>$1</code>").into()))
}

/// For code and commands, in which nothing may hide.
#[filter_fn]
pub fn revealed(text: impl Display, _: &dyn Values) -> Result<Safe<String>> {
    Ok(Safe(render::revealed(&text.to_string())))
}

/// In percent, and at most 100.
#[filter_fn]
pub fn share_of<W: Display>(part: impl Display, _: &dyn Values, whole: W) -> Result<String> {
    let number = |value: String| value.parse::<f64>().map_err(askama::Error::custom);
    Ok(format!("{:.1}", (100.0 * number(part.to_string())? / number(whole.to_string())?.max(1.0)).min(100.0)))
}
