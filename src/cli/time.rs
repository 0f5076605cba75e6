//! Times as people type and read them.

use chrono::{DateTime, NaiveDate, NaiveTime, SubsecRound, TimeDelta, Utc};

pub use crate::platform::words::{expiry as show_expiry, moment as show};

/// `30d`, `12h`, `15m`, a date (its start, in UTC) or an RFC 3339 time.
pub fn parse(raw: &str) -> Result<DateTime<Utc>, &'static str> {
    let from_now = || {
        let (number, unit) = raw.split_at_checked(raw.len().checked_sub(1)?)?;
        let minutes = [("m", 1), ("h", 60), ("d", 24 * 60)].into_iter().find(|&(name, _)| name == unit)?.1;
        let span = TimeDelta::try_minutes(i64::from(number.parse::<u32>().ok()?) * minutes)?;
        Utc::now().trunc_subsecs(0).checked_add_signed(span)
    };
    let date = || Some(raw.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN).and_utc());
    raw.parse().ok().or_else(date).or_else(from_now).ok_or("write 30d, 12h, 15m, 2030-01-31 or 2030-01-31T17:00:00Z")
}
