//! An audit entry to be. The webhooks that want it are queued with it.

use serde::Serialize;
use serde_json::{Value, json};
use sqlx::PgConnection;

use super::{Caller, model::Member, topic::Topic};
use crate::{
    jobs::{Job, Kind},
    platform::{database::ROWS_AT_ONCE, error::Result, words::wire_name},
};

#[derive(Serialize)]
pub struct Event {
    action: String,
    subject: String,
    details: Value,
}

impl Event {
    pub fn new(action: &str, subject: &str, details: Value) -> Self {
        Self { action: action.into(), subject: subject.into(), details }
    }

    pub fn about(member: &Member, action: &str, details: Value) -> Self {
        Self::new(action, &format!("member:{}", member.email), details)
    }

    /// For a fingerprint. A rehearsal uses up ids, so the change that confirms it gets others.
    pub(super) fn without_new_id(&self) -> Value {
        let mut event = json!(self);
        if matches!(self.action.as_str(), "webhook.create" | "trust.add") {
            event["details"]["id"].take();
            if self.action == "webhook.create" {
                event["subject"].take();
            }
        }
        event
    }

    /// Directly only for what changes nobody's access, such as a sign-in, and so raises no revision.
    pub async fn write(self, db: &mut PgConnection, caller: &Caller) -> Result<()> {
        Self::write_all(&[self], db, caller).await
    }

    /// Their ids rise in this order, and so do those of their deliveries.
    pub(super) async fn write_all(events: &[Self], db: &mut PgConnection, caller: &Caller) -> Result<()> {
        for events in events.chunks(ROWS_AT_ONCE) {
            let topics = Vec::from_iter(events.iter().map(|event| wire_name(Topic::of(&event.action, &event.details))));
            let deliveries = sqlx::query!(
                "with entries as (
                     insert into audit_entries (workspace_id, actor_id, actor, token_id, action, subject, details)
                     select $1, $2, $3, $4, event->>'action', event->>'subject', event->'details'
                     from jsonb_array_elements($5) with ordinality new (event, place)
                     order by place
                     returning id
                 ),
                 topical as (select id, ($6::text[])[row_number() over (order by id)] as topic from entries)
                 insert into webhook_deliveries (webhook_id, entry_id, topic)
                 select w.id, entry.id, topic
                 from webhooks w, topical entry
                 where workspace_id = $1 and topics && array[topic, 'audit']
                 order by entry.id
                 returning id, webhook_id",
                caller.snapshot.workspace.id.0,
                caller.member().map(|member| member.id.0),
                caller.actor(),
                caller.token().map(|token| token.id.0),
                json!(events),
                &topics,
            );
            let deliveries = deliveries.fetch_all(&mut *db).await?;
            let (subjects, lanes): (Vec<_>, Vec<_>) = deliveries.iter().map(|row| (row.id, row.webhook_id)).unzip();
            if !subjects.is_empty() {
                Job::enqueue_all(&mut *db, Kind::DeliverWebhook, &subjects, &lanes).await?;
            }
        }
        Ok(())
    }
}
