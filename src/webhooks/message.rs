//! What a webhook is sent, signed as Standard Webhooks has it.

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;
use sha2::Sha256;

use super::Format;
use crate::{audit::AuditEntry, platform::words::shorten};

pub struct Message {
    pub topic: String,
    pub workspace: String,
    /// Of the page that shows its subject.
    pub url: String,
    pub entry: AuditEntry,
}

impl Message {
    pub fn body(&self, format: Format) -> String {
        let AuditEntry { id, at, actor, action, subject, details, .. } = &self.entry;
        let data = json!({
            "workspace": self.workspace, "action": action, "subject": subject, "actor": actor, "details": details,
            "url": self.url, "audit_id": id,
        });
        match format {
            Format::Standard => json!({ "type": self.topic, "timestamp": at, "data": data }),
            Format::Slack => json!({ "text": format!("{} {}", inert_in_slack(&self.in_words()), self.url) }),
        }
        .to_string()
    }

    fn in_words(&self) -> String {
        let AuditEntry { actor, action, subject, details, .. } = &self.entry;
        let detail = |name: &str| details[name].as_str().unwrap_or_default();
        let release = format!("{subject} {}", detail("version"));
        let deed = match action.as_str() {
            "version.publish" if details["state"] == "blocked" => format!("published {release}, which a rule blocks"),
            "version.publish" if self.topic == "hold" => format!("published {release}, which waits for review"),
            "version.publish" => format!("published {release}"),
            "version.rebuild" if self.topic == "hold" => format!("rebuilt {release}, which waits for review"),
            "version.rebuild" => format!("rebuilt {release} as {}", detail("build")),
            "version.approve" | "version.reject" if details["build"].is_string() => {
                let verb = if action == "version.approve" { "approved" } else { "rejected" };
                format!("{verb} the build {subject} {}", detail("build"))
            }
            "version.approve" => format!("approved {release}"),
            "version.reject" => format!("rejected {release}"),
            "version.recall" => format!("recalled {release}"),
            "version.yank" => format!("yanked {release}"),
            "version.unyank" => format!("put {release} back"),
            "plugin.withdraw" => format!("withdrew {subject}"),
            "plugin.restore" => format!("ended the withdrawal of {subject}"),
            "channel.move" | "channel.rollback" => format!("put {release} on {}", detail("channel")),
            "grant.put" => format!("shared {subject} with {}", detail("audience")),
            "grant.remove" => format!("took {subject} back from {}", detail("audience")),
            "rule.put" => format!("set {subject} to {}", detail("action")),
            "mirror.fail" => format!("cannot follow {subject}"),
            "mirror.recover" => format!("follows {subject} again"),
            "request.create" => format!("asks for {}", detail("for")),
            "request.withdraw" => format!("no longer asks for {}", detail("for")),
            "request.approve" => format!("approved {}, as {} asked", detail("for"), detail("asked_by")),
            "request.decline" => format!("declined the request of {} for {}", detail("asked_by"), detail("for")),
            "webhook.test" => "sent a test".into(),
            _ => format!("did {action} to {}", release.trim_end()),
        };
        let reason =
            details["reason"].as_str().map(|reason| format!(" Reason: {}", shorten(reason, 300))).unwrap_or_default();
        format!("{}: {actor} {deed}.{reason}", self.workspace)
    }
}

/// So that a reason cannot call a whole channel, or pose as a link. Other chat programs read a bare @channel too.
fn inert_in_slack(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(" @", " @\u{200b}")
}

pub fn written_secret(key: &[u8]) -> String {
    format!("whsec_{}", BASE64_STANDARD.encode(key))
}

/// The reverse, for a key that is text and long enough.
pub fn key_in(secret: &str) -> Option<String> {
    let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_")?).ok()?;
    String::from_utf8(key).ok().filter(|key| key.len() >= 24)
}

pub fn signature(key: &[u8], id: &str, timestamp: i64, body: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("it takes a key of any length");
    format!(
        "v1,{}",
        BASE64_STANDARD.encode(mac.chain_update(format!("{id}.{timestamp}.{body}")).finalize().into_bytes())
    )
}
