//! Publishing and installing from CI: limited tokens, and jobs that hold only an identity token.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    Actor, Client, Home, Plugin, Server, api::Answer, assert_contains, column, daemon::Daemon, run, wait_until,
};

struct Ci {
    server: Server,
    issuer: Daemon,
}

impl Ci {
    /// `notes` trusts the issuer's usual job, and `other` trusts none.
    fn new() -> Self {
        let ci = Self { server: Server::start_calling_loopback(), issuer: Daemon::of_script("issuer.js", json!({})) };
        for name in ["notes", "other"] {
            ci.server.admin.publish_for("everyone", &Plugin::new(name, "1.0.0"));
        }
        ci.trust("notes");
        ci
    }

    fn trust(&self, holder: &str) {
        let mut add =
            self.server.admin.cli(&["trust", "add", holder, "--provider", "github", "--issuer", &self.issuer.origin()]);
        run(add.args(["--repository", "acme/notes", "--workflow", "publish.yml", "--ref", "refs/tags/v*"])).ok();
    }

    fn identity(&self, claims: Value, more: &str) -> String {
        let path = format!("/token?audience={}&claims={claims}{more}", self.server.admin.url());
        self.server.anonymous().at(&self.issuer.origin()).fetch(&path).ok()["value"].as_str().unwrap().into()
    }

    fn exchange(&self, identity: &str) -> Answer {
        self.server.anonymous().post("/exchange", json!({ "identity_token": identity }))
    }

    fn job(&self) -> Actor {
        let token = self.exchange(&self.identity(json!({}), "")).expect(201)["token"].take();
        Actor::new(&self.server.origin, "acme", "", token.as_str().unwrap())
    }

    fn on_github(&self, home: &Home, arguments: &[&str]) -> Command {
        let mut command = home.plugyard_command(arguments);
        command.env("PLUGYARD_URL", self.server.admin.url()).env("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "runner");
        command.env("ACTIONS_ID_TOKEN_REQUEST_URL", format!("{}/token?api-version=2.0", self.issuer.origin()));
        command
    }
}

#[test]
fn a_job_with_only_an_identity_token_publishes_and_the_page_shows_where_from() {
    let ci = Ci::new();
    let home = Home::new();
    Plugin::new("notes", "2.0.0").write_to(&home.project());
    assert_contains(run(&mut ci.on_github(&home, &["publish", "--share", "everyone"])).ok(), "Published notes 2.0.0");
    let mut on_gitlab = home.plugyard_command(&["publish", "--version", "3.0.0"]);
    on_gitlab.env("PLUGYARD_URL", ci.server.admin.url()).env("GITLAB_CI", "true");
    assert_contains(run(&mut on_gitlab).failure(), "set PLUGYARD_ID_TOKEN");
    run(on_gitlab.env("PLUGYARD_ID_TOKEN", ci.identity(json!({}), ""))).ok();

    let console = ci.server.console();
    for fact in [
        "Verified repositoryacme/notes",
        "Verified commit5f2a9c0d",
        "Verified workflowacme/notes/.github/workflows/publish.yml@",
    ] {
        assert_contains(console.read("/plugins/notes/versions/2.0.0"), fact);
    }
    assert!(!console.read("/plugins/notes/versions/1.0.0").contains("Verified"));
}

#[test]
fn a_wrong_audience_repository_or_signature_and_an_old_or_replayed_token_are_refused() {
    let mut ci = Ci::new();
    let now = chrono::Utc::now().timestamp();
    let first = ci.identity(json!({}), "");
    ci.exchange(&first).expect(201);
    // The header is {"alg":"none"}.
    let unsigned = format!("eyJhbGciOiJub25lIn0.{}.", ci.identity(json!({}), "").split('.').nth(1).unwrap());
    for (identity, code, cause) in [
        (first, "bad_identity_token", "was used before"),
        (
            ci.identity(json!({ "aud": format!("{}/other", ci.server.origin) }), ""),
            "bad_identity_token",
            "another audience",
        ),
        (ci.identity(json!({ "exp": now - 2 }), ""), "bad_identity_token", "has expired"),
        (ci.identity(json!({ "exp": null }), ""), "bad_identity_token", "lacks the claim exp"),
        (ci.identity(json!({ "nbf": now + 600 }), ""), "bad_identity_token", "not valid yet"),
        (ci.identity(json!({}), "&forged"), "bad_identity_token", "no signature of its issuer"),
        (unsigned, "bad_identity_token", "no signed JWT"),
        (
            ci.identity(json!({ "iss": format!("{}/else", ci.issuer.origin()) }), ""),
            "untrusted_job",
            "Nothing here trusts",
        ),
        (ci.identity(json!({ "repository": "acme/notes-fork" }), ""), "untrusted_job", "No plugin trusts"),
        (ci.identity(json!({ "repository_id": "8" }), ""), "untrusted_job", "No plugin trusts"),
        (ci.identity(json!({ "ref": "refs/heads/v1" }), ""), "untrusted_job", "No plugin trusts"),
        (
            ci.identity(json!({ "workflow_ref": "acme/notes/.github/workflows/test.yml@x" }), ""),
            "untrusted_job",
            "test.yml",
        ),
    ] {
        assert_contains(ci.exchange(&identity).refused(403, code), cause);
        assert!(!ci.server.log().contains(&identity));
    }
    assert_eq!(ci.server.sql("select count(*) from tokens where provenance is not null"), "1");

    let of_old_key = ci.identity(json!({}), "");
    ci.issuer.stop();
    ci.issuer.start_again();
    wait_until("the new key is taken", || ci.exchange(&ci.identity(json!({}), "")).status == 201);
    ci.exchange(&of_old_key).refused(403, "bad_identity_token");
}

#[test]
fn a_job_that_a_stranger_can_set_off_is_refused_unless_its_event_is_named() {
    let ci = Ci::new();
    let admin = &ci.server.admin;
    admin.post("/members", json!({ "email": "builder", "role": "guest" })).expect(201);
    ci.trust("member:builder");
    let trust_event = |event: &str| {
        let claims = json!({ "repository": "acme/notes", "event_name": event });
        admin.post("/trust/other", json!({ "issuer": ci.issuer.origin(), "claims": claims })).expect(201);
    };
    let exchange = |event: &str, scope: &str| {
        let identity = ci.identity(json!({ "event_name": event }), "");
        ci.server.anonymous().post("/exchange", json!({ "identity_token": identity, "scope": scope }))
    };
    trust_event("pull_request*");
    for scope in ["publish", "install"] {
        for event in ["pull_request_target", "workflow_run", "issue_comment"] {
            assert_contains(exchange(event, scope).refused(403, "untrusted_job"), &format!("event_name={event}"));
        }
        for event in ["push", "release", "pull_request"] {
            exchange(event, scope).expect(201);
        }
    }
    trust_event("workflow_run");
    assert_eq!(exchange("workflow_run", "publish").expect(201)["plugins"], json!(["other"]));
}

#[test]
fn a_jobs_token_only_publishes_and_a_plugin_can_require_it() {
    let ci = Ci::new();
    let admin = &ci.server.admin;
    let job = ci.job();
    let maintainer = ci.server.admin.add_member("bot", "member", "publish");
    admin.put("/plugins/notes/maintainers/member:bot", ()).ok();
    job.upload("", Plugin::new("other", "2.0.0").tar()).refused(403, "insufficient_scope");
    job.get("/plugins/other").refused(404, "not_found");
    for refused in [
        job.put("/plugins/notes/grants/group:crew", ()),
        job.post("/plugins/notes/versions/1.0.0/yank", ()),
        job.get("/trust/notes"),
        job.post("/members/me/tokens", json!({ "name": "more" })),
        job.fetch("/acme"),
    ] {
        refused.refused(403, "insufficient_scope");
    }

    run(&mut maintainer.cli(&["trust", "require", "notes"])).ok();
    for person in [&maintainer, admin] {
        person.upload("", Plugin::new("notes", "2.0.0").tar()).refused(403, "trust_required");
    }
    maintainer.patch("/trust/notes", json!({ "required": false })).refused(403, "trust_required");
    maintainer.put("/plugins/notes/maintainers/member:trusted-publishing", ()).refused(403, "trust_required");
    admin.patch("", json!({ "review": "all" })).ok();
    assert_eq!(job.publish(&Plugin::new("notes", "2.0.0"))["state"], "held");

    admin.delete(&format!("/trust/notes/{}", admin.get("/trust/notes").ok()["items"][0]["id"])).ok();
    job.upload("", Plugin::new("notes", "3.0.0").tar()).refused(403, "token_revoked");
}

#[test]
fn a_job_installs_as_a_service_account() {
    let ci = Ci::new();
    let home = Home::new().has_clients(&[Client::Codex]);
    let admin = &ci.server.admin;
    assert_contains(run(&mut ci.on_github(&home, &["sync"])).failure(), "No service account trusts this job");
    admin.post("/members", json!({ "email": "builder", "role": "guest" })).expect(201);
    admin.share("other", "member:builder");
    ci.trust("member:builder");
    run(&mut ci.on_github(&home, &["sync", "--require", "other"])).ok();
    assert_eq!(Client::Codex.loaded_skills(&home), ["other:v1-0-0"]);
    let token = run(&mut ci.on_github(&home, &["token", "exchange", "--scope", "install", "--json"])).json();
    assert!(token["scope"] == "install" && token["member"] == "builder" && token["expires_at"].is_string(), "{token}");
}

#[test]
fn a_limited_token_reaches_only_its_plugins_and_expires() {
    let server = Server::start();
    let bot = server.admin.add_member("bot", "admin", "publish");
    let admin = &server.admin;
    for name in ["notes", "other"] {
        admin.publish_for("public", &Plugin::new(name, "1.0.0"));
    }
    let made = run(&mut admin
        .cli(&["token", "create", "ci", "--member", "bot", "--plugin", "notes", "--plugin", "fresh", "--json"]))
    .json();
    assert!(made["expires_at"].is_string());
    let limited = Actor::new(&server.origin, "acme", "bot", made["token"].as_str().unwrap());
    limited.publish(&Plugin::new("fresh", "1.0.0"));
    limited.publish_for("everyone", &Plugin::new("notes", "2.0.0"));
    for (caller, seen) in [(&bot, &["fresh", "notes", "other"][..]), (&limited, &["fresh", "notes"])] {
        assert_eq!(column(&caller.get("/plugins").ok()["items"], "name"), seen);
    }
    limited.upload("", Plugin::new("other", "2.0.0").tar()).refused(403, "insufficient_scope");
    limited.put("/plugins/other/grants/everyone", ()).refused(404, "not_found");
    assert_eq!(limited.fetch("/acme/plugins/other/1.0.0.git/info/refs?service=git-upload-pack").status, 404);
    assert_eq!(limited.want("/acme.git", &bot.feed_commit()).status, 403);
    limited.put("/plugins/notes/maintainers/member:bot", ()).refused(403, "insufficient_scope");
    limited.get("/members/me/plugins").refused(403, "insufficient_scope");
}

#[test]
fn one_job_covers_a_monorepos_plugins_from_their_first_version() {
    let ci = Ci::new();
    ci.trust("acme-*");
    let home = Home::new();
    for name in ["acme-lint", "acme-notes"] {
        Plugin::new(name, "1.0.0").write_to(&home.project().join("plugins").join(name));
    }
    assert_contains(run(&mut ci.on_github(&home, &["publish"])).ok(), "2 published");
    assert_eq!(ci.server.admin.get("/trust/acme-lint").ok()["patterns"], json!(["acme-*"]));

    let job = ci.job();
    for name in ["other", "acme", "fresh"] {
        job.upload("", Plugin::new(name, "2.0.0").tar_gz()).refused(403, "insufficient_scope");
    }
    ci.server.admin.delete("/trust/acme-*/2").ok();
    job.upload("", Plugin::new("acme-lint", "2.0.0").tar_gz()).refused(403, "token_revoked");
}
