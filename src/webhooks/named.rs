//! Writes and reads webhooks by their names, with their secrets.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;
use sqlx::PgConnection;

use super::{Format, Webhook, message, origin, subject, topics};
use crate::{
    access::{Change, Event, model::WorkspaceId, topic::Topic},
    package::name::is_slug,
    platform::{
        error::{Code, Result},
        random_hex,
        secrets::Keyring,
    },
};

const MOST_PER_WORKSPACE: usize = 20;

/// It has no `Debug`, so that neither secret can reach a log.
#[derive(Deserialize)]
pub struct Terms {
    pub url: String,
    /// As `whsec_…`. Without one, a new one is made.
    pub secret: Option<String>,
    pub format: Format,
    pub events: Vec<Topic>,
}

/// What the server cannot decrypt is empty.
pub async fn all(db: &mut PgConnection, keyring: &Keyring, workspace: WorkspaceId) -> Result<BTreeMap<String, Terms>> {
    let rows = sqlx::query!(
        r#"select name, url, secret, format as "format: Format", topics as "topics: Vec<Topic>"
           from webhooks
           where workspace_id = $1"#,
        workspace.0
    );
    let named = rows.fetch_all(db).await?.into_iter().map(|row| {
        let secret = keyring.decrypt(&row.secret, "It").ok().map(|key| message::written_secret(key.as_bytes()));
        let url = keyring.decrypt(&row.url, "It").unwrap_or_default();
        (row.name, Terms { url, secret, format: row.format, events: row.topics })
    });
    Ok(named.collect())
}

/// For one that is added by hand.
pub(super) async fn free_name(change: &mut Change<'_>, keyring: &Keyring) -> Result<String> {
    let workspace = change.snapshot().workspace.id;
    let existing = all(change.db(), keyring, workspace).await?;
    let mut names = (1..).map(|number| format!("webhook-{number}"));
    Ok(names.find(|name| !existing.contains_key(name)).expect("the numbers do not end"))
}

/// In place of the one of that name. The caller has checked its URL.
pub async fn write(change: &mut Change<'_>, keyring: &Keyring, name: &str, terms: Terms) -> Result<(Webhook, Event)> {
    change.caller.as_admin()?;
    if !is_slug(name) {
        return Err(Code::InvalidRequest.because(
            "A webhook's name has 1 to 64 lowercase letters, digits and single hyphens, as in security-chat.",
        ));
    }
    let workspace = change.snapshot().workspace.id;
    let existing = all(change.db(), keyring, workspace).await?;
    let is_new = !existing.contains_key(name);
    if is_new && existing.len() >= MOST_PER_WORKSPACE {
        return Err(
            Code::InvalidRequest.because(format!("There are {MOST_PER_WORKSPACE} webhooks already. Remove one."))
        );
    }
    let key = match &terms.secret {
        Some(written) => message::key_in(written).ok_or_else(|| {
            Code::InvalidRequest
                .because("A webhook's secret is whsec_ and then, in Base64, a text of at least 24 characters.")
        })?,
        None => random_hex(24)?,
    };
    let events = topics(&terms.events);
    let target = origin(&terms.url);
    let id = sqlx::query_scalar!(
        "insert into webhooks (workspace_id, name, target, url, secret, format, topics)
         values ($1, $2, $3, $4, $5, $6, $7)
         on conflict (workspace_id, name) do update set (target, url, secret, format, topics) = ($3, $4, $5, $6, $7)
         returning id",
        workspace.0,
        name,
        target,
        keyring.encrypt(terms.url.trim())?,
        keyring.encrypt(&key)?,
        terms.format as Format,
        &events as &[Topic]
    );
    let id = id.fetch_one(change.db()).await?;
    let webhook = Webhook { id, name: name.into(), target, format: terms.format, events, failing: false, secret: None };
    let event = Event::new(if is_new { "webhook.create" } else { "webhook.update" }, &subject(id), json!(webhook));
    Ok((Webhook { secret: Some(message::written_secret(key.as_bytes())), ..webhook }, event))
}

pub async fn erase(change: &mut Change<'_>, name: &str) -> Result<Option<Event>> {
    change.caller.as_admin()?;
    let workspace = change.snapshot().workspace.id;
    let removed = sqlx::query!(
        "delete from webhooks where workspace_id = $1 and name = $2 returning id, target",
        workspace.0,
        name
    );
    let removed = removed.fetch_optional(change.db()).await?;
    Ok(removed.map(|row| Event::new("webhook.delete", &subject(row.id), json!({ "target": row.target }))))
}
