//! Every route, asked by every kind of caller.

use std::{collections::BTreeSet, fs, path::Path};

use chrono::{TimeDelta, Utc};
use regex::Regex;
use serde_json::json;

use crate::support::{
    Actor, Plugin, Server,
    api::{Answer, send, want},
    daemon::Daemon,
    git_host::GitHost,
    server::files_under,
    wait_until,
};

const API: &str = "/api/v1/workspaces/{ws}";

/// The columns below. A member's token has the widest scope that their role allows, unless another is named.
const CALLERS: [&str; 14] = [
    "anonymous",
    "unknown token",
    "other workspace",
    "guest",
    "member",
    "publisher",
    "maintainer, install",
    "maintainer",
    "admin, install",
    "admin, publish",
    "admin",
    "deactivated",
    "revoked",
    "expired",
];

#[rustfmt::skip]
mod statuses {
    //                                  ano unk oth gue mem pub m-i mnt a-i a-p adm dea rev exp
    pub const ANYONE: &str =           "200 200 200 200 200 200 200 200 200 200 200 200 200 200";
    pub const ANYONE_CREATES: &str =   "201 201 201 201 201 201 201 201 201 201 201 201 201 201";
    pub const NOBODY: &str =           "403 403 403 403 403 403 403 403 403 403 403 403 403 403";
    pub const FEED: &str =             "401 401 404 200 200 200 200 200 200 200 200 200 200 403";
    pub const SIGNED_IN: &str =        "401 401 404 200 200 200 200 200 200 200 200 403 403 403";
    pub const CREATES_OWN: &str =      "401 401 404 201 201 201 201 201 201 201 201 403 403 403";
    pub const NO_GUEST: &str =         "401 401 404 403 200 200 200 200 200 200 200 403 403 403";
    pub const ADMIN: &str =            "401 401 404 403 403 403 403 403 403 403 200 403 403 403";
    pub const ADMIN_CREATES: &str =    "401 401 404 403 403 403 403 403 403 403 201 403 403 403";
    pub const READS_PUBLIC: &str =     "200 401 404 200 200 200 200 200 200 200 200 403 403 403";
    pub const READS_COMMON: &str =     "401 401 404 404 200 200 200 200 200 200 200 403 403 403";
    pub const READS_HIDDEN: &str =     "401 401 404 404 404 404 200 200 200 200 200 403 403 403";
    pub const MANAGES_COMMON: &str =   "401 401 404 404 403 403 200 200 200 200 200 403 403 403";
    pub const CHANGES_COMMON: &str =   "401 401 404 404 403 403 403 200 403 200 200 403 403 403";
    pub const CHANGES_HIDDEN: &str =   "401 401 404 404 404 404 403 200 403 200 200 403 403 403";
    pub const ADMIN_ON_COMMON: &str =  "401 401 404 404 403 403 403 403 403 403 200 403 403 403";
    pub const ADMIN_QUEUES: &str =     "401 401 404 403 403 403 403 403 403 403 202 403 403 403";
    pub const MEMBER_CREATES: &str =   "401 401 404 403 201 201 201 201 201 201 201 403 403 403";
    pub const SEES_REQUEST: &str =     "401 401 404 404 200 404 404 404 200 200 200 403 403 403";
    pub const ANSWERS_REQUEST: &str =  "401 401 404 404 403 404 404 404 403 403 200 403 403 403";
    pub const OWN_REQUEST: &str =      "401 401 404 403 200 404 404 404 404 404 404 403 403 403";
    pub const ADMIN_EMPTY: &str =      "401 401 404 403 403 403 403 403 403 403 204 403 403 403";
    pub const NEW_JOB: &str =          "401 401 404 404 403 403 403 201 403 201 201 403 403 403";
    pub const NEW_PLUGIN: &str =       "401 401 404 403 403 201 403 403 403 201 201 403 403 403";
    pub const NEW_VERSION: &str =      "401 401 404 403 403 403 403 201 403 201 201 403 403 403";
}
use statuses::*;

/// The route, what stands for `{name}` or the request's kind, the body (`#` is a fresh number), and the statuses.
#[rustfmt::skip]
const MATRIX: &[(&str, &str, &str, &str)] = &[
    ("GET /healthz", "", "", ANYONE),
    ("GET /readyz", "", "", ANYONE),
    ("GET /metrics", "", "", ANYONE),
    ("GET /api/openapi.json", "", "", ANYONE),

    ("GET /", "", "", FEED),
    ("GET /{ws}", "", "", FEED),
    ("GET /{ws}/.agents/plugins/marketplace.json", "", "", FEED),
    ("GET /{ws}/.claude-plugin/marketplace.json", "", "", FEED),
    ("GET /info/refs", "", "", FEED),
    ("POST /git-upload-pack", "", "want", FEED),
    ("GET /{ws}/info/refs", "", "", FEED),
    ("POST /{ws}/git-upload-pack", "", "want", FEED),
    ("GET /{ws}/feed.git/info/refs", "", "", FEED), ("POST /{ws}/feed.git/git-upload-pack", "", "want", FEED),("GET /{ws}/feed/info/refs", "", "", FEED), ("POST /{ws}/feed/git-upload-pack", "", "want", FEED),("GET /{ws}/public.git/info/refs", "", "", ANYONE),
    ("POST /{ws}/public.git/git-upload-pack", "", "want", ANYONE),
    ("GET /{ws}/plugins/{name}/{repository}/info/refs", "open", "", READS_PUBLIC),
    ("GET /{ws}/plugins/{name}/{repository}/info/refs", "common", "", READS_COMMON),
    ("GET /{ws}/plugins/{name}/{repository}/info/refs", HIDDEN, "", READS_HIDDEN),
    ("POST /{ws}/plugins/{name}/{repository}/git-upload-pack", "open", "want", READS_PUBLIC),
    ("POST /{ws}/plugins/{name}/{repository}/git-upload-pack", "common", "want", READS_COMMON),
    ("POST /{ws}/plugins/{name}/{repository}/git-upload-pack", HIDDEN, "want", READS_HIDDEN),

    ("GET ~", "", "", SIGNED_IN),
    ("PATCH ~", "", r#"{"display_name": "Acme #"}"#, ADMIN),
    ("GET ~/audit", "", "", ADMIN),
    ("GET /api/workspace.schema.json", "", "", ANYONE),
    ("GET ~/configuration", "", "", ADMIN),
    ("POST ~/configuration/check", "", r#"{"file": "groups.new = []"}"#, ADMIN),
    ("POST ~/configuration/apply?dry_run=true", "", r#"{"file": "groups.new = []"}"#, ADMIN),
    ("GET ~/members", "", "", NO_GUEST),
    ("POST ~/members", "", r#"{"email": "new-#@example.com"}"#, ADMIN_CREATES),
    ("GET ~/members/{email}", "me", "", SIGNED_IN),
    ("GET ~/members/{email}", "", "", NO_GUEST),
    ("GET ~/members/{email}/plugins", "me", "", SIGNED_IN),
    ("GET ~/members/{email}/plugins", "", "", ADMIN),
    ("POST ~/connect", "", "a wrong code", NOBODY),
    ("GET ~/members/{email}/tokens", "me", "", SIGNED_IN),
    ("GET ~/members/{email}/tokens", "", "", ADMIN),
    ("POST ~/members/{email}/tokens", "me", r#"{"name": "another"}"#, CREATES_OWN),
    ("POST ~/members/{email}/tokens", "", r#"{"name": "another"}"#, ADMIN_CREATES),
    ("DELETE ~/members/{email}/tokens/{id}", "", "", ADMIN),
    ("PATCH ~/members/{email}", "", r#"{"role": "guest"}"#, ADMIN),
    ("PATCH ~/members/{email}", "me", r#"{"role": "admin"}"#, ADMIN),
    ("DELETE ~/members/{email}", "", "", ADMIN),
    ("PUT ~/groups/{group}", "", "", ADMIN),
    ("GET ~/groups", "", "", NO_GUEST),
    ("GET ~/groups/{group}", "", "", NO_GUEST),
    ("PATCH ~/groups/{group}", "", r#"{"name": "Crew"}"#, ADMIN),
    ("PUT ~/groups/{group}/members/{email}", "", "", ADMIN),
    ("DELETE ~/groups/{group}/members/{email}", "", "", ADMIN),

    ("GET ~/plugins", "", "", SIGNED_IN),
    ("GET ~/plugins/{name}", "open", "", SIGNED_IN),
    ("GET ~/plugins/{name}", "common", "", READS_COMMON),
    ("GET ~/plugins/{name}", HIDDEN, "", READS_HIDDEN),
    ("GET ~/plugins/{name}/versions/{version}", "common", "", READS_COMMON),
    ("GET ~/plugins/{name}/versions/{version}", HIDDEN, "", READS_HIDDEN),
    ("GET ~/plugins/{name}/versions/{version}/archive", "common", "", READS_COMMON),
    ("GET ~/plugins/{name}/versions/{version}/archive", HIDDEN, "", READS_HIDDEN),
    ("GET ~/plugins/{name}/versions/{version}/diff", "common", "", READS_COMMON),
    ("GET ~/plugins/{name}/versions/{version}/diff", HIDDEN, "", READS_HIDDEN),
    ("GET ~/plugins/{name}/recipients", "common", "", MANAGES_COMMON),
    ("GET ~/plugins/{name}/recipients", HIDDEN, "", READS_HIDDEN),
    ("GET ~/plugins/{name}/grants", "common", "", MANAGES_COMMON),
    ("GET ~/plugins/{name}/grants", HIDDEN, "", READS_HIDDEN),
    ("PUT ~/plugins/{name}/channels/{channel}", "common", r#"{"version": "7.7.7"}"#, CHANGES_COMMON),
    ("PUT ~/plugins/{name}/channels/{channel}", HIDDEN, r#"{"version": "7.7.7"}"#, CHANGES_HIDDEN),
    ("DELETE ~/plugins/{name}/channels/{channel}?dry_run=true", "common", "", CHANGES_COMMON),
    ("DELETE ~/plugins/{name}/channels/{channel}?dry_run=true", HIDDEN, "", CHANGES_HIDDEN),
    ("PUT ~/plugins/{name}/grants/{audience}", "common", r#"{"default": true}"#, ADMIN_ON_COMMON),
    ("DELETE ~/plugins/{name}/grants/{audience}", "common", "", ADMIN_ON_COMMON),
    ("PUT ~/plugins/{name}/grants/{audience}", "common", "", CHANGES_COMMON),
    ("DELETE ~/plugins/{name}/grants/{audience}", HIDDEN, "", CHANGES_HIDDEN),
    ("PUT ~/plugins/{name}/grants/{audience}", HIDDEN, "", CHANGES_HIDDEN),
    ("PUT ~/plugins/{name}/maintainers/{maintainer}", "common", "", CHANGES_COMMON),
    ("PUT ~/plugins/{name}/maintainers/{maintainer}", HIDDEN, "", CHANGES_HIDDEN),
    ("DELETE ~/plugins/{name}/maintainers/{maintainer}", "common", "", CHANGES_COMMON),
    ("DELETE ~/plugins/{name}/maintainers/{maintainer}", HIDDEN, "", CHANGES_HIDDEN),
    ("GET ~/plugins/{name}/usage", "common", "", MANAGES_COMMON),
    ("GET ~/plugins/{name}/usage", HIDDEN, "", READS_HIDDEN),
    ("GET ~/plugins/{name}/versions/{version}/recall", "common", "", MANAGES_COMMON),
    ("GET ~/plugins/{name}/versions/{version}/recall", HIDDEN, "", READS_HIDDEN),
    ("POST ~/plugins/{name}/channels/{channel}/rollback?dry_run=true", "common", "", CHANGES_COMMON),
    ("POST ~/plugins/{name}/channels/{channel}/rollback?dry_run=true", HIDDEN, "", CHANGES_HIDDEN),
    ("POST ~/plugins/{name}/versions/{version}/yank?dry_run=true", "common", "", CHANGES_COMMON),
    ("POST ~/plugins/{name}/versions/{version}/yank?dry_run=true", HIDDEN, "", CHANGES_HIDDEN),
    ("DELETE ~/plugins/{name}/versions/{version}/yank", "common", "", CHANGES_COMMON),
    ("DELETE ~/plugins/{name}/versions/{version}/yank", HIDDEN, "", CHANGES_HIDDEN),
    ("POST ~/plugins/{name}/versions/{version}/recall?dry_run=true", "common", REASON, CHANGES_COMMON),
    ("POST ~/plugins/{name}/versions/{version}/recall?dry_run=true", HIDDEN, REASON, CHANGES_HIDDEN),
    ("POST ~/plugins/{name}/versions/{version}/recall?dry_run=true", "common", r#"{"reason": "Why", "withdraw": true}"#, ADMIN_ON_COMMON),
    ("POST ~/rebuild", "", "", ADMIN),
    ("POST ~/rebuild?plugin=common", "", "", CHANGES_COMMON),
    ("DELETE ~/plugins/{name}/withdrawal", "common", "", ADMIN_ON_COMMON),
    ("PUT ~/plugins/{name}/deprecation", "common", r#"{"message": "Old"}"#, CHANGES_COMMON),
    ("PUT ~/plugins/{name}/deprecation", HIDDEN, r#"{"message": "Old"}"#, CHANGES_HIDDEN),
    ("DELETE ~/plugins/{name}/deprecation", "common", "", CHANGES_COMMON),
    ("DELETE ~/plugins/{name}?dry_run=true", "common", "", ADMIN_ON_COMMON),
    ("DELETE ~/plugins/{name}/versions/{version}?dry_run=true", "common", "", ADMIN_ON_COMMON),
    ("GET ~/skills?q=help", "", "", SIGNED_IN),
    ("POST /{ws}/mcp", "", SEARCH, SIGNED_IN),
    ("POST /{ws}/otlp/v1/metrics", "", "", SIGNED_IN),
    ("POST ~/companion", "", "", ADMIN),
    ("GET ~/uses", "", "", SIGNED_IN),
    ("GET ~/uses/mine", "", "", SIGNED_IN),
    ("GET ~/uses/unused-defaults", "", "", ADMIN),
    ("GET ~/plugins/{name}/uses", "common", "", MANAGES_COMMON),
    ("GET ~/plugins/{name}/uses", HIDDEN, "", READS_HIDDEN),
    ("DELETE ~/plugins/{name}/default", "common", "", ADMIN_ON_COMMON),
    ("GET ~/storage", "", "", ADMIN),
    ("PATCH ~/plugins/{name}", "common", r#"{"listed": false}"#, CHANGES_COMMON),
    ("PATCH ~/plugins/{name}", HIDDEN, r#"{"listed": false}"#, CHANGES_HIDDEN),
    ("GET ~/unmaintained", "", "", ADMIN),
    ("GET ~/tokens", "", "", ADMIN),
    ("POST ~/requests", "", r#"{"url": "UPSTREAM", "reason": "Why"}"#, MEMBER_CREATES),
    ("GET ~/requests", "", "", SIGNED_IN),
    ("GET ~/requests/{id}", "", "", SEES_REQUEST),
    ("POST ~/requests/{id}/approve?dry_run=true", "", "", ANSWERS_REQUEST),
    ("POST ~/requests/{id}/decline", "", "", ANSWERS_REQUEST),
    ("DELETE ~/requests/{id}", "", "", OWN_REQUEST),
    ("GET ~/trust/{holder}", "acme-*", "", ADMIN),
    ("POST ~/trust/{holder}", "acme-*", JOB, ADMIN_CREATES),
    ("GET ~/reviews", "", "", ADMIN),
    ("GET ~/plugins/{name}/versions/{held}/review", "common", "", MANAGES_COMMON),
    ("POST ~/reviews/approve?dry_run=true", "", BATCH, ADMIN),
    ("POST ~/reviews/reject?dry_run=true", "", BATCH, ADMIN),
    ("GET ~/duties", "", "", ADMIN),
    ("PUT ~/duties/{duty}/{who}", "", "", ADMIN),
    ("DELETE ~/duties/{duty}/{who}", "", "", ADMIN),
    ("GET ~/inventory?host=docs.example", "", "", SIGNED_IN),
    ("GET ~/inventory/recipients?host=docs.example", "", "", SIGNED_IN),
    ("PUT ~/rules/{rule}", "", r#"{"action": "warn", "host": "docs.example", "reason": "Why"}"#, ADMIN),
    ("GET ~/rules", "", "", ADMIN),
    ("GET ~/rules/{rule}", "", "", ADMIN),
    ("PUT ~/rules/{rule}/exceptions/{name}", HIDDEN, r#"{"reason": "Why", "expires_at": "2999-01-01T00:00:00Z"}"#, ADMIN),
    ("DELETE ~/rules/{rule}/exceptions/{name}", HIDDEN, "", ADMIN),
    ("DELETE ~/rules/{rule}", "", "", ADMIN),
    ("GET ~/plugins/{name}/versions/{version}/sbom", "common", "", READS_COMMON),
    ("GET ~/plugins/{name}/versions/{version}/sbom", HIDDEN, "", READS_HIDDEN),
    ("GET ~/plugins/{name}/versions/{version}/attestation", "common", "", READS_COMMON),
    ("GET ~/plugins/{name}/versions/{version}/attestation", HIDDEN, "", READS_HIDDEN),
    ("GET ~/signing-keys", "", "", SIGNED_IN),
    ("POST ~/plugins/{name}/versions/{held}/approve?dry_run=true", "common", "", ADMIN_ON_COMMON),
    ("POST ~/plugins/{name}/versions/{held}/reject", "common", REASON, ADMIN_ON_COMMON),
    ("GET ~/machines", "", "", ADMIN),
    ("GET ~/managed-settings", "", "", ADMIN),
    ("POST ~/device", "", r#"{"name": "laptop"}"#, ANYONE_CREATES),
    ("POST ~/device/token", "", r#"{"device_code": "wrong"}"#, NOBODY),
    ("POST ~/sync/plan", "", "", FEED),
    ("POST ~/sync/handover", "", r#"{"former_token": "wrong"}"#, SIGNED_IN),
    ("PUT ~/sync/installed", "", "", FEED),
    ("POST ~/sync/lock", "", r#"{"plugins": [{"name": "common", "build": "1.0.0"}]}"#, FEED),
    ("GET ~/plugins/{name}/lockable", "common", "", READS_COMMON),
    ("GET ~/plugins/{name}/lockable", HIDDEN, "", READS_HIDDEN),
    ("GET ~/address", "", "", ANYONE),
    ("GET ~/address/former", "", "", SIGNED_IN),
    ("GET ~/budget/{subject}", "member:me", "", SIGNED_IN),
    ("GET ~/budget/{subject}", "everyone", "", ADMIN),
    ("PUT ~/collections/{collection}", "", "", ADMIN),
    ("GET ~/collections", "", "", ADMIN),
    ("GET ~/collections/{collection}", "", "", ADMIN),
    ("PUT ~/collections/{collection}/plugins/{name}", HIDDEN, "", ADMIN),
    ("DELETE ~/collections/{collection}/plugins/{name}", HIDDEN, "", ADMIN),
    ("PUT ~/collections/{collection}/grants/{audience}", "", "", ADMIN),
    ("DELETE ~/collections/{collection}/grants/{audience}", "", "", ADMIN),
    ("DELETE ~/collections/{collection}", "", "", ADMIN),
    ("GET ~/sso", "", "", ADMIN),
    ("PUT ~/sso", "", r#"{"issuer": "PEER", "client_id": "a"}"#, ADMIN),
    ("DELETE ~/sso", "", "", ADMIN),
    ("DELETE ~/members/{email}/identity", "", "", ADMIN),
    ("GET ~/scim", "", "", ADMIN),
    ("POST ~/scim", "", "", ADMIN_CREATES),
    ("DELETE ~/scim", "", "", ADMIN),
    ("GET /scim/v2/{ws}/{endpoint}", "", "", ADMIN),
    ("POST /scim/v2/{ws}/{endpoint}", "", r#"{"displayName": "Staff"}"#, ADMIN_CREATES),
    ("GET /scim/v2/{ws}/{endpoint}/{resource}", "2", "", ADMIN),
    ("POST /scim/v2/{ws}/{endpoint}/{resource}", ".search", "", ADMIN),
    ("PUT /scim/v2/{ws}/{endpoint}/{resource}", "2", r#"{"displayName": "Team"}"#, ADMIN),
    ("PATCH /scim/v2/{ws}/{endpoint}/{resource}", "2", r#"{"Operations": [{"op": "remove", "path": "members"}]}"#, ADMIN_EMPTY),
    ("DELETE /scim/v2/{ws}/{endpoint}/{resource}", "2", "", ADMIN_EMPTY),
    ("GET ~/trust/{holder}", "common", "", MANAGES_COMMON),
    ("GET ~/trust/{holder}", HIDDEN, "", READS_HIDDEN),
    ("GET ~/trust/{holder}", "member:member", "", ADMIN),
    ("POST ~/trust/{holder}", "common", JOB, NEW_JOB),
    ("POST ~/trust/{holder}", "member:member", JOB, ADMIN_CREATES),
    ("PATCH ~/trust/{holder}", HIDDEN, r#"{"required": false}"#, CHANGES_HIDDEN),
    ("DELETE ~/trust/{holder}/{id}", "common", "", CHANGES_COMMON),
    ("POST ~/exchange", "", r#"{"identity_token": "wrong"}"#, NOBODY),
    ("POST ~/webhooks", "", r#"{"url": "PEER", "events": ["approval"]}"#, ADMIN_CREATES),
    ("GET ~/webhooks", "", "", ADMIN),
    ("POST ~/webhooks/{id}/test", "", "", ADMIN),
    ("GET ~/webhooks/{id}/deliveries", "", "", ADMIN),
    ("DELETE ~/webhooks/{id}", "", "", ADMIN),
    ("PUT ~/mirrors/{mirror}", "", r#"{"url": "UPSTREAM", "only": []}"#, ADMIN),
    ("GET ~/mirrors", "", "", ADMIN),
    ("GET ~/mirrors/{mirror}", "", "", ADMIN),
    ("POST ~/mirrors/{mirror}/run", "", "", ADMIN_QUEUES),
    ("DELETE ~/mirrors/{mirror}", "", "", ADMIN),
    ("POST ~/plugins", "fresh-#", "archive", NEW_PLUGIN),
    ("POST ~/plugins", "common", "archive", NEW_VERSION),
    ("DELETE ~/groups/{group}", "", "", ADMIN),
];

const REASON: &str = r#"{"reason": "Why"}"#;
const BATCH: &str = r#"{"versions": [{"plugin": "common", "version": "9.0.0"}], "reason": "Why"}"#;
const SEARCH: &str =
    r#"{"id": 1, "method": "tools/call", "params": {"name": "search_skills", "arguments": {"query": "help"}}}"#;
const JOB: &str = r#"{"issuer": "PEER", "claims": {"sub": "job"}}"#;
const HIDDEN: &str = "skunkworks";

struct World {
    server: Server,
    callers: [Actor; 14],
    /// Of the hidden plugin.
    commit: String,
    bystander_token: i64,
    provider: Daemon,
    upstream: GitHost,
}

impl World {
    fn new() -> Self {
        let server = Server::start_calling_loopback();
        let admin = &server.admin;
        let narrowed = |actor: &Actor, scope| actor.token_for("me", json!({ "name": "narrow", "scope": scope }));
        let end = Utc::now() + TimeDelta::seconds(3);
        let expired = admin.token_for("me", json!({ "name": "brief", "scope": "admin", "expires_at": end }));
        let maintainer = admin.add_member("maintainer", "member", "publish");
        for (name, audience) in [("open", "public"), ("common", "everyone"), (HIDDEN, "member:maintainer")] {
            admin.upload("?channel=beta", Plugin::new(name, "1.0.0").tar_gz()).expect(201);
            admin.publish_for(audience, &Plugin::new(name, "7.7.7").file("README.md", "See https://docs.example."));
            admin.put(&format!("/plugins/{name}/maintainers/member:maintainer"), ()).ok();
        }
        admin.patch("", json!({ "review": "all" })).ok();
        maintainer.publish(&Plugin::new("common", "9.0.0"));
        let [deactivated, revoked] = ["deactivated", "revoked"].map(|name| admin.add_member(name, "admin", "admin"));
        admin.delete("/members/deactivated").ok();
        admin.revoke_token_of(&revoked);
        let bystander = server.member("bystander", &[]);
        let callers = [
            server.anonymous(),
            Actor::new(&server.origin, "acme", "", &format!("plugyard_{}", "0".repeat(64))),
            server.operator_token("other", "admin@example.com", "admin"),
            admin.add_member("guest@example.com", "guest", "install"),
            admin.add_member("member", "member", "publish"),
            admin.add_member("publisher", "publisher", "publish"),
            narrowed(&maintainer, "install"),
            maintainer,
            narrowed(admin, "install"),
            narrowed(admin, "publish"),
            admin.clone(),
            deactivated,
            revoked,
            expired,
        ];
        wait_until("the token expires", || Utc::now() > end);
        let commit =
            admin.get(&format!("/plugins/{HIDDEN}/versions/7.7.7")).ok()["git_commit"].as_str().unwrap().into();
        let bystander_token = bystander.get("/members/me/tokens").ok()["items"][0]["id"].as_i64().unwrap();
        let upstream = GitHost::start();
        upstream.commit("up", "Begin", &Plugin::new("theirs", "1.0.0"));
        Self {
            server,
            callers,
            upstream,
            commit,
            bystander_token,
            provider: Daemon::of_script("provider.js", json!({ "redirectUri": "http://127.0.0.1/" })),
        }
    }

    fn ask(&self, caller: &Actor, route: &str, subject: &str, body: &str, fresh: usize) -> Answer {
        let (method, template) = route.split_once(' ').unwrap();
        let subject = subject.replace('#', &fresh.to_string());
        let values = [
            ("~", API),
            ("{ws}", "acme"),
            ("{name}", &subject),
            ("{email}", if subject == "me" { "me" } else { "bystander@example.com" }),
            ("{holder}", &subject),
            ("{endpoint}", "Groups"),
            ("{resource}", &subject),
            ("webhooks/{id}", "webhooks/1"),
            ("requests/{id}", "requests/1"),
            ("{id}", &self.bystander_token.to_string()),
            ("{group}", "crew"),
            ("{rule}", "careful"),
            ("{mirror}", "up"),
            ("{duty}", "auditor"),
            ("{who}", "group:crew"),
            ("{collection}", "basics"),
            ("{subject}", &subject),
            ("{held}", "9.0.0"),
            ("{audience}", "group:crew"),
            ("{maintainer}", "group:crew"),
            ("{channel}", "beta"),
            ("{version}", "7.7.7"),
            ("{repository}", "7.7.7.git"),
            ("/info/refs", "/info/refs?service=git-upload-pack"),
        ];
        let path = values.into_iter().fold(template.to_owned(), |path, (key, value)| path.replace(key, value));
        let body = match body {
            "want" => want(&self.commit).into(),
            "archive" => Plugin::new(&subject, &format!("8.0.{fresh}")).tar_gz(),
            json => json
                .replace('#', &fresh.to_string())
                .replace("PEER", &self.provider.origin())
                .replace("UPSTREAM", &self.upstream.url("up"))
                .into(),
        };
        send(caller.request(method.parse().unwrap(), &path).body(body))
    }

    fn last_audit_entry(&self) -> serde_json::Value {
        self.server.admin.get("/audit?limit=1").ok()["items"][0]["id"].take()
    }
}

#[test]
fn every_caller_gets_what_the_matrix_says() {
    let world = World::new();
    let mut fresh = 0..;
    let mut wrong = Vec::new();
    for &(route, subject, body, statuses) in MATRIX {
        let may_read_hidden = READS_HIDDEN.split(' ').map(|status| status == "200");
        for (((name, caller), expected), reads_hidden) in
            CALLERS.iter().zip(&world.callers).zip(statuses.split(' ')).zip(may_read_hidden)
        {
            let mut check = |holds: bool, what: &str| {
                wrong.extend((!holds).then(|| format!("{route} ({subject}), {name}: {what}")))
            };
            let audited = world.last_audit_entry();
            let answer = world.ask(caller, route, subject, body, fresh.next().unwrap());
            let text = answer.text();

            check(answer.status.to_string() == expected, &format!("{} instead of {expected}: {text}", answer.status));
            check(answer.status < 400 || world.last_audit_entry() == audited, "a refusal changed something");
            check(answer.headers.contains_key("www-authenticate") == (answer.status == 401), "the challenge");
            check(answer.headers["cache-control"].to_str().unwrap().starts_with("private"), "not private");
            if !reads_hidden {
                check(!text.contains(HIDDEN) && !text.contains(&world.commit) && !answer.has_pack(), "a leak");
            }
            if !reads_hidden && subject == HIDDEN {
                let absent = world.ask(caller, route, "no-such-plugin", body, 0);
                check((absent.status, absent.text()) == (answer.status, text), "hidden differs from absent");
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Each route is asked of the admin afterwards, so that what the next one reads exists.
#[test]
fn an_auditor_reads_what_an_admin_reads_and_changes_nothing() {
    let world = World::new();
    let admin = &world.server.admin;
    let auditor = admin.add_member("auditor", "guest", "install");
    admin.put("/duties/auditor/member:auditor", ()).ok();
    let mut wrong = Vec::new();
    for (fresh, &(route, subject, body, statuses)) in MATRIX.iter().enumerate() {
        let answer = world.ask(&auditor, route, subject, body, fresh);
        // Those two are for programs that act as an admin.
        let is_read = route.starts_with("GET") && !route.contains("/scim/v2/") && !route.contains("managed-settings");
        let is_open_to_guests = statuses.split(' ').nth(3).unwrap().starts_with('2');
        let is_fetch = route.ends_with("git-upload-pack") || route.ends_with("/check");
        if (answer.status < 300) != (is_read || is_open_to_guests || is_fetch) {
            wrong.push(format!("{route} ({subject}): {} {}", answer.status, answer.text()));
        }
        world.ask(admin, route, subject, body, fresh);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// No route fences it off: each operation's own check must.
#[test]
fn a_limited_token_passes_only_the_checks_about_its_plugins() {
    let world = World::new();
    let limited = world.server.admin.token_for("me", json!({ "name": "limited", "plugins": ["common"] }));
    world.server.admin.put("/groups/crew", ()).ok();
    world.server.admin.share("common", "group:crew");
    let mut wrong = Vec::new();
    for (fresh, &(route, subject, body, statuses)) in MATRIX.iter().enumerate() {
        let is_open_to_all =
            [ANYONE, ANYONE_CREATES].contains(&statuses) || ["GET ~", "GET ~/plugins"].contains(&route);
        let is_about_its_plugin = subject == "common" || route.ends_with("plugin=common");
        let names_publishers = route.contains("/maintainers/") || route.contains("/trust/");
        let is_allowed = is_open_to_all || (is_about_its_plugin && !names_publishers && statuses != ADMIN_ON_COMMON);
        let answer = world.ask(&limited, route, subject, body, fresh);
        let expected: &[u16] = if is_allowed { &[200, 201] } else { &[403, 404] };
        if !expected.contains(&answer.status) || answer.text().contains(HIDDEN) {
            wrong.push(format!("{route} ({subject}): {} {}", answer.status, answer.text()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_warning_names_no_plugin_that_is_hidden_from_the_caller() {
    let server = Server::start();
    let admin = &server.admin;
    server.member("ada", &[]);
    let manifest = json!({ "name": HIDDEN, "version": "1.0.0", "dependencies": ["notes"] });
    admin.publish_for("everyone", &Plugin::default().json(".claude-plugin/plugin.json", manifest).skill("main"));
    admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    let limited = admin.token_for("me", json!({ "name": "limited", "plugins": ["notes"] }));
    let warnings = |caller: &Actor| {
        caller.post("/plugins/notes/versions/1.0.0/yank?dry_run=true", ()).ok()["impact"]["warnings"].to_string()
    };
    assert!(warnings(admin).contains(HIDDEN));
    assert_eq!(warnings(&limited), "[]");
}

#[test]
fn the_matrix_has_every_route() {
    let description = Server::start().anonymous().fetch("/api/openapi.json").ok();
    let operations = description["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let tested: BTreeSet<String> = MATRIX
        .iter()
        .map(|(route, ..)| route.split('?').next().unwrap().replace('~', API).replace("{held}", "{version}"))
        .collect();
    assert_eq!(operations.collect::<BTreeSet<_>>(), tested);

    let undescribed = Regex::new(r"\.(route|route_service|nest_service)\(").unwrap();
    for file in files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
        let is_listed = file.ends_with("web/routes.rs") || !undescribed.is_match(&fs::read_to_string(&file).unwrap());
        assert!(is_listed, "{file:?} adds a route that neither this matrix nor that of the pages can know");
    }
}

#[test]
fn knowing_an_id_gives_nothing() {
    let server = Server::start();
    let insider = server.member("ada", &["lab"]);
    let outsider = server.member("bo", &[]);
    let admin = &server.admin;
    admin.publish_for("public", &Plugin::new("open", "1.0.0"));
    admin.upload("?channel=beta", Plugin::new("open", "2.0.0").tar_gz()).expect(201);
    admin.publish_for("group:lab", &Plugin::new(HIDDEN, "1.0.0"));
    let commit_of = |path: &str| admin.get(&format!("/plugins/{path}")).ok()["git_commit"].as_str().unwrap().to_owned();
    let with_the_plugin = insider.feed_commit();
    assert!(insider.want("/acme.git", &with_the_plugin).has_pack());
    admin.delete("/groups/lab/members/ada@example.com").ok();
    assert!(!insider.want("/acme.git", &with_the_plugin).has_pack());

    let with_its_tombstone = insider.feed_commit();
    let ids = [
        with_the_plugin,
        with_its_tombstone,
        commit_of(&format!("{HIDDEN}/versions/1.0.0")),
        commit_of("open/versions/2.0.0"),
    ];
    let stranger = server.operator_token("other", "admin@example.com", "admin");
    let doors = [
        (&outsider, "/acme.git"),
        (&outsider, "/acme/public.git"),
        (&outsider, "/acme/plugins/open/1.0.0.git"),
        (&stranger, "/other.git"),
    ];
    for (caller, repository) in doors {
        let no_such_commit = caller.want(repository, &"1".repeat(40)).text();
        assert!(no_such_commit.contains("ERR "));
        for id in &ids {
            assert_eq!(caller.want(repository, id).text(), no_such_commit, "{repository}");
        }
    }
    outsider.get("/plugins/open/versions/2.0.0").refused(404, "not_found");
    outsider.get("/plugins/open/versions/1.0.0?since=2.0.0").refused(404, "not_found");
    assert!(!outsider.get("/plugins/open").text().contains("2.0.0"));
    assert_eq!(outsider.get(&format!("/plugins?q={HIDDEN}")).ok()["items"], json!([]));
}

#[test]
fn only_someone_who_could_take_a_name_learns_that_it_is_taken() {
    let server = Server::start();
    server.admin.publish(&Plugin::new(HIDDEN, "1.0.0"));
    server.admin.publish(&Plugin::new("own", "1.0.0"));
    let [publisher, maintainer] = ["publisher", "member"].map(|role| server.admin.add_member(role, role, "publish"));
    server.admin.put("/plugins/own/maintainers/member:member", ()).ok();

    for query in ["", "?dry_run=true", "?revise=true"] {
        let upload = |caller: &Actor, name| caller.upload(query, Plugin::new(name, "1.0.0").tar_gz());
        assert!(!upload(&publisher, HIDDEN).refused(403, "name_taken").contains("1.0.0"));
        assert_eq!(
            upload(&maintainer, HIDDEN).refused(403, "forbidden"),
            upload(&maintainer, "free").refused(403, "forbidden")
        );
    }
}

#[test]
fn an_absent_workspace_answers_as_a_hidden_one() {
    let server = Server::start();
    server.operator_token("other", "admin@example.com", "admin");
    for caller in [server.anonymous(), server.admin.clone()] {
        for path in ["/WS.git/info/refs", "/WS/plugins/a/1.0.0.git/info/refs", "/WS", "/api/v1/workspaces/WS/plugins"] {
            let [hidden, absent] = ["other", "nowhere"].map(|workspace| caller.fetch(&path.replace("WS", workspace)));
            assert_eq!((hidden.status, hidden.text()), (absent.status, absent.text()), "{path}");
        }
    }
}
