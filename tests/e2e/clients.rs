//! What the stock clients load, as access changes.

use chrono::{TimeDelta, Utc};
use serde_json::json;

use crate::{
    for_copilot, for_each_client,
    support::{Actor, Client, Home, NOTHING, Plugin, Server, assert_contains, plugin::noise, relay::Relay, wait_until},
};

for_each_client!(
    the_client_is_the_pinned_version,
    two_members_get_two_catalogs_from_one_url,
    a_new_version_arrives_and_so_does_a_rollback,
    leaving_the_group_unloads_the_plugin,
    an_expired_grant_unloads_the_plugin,
    a_revoked_token_unloads_the_plugin,
    deactivation_unloads_the_plugin,
    a_revocation_during_the_first_fetch_unloads_the_plugin,
    a_plugin_past_the_inline_budget_installs_and_is_withdrawn,
    a_public_plugin_installs_without_a_token_and_is_withdrawn,
);
for_copilot!(the_client_is_the_pinned_version);

const NOTES: [&str; 1] = ["notes:v1-0-0"];

/// Ada, of the group `writers`, has `notes` installed.
struct Installed {
    server: Server,
    ada: Actor,
    home: Home,
    client: Client,
}

impl Installed {
    fn new(client: Client) -> Self {
        let server = Server::start();
        let ada = server.member("ada", &["writers"]);
        server.admin.publish_for("group:writers", &Plugin::new("notes", "1.0.0"));
        let home = client.installed_by(&ada, &server, "notes");
        assert_eq!(client.loaded_skills(&home), NOTES);
        Self { server, ada, home, client }
    }

    #[track_caller]
    fn skills_after_refresh(&self) -> Vec<String> {
        self.client.refresh(&self.home);
        self.client.loaded_skills(&self.home)
    }
}

fn the_client_is_the_pinned_version(client: Client) {
    let version = match client {
        Client::Codex => "0.177.3",
        Client::OldestCodex => "0.146.0",
        Client::Claude => "2.1.358",
        Client::Copilot => "1.0.102",
    };
    assert_contains(client.run(&Home::new(), &["--version"]).ok(), version);
}

fn two_members_get_two_catalogs_from_one_url(client: Client) {
    let server = Server::start();
    let members = [(server.member("ada", &["writers"]), "notes"), (server.member("bo", &["support"]), "triage")];
    server.admin.publish_for("group:writers", &Plugin::new("notes", "1.0.0"));
    server.admin.publish_for("group:support", &Plugin::new("triage", "1.0.0"));
    server.admin.publish_for("everyone", &Plugin::new("handbook", "1.0.0"));
    server.admin.publish(&Plugin::new("unshared", "1.0.0"));

    for (member, own) in members {
        let home = Home::of(&member);
        client.add_marketplace(&home, &server.feed_url());
        assert_eq!(client.available(&home), ["handbook", own]);
        client.install(&home, own);
        assert_eq!(client.loaded_skills(&home), [format!("{own}:v1-0-0")]);
    }
}

#[test]
fn the_shorter_urls_work_too() {
    let server = Server::start();
    let ada = server.member("ada", &[]);
    server.admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    // Claude Code reads a URL without .git as JSON, for which it does not ask git's credential helper.
    let with_token = format!("{}/acme", server.origin.replace("://", &format!("://token:{}@", ada.token)));
    let urls = [
        (Client::Codex, server.origin.clone()),
        (Client::OldestCodex, server.origin.clone()),
        (Client::Codex, format!("{}/acme", server.origin)),
        (Client::Claude, with_token),
    ];
    for (client, url) in urls {
        let home = Home::of(&ada);
        client.add_marketplace(&home, &url);
        client.install(&home, "notes");
        assert_eq!(client.loaded_skills(&home), NOTES, "{client:?}");
    }
}

fn a_new_version_arrives_and_so_does_a_rollback(client: Client) {
    let Installed { server, home, .. } = Installed::new(client);
    server.admin.publish(&Plugin::new("notes", "1.1.0"));
    client.update(&home, "notes");
    assert_eq!(client.loaded_skills(&home), ["notes:v1-1-0"]);

    server.admin.put("/plugins/notes/channels/stable", json!({ "version": "1.0.0" })).ok();
    client.update(&home, "notes");
    assert_eq!(client.loaded_skills(&home), NOTES);
}

fn leaving_the_group_unloads_the_plugin(client: Client) {
    let it = Installed::new(client);
    it.server.admin.delete("/groups/writers/members/ada@example.com").ok();
    assert_eq!(it.skills_after_refresh(), NOTHING);
    assert_eq!(client.available(&it.home), NOTHING);
    it.server.admin.put("/groups/writers/members/ada@example.com", ()).ok();
    assert_eq!(it.skills_after_refresh(), NOTES);
}

fn an_expired_grant_unloads_the_plugin(client: Client) {
    let it = Installed::new(client);
    let end = Utc::now() + TimeDelta::seconds(4);
    it.server.admin.put("/plugins/notes/grants/group:writers", json!({ "expires_at": end })).ok();
    // The view is cached now, and no change will come to end it.
    it.ada.feed_commit();
    wait_until("the grant expires", || Utc::now() > end);
    assert_eq!(it.skills_after_refresh(), NOTHING);
    it.server.admin.share("notes", "group:writers");
    assert_eq!(it.skills_after_refresh(), NOTES);
}

fn a_revoked_token_unloads_the_plugin(client: Client) {
    let it = Installed::new(client);
    it.server.admin.revoke_token_of(&it.ada);
    assert_eq!(it.skills_after_refresh(), NOTHING);
    it.home.use_token(&it.server.admin.token_for(&it.ada.email, json!({ "name": "new laptop" })));
    assert_eq!(it.skills_after_refresh(), NOTES);
}

fn deactivation_unloads_the_plugin(client: Client) {
    let it = Installed::new(client);
    it.server.admin.delete("/members/ada@example.com").ok();
    assert_eq!(it.skills_after_refresh(), NOTHING);
    it.server.admin.patch("/members/ada@example.com", json!({ "active": true })).ok();
    assert_eq!(it.skills_after_refresh(), NOTES);
}

fn a_revocation_during_the_first_fetch_unloads_the_plugin(client: Client) {
    let server = Server::start();
    let ada = server.member("ada", &[]);
    let admin = server.admin.clone();
    admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    let relay = Relay::start(&server.origin, "PACK", move || drop(admin.delete("/plugins/notes/grants/everyone").ok()));

    let home = Home::of(&ada);
    client.add_marketplace(&home, &format!("{}/acme.git", relay.origin));
    assert!(relay.has_interrupted());
    client.install(&home, "notes");
    assert_eq!(client.loaded_skills(&home), NOTES);

    client.refresh(&home);
    assert_eq!(client.loaded_skills(&home), NOTHING);
    assert_eq!(home.clone(&server.feed_url()).codex_entries(), ["tombstone notes"]);
}

fn a_plugin_past_the_inline_budget_installs_and_is_withdrawn(client: Client) {
    let server = Server::start();
    let ada = server.member("ada", &[]);
    let admin = &server.admin;
    admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    admin.publish_for("everyone", &Plugin::new("atlas", "1.0.0+b.7").file("maps.bin", noise(1, 17 << 20)));
    let home = Home::of(&ada);
    assert_eq!(home.clone(&server.feed_url()).codex_entries(), ["linked atlas", "inline notes"]);

    client.add_marketplace(&home, &server.feed_url());
    client.install(&home, "atlas");
    assert_eq!(client.loaded_skills(&home), ["atlas:v1-0-0-b-7"]);

    admin.delete("/plugins/atlas/grants/everyone").ok();
    client.refresh(&home);
    assert_eq!(client.loaded_skills(&home), NOTHING);

    admin.publish_for("everyone", &Plugin::new("atlas", "1.1.0"));
    client.update(&home, "atlas");
    assert_eq!(client.loaded_skills(&home), ["atlas:v1-1-0"]);
}

fn a_public_plugin_installs_without_a_token_and_is_withdrawn(client: Client) {
    let server = Server::start_with(&["--inline-files", "0"]);
    server.admin.publish_for("public", &Plugin::new("notes", "1.0.0"));
    server.admin.publish_for("everyone", &Plugin::new("handbook", "1.0.0"));
    let home = Home::new();
    client.add_marketplace(&home, &format!("{}/acme/public.git", server.origin));
    assert_eq!(client.available(&home), ["notes"]);
    client.install(&home, "notes");
    assert_eq!(client.loaded_skills(&home), NOTES);

    server.admin.patch("", json!({ "public_sharing": false })).ok();
    client.refresh(&home);
    assert_eq!(client.loaded_skills(&home), NOTHING);
}
