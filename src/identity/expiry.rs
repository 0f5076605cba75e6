//! Warning of a token's end, while there is time to replace it.

use chrono::{DateTime, TimeDelta, Utc};

use crate::{
    access::{
        Caller,
        model::{Role, Token},
    },
    platform::words::moment,
};

pub const NOTICE: TimeDelta = TimeDelta::days(14);

#[derive(Clone)]
pub struct ExpiringToken {
    /// `None` for the caller's own.
    pub service_account: Option<String>,
    pub expires_at: DateTime<Utc>,
}

/// A CI job's token is meant to be brief, and nobody replaces it.
pub fn near_end(token: &Token, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
    if token.is_exchanged || token.revoked_revision.is_some() {
        return None;
    }
    token.expires_at.filter(|&end| now < end && end <= now + NOTICE)
}

/// The first to end of the caller's tokens and, for an admin, of the service accounts', which see no page themselves.
pub fn next_to_expire(caller: &Caller) -> Option<ExpiringToken> {
    let own = caller.member()?;
    let tokens = &caller.snapshot.tokens_by_end;
    let ended_by = |time| tokens.partition_point(|token| token.expires_at <= Some(time));
    tokens[ended_by(caller.now)..ended_by(caller.now + NOTICE)].iter().find_map(|token| {
        let expires_at = near_end(token, caller.now)?;
        if token.member == own.id {
            return Some(ExpiringToken { service_account: None, expires_at });
        }
        let owner = &caller.snapshot.members[&token.member];
        let is_in_their_care = own.role == Role::Admin && owner.is_service_account() && owner.is_active();
        is_in_their_care.then(|| ExpiringToken { service_account: Some(owner.email.clone()), expires_at })
    })
}

impl ExpiringToken {
    pub fn in_words(&self) -> String {
        let owner = self.service_account.as_deref().unwrap_or("yours");
        format!("A token of {owner} expires on {}.", moment(self.expires_at))
    }
}
