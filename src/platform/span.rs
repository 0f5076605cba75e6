//! A length of time, as people type it.

use std::{fmt, str::FromStr};

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const UNITS: [(&str, i64); 4] = [("d", 86_400), ("h", 3600), ("m", 60), ("s", 1)];
const LONGEST: i64 = 365 * 86_400;

/// A number with `s`, `m`, `h` or `d`, as in `3d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String)]
pub struct Span(pub i64);

impl Span {
    pub fn delta(self) -> TimeDelta {
        TimeDelta::seconds(self.0)
    }
}

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(raw: &str) -> std::result::Result<Self, Self::Err> {
        let raw = if raw.trim() == "0" { "0s" } else { raw.trim() };
        let seconds =
            |(unit, seconds): (&str, i64)| Some(i64::from(raw.strip_suffix(unit)?.parse::<u32>().ok()?) * seconds);
        let seconds = UNITS.into_iter().find_map(seconds).filter(|&seconds| seconds <= LONGEST);
        seconds.map(Self).ok_or("write a time as 30m, 6h or 3d, up to 365d")
    }
}

impl TryFrom<String> for Span {
    type Error = &'static str;

    fn try_from(raw: String) -> std::result::Result<Self, Self::Error> {
        raw.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, seconds) = UNITS.into_iter().find(|(_, seconds)| self.0 % seconds == 0).expect("one is a second");
        write!(f, "{}{unit}", self.0 / seconds)
    }
}
