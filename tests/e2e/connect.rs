//! The Connect page's paste, on machines that are not new.

use serde_json::json;

use crate::support::{Client, Home, Plugin, Server, Visitor};

fn paste_of(visitor: &Visitor, plugin: &str) -> String {
    let escaped =
        visitor.post("/connect", &[("machine", "laptop"), ("plugin", plugin)]).find(r"(?s)>(\( set -e.*?)</pre>");
    [("&#39;", "'"), ("&#34;", "\""), ("&#62;", ">"), ("&#38;", "&")]
        .iter()
        .fold(escaped, |text, (from, to)| text.replace(from, to))
}

#[test]
fn a_paste_replaces_the_public_feed_installs_defaults_and_works_again_later() {
    let (server, home) = (Server::start(), Home::new());
    let (admin, clients) = (&server.admin, [Client::Codex, Client::Claude]);
    server.member("ada", &[]);
    let ada = Visitor::joining(&server.console().link_for("ada@example.com"));
    admin.publish_for("public", &Plugin::new("open", "1.0.0"));
    admin.publish(&Plugin::new("handbook", "1.0.0"));
    admin.put("/plugins/handbook/grants/everyone", json!({ "default": true })).ok();
    clients.iter().for_each(|client| client.add_marketplace(&home, &format!("{}/acme/public.git", server.origin)));

    home.paste("sh", &paste_of(&ada, "")).ok();
    admin.publish_for("everyone", &Plugin::new("later", "1.0.0"));
    home.paste("sh", &paste_of(&ada, "later")).ok();
    for client in clients {
        assert_eq!(client.loaded_skills(&home), ["handbook:v1-0-0", "later:v1-0-0"], "{client:?}");
    }
}
