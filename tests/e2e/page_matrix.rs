//! Every page and form, asked by every kind of visitor.

use std::{collections::BTreeSet, fs, path::Path};

use regex::Regex;
use reqwest::Method;

use crate::support::{
    Plugin, Server, Visitor,
    api::{Answer, send},
    daemon::Daemon,
    git_host::GitHost,
};

const VISITORS: [&str; 10] = [
    "anonymous",
    "other workspace",
    "deactivated",
    "API token",
    "guest",
    "member",
    "publisher",
    "maintainer",
    "admin viewing as the maintainer",
    "admin",
];

/// `in` is sent to sign in, and `yes` gets the page or has the form done.
#[rustfmt::skip]
mod outcomes {
    //                                ano oth dea tok gue mem pub mnt via adm
    pub const ANYONE: &str =         "yes yes yes yes yes yes yes yes yes yes";
    pub const WRONG_SECRET: &str =   "403 403 403 403 403 403 403 403 403 403";
    pub const NOT_SET_UP: &str =     "404 404 404 404 404 404 404 404 404 404";
    pub const SIGNED_IN: &str =      "in  in  in  in  yes yes yes yes yes yes";
    pub const CHANGES_OWN: &str =    "in  in  in  in  yes yes yes yes 403 yes";
    pub const NO_GUEST: &str =       "in  in  in  in  403 yes yes yes yes yes";
    pub const MAY_UPLOAD: &str =     "in  in  in  in  403 403 yes yes yes yes";
    pub const UPLOADS: &str =        "in  in  in  in  403 403 yes yes 403 yes";
    pub const OWN_UPLOAD: &str =     "in  in  in  in  403 403 404 404 403 yes";
    pub const SEES_UPLOAD: &str =    "in  in  in  in  403 403 404 404 404 yes";
    pub const ADMIN_ON_COMMON: &str = "in in  in  in  404 403 403 403 403 yes";
    pub const READS_COMMON: &str =   "in  in  in  in  404 yes yes yes yes yes";
    pub const READS_HIDDEN: &str =   "in  in  in  in  404 404 404 yes yes yes";
    pub const MANAGES_COMMON: &str = "in  in  in  in  404 403 403 yes yes yes";
    pub const CHANGES_COMMON: &str = "in  in  in  in  404 403 403 yes 403 yes";
    pub const CHANGES_HIDDEN: &str = "in  in  in  in  404 404 404 yes 403 yes";
    pub const ASKS: &str =           "in  in  in  in  403 yes yes yes 403 yes";
    pub const ANSWERS_REQUEST: &str = "in in  in  in  404 403 404 404 403 yes";
    pub const ADMIN: &str =          "in  in  in  in  403 403 403 403 403 yes";
    pub const REAL_ADMIN: &str =     "in  in  in  in  403 403 403 403 yes yes";

    /// Each is tried on a public plugin, one for everyone, and a hidden one.
    pub const READS: &str = "reads";
    pub const MANAGES: &str = "manages";
    pub const CHANGES: &str = "changes";
}
use outcomes::*;

/// The route below `/{ws}`, the form's fields, and the outcomes. Those that end a session come last.
#[rustfmt::skip]
const MATRIX: &[(&str, &str, &str)] = &[
    ("GET ", "", ANYONE),
    ("GET /", "", ANYONE),
    ("GET /api", "", ANYONE),
    ("GET /sign-in", "", ANYONE),
    ("POST /sign-in", "email=nobody@example.com", WRONG_SECRET),
    ("GET /sso", "", NOT_SET_UP),
    ("GET /sso/callback", "", WRONG_SECRET),
    ("GET /join", "", WRONG_SECRET),
    ("POST /join", "code=0", WRONG_SECRET),
    ("GET /connect", "", ANYONE),
    ("POST /connect", "machine=laptop", CHANGES_OWN),
    ("GET /device", "", SIGNED_IN),
    ("POST /device", "a waiting login", CHANGES_OWN),
    ("GET /account", "", SIGNED_IN),
    ("GET /account/uses", "", CHANGES_OWN),
    ("POST /members/me/tokens", "token_name=a", CHANGES_OWN),
    ("POST /members/{email}/tokens", "token_name=a", ADMIN),
    ("POST /members/{email}/tokens/{id}/revoke", "", ADMIN),
    ("GET /suggestions", "", NO_GUEST),
    ("GET /publish", "", MAY_UPLOAD),
    ("POST /publish", "archive", UPLOADS),
    ("GET /publish/{id}", "", SEES_UPLOAD),
    ("POST /publish/{id}", "publish=||", OWN_UPLOAD),
    ("GET /plugins/{name}", "", READS),
    ("GET /plugins/{name}/versions", "", READS),
    ("GET /plugins/{name}/versions/{version}", "", READS),
    ("GET /plugins/{name}/versions/{version}/archive", "", READS),
    ("GET /plugins/{name}/versions/{version}/sbom", "", READS),
    ("GET /plugins/{name}/versions/{version}/attestation", "", READS),
    ("GET /inventory", "", SIGNED_IN),
    ("GET /plugins/{name}/versions/{version}/files", "", READS),
    ("GET /plugins/{name}/versions/{version}/files/{*path}", "", READS),
    ("GET /plugins/{name}/versions/{version}/raw/{*path}", "", READS),
    ("GET /plugins/{name}/skills/{*skill}", "", READS),
    ("GET /plugins/{name}/uses", "", MANAGES),
    ("GET /plugins/{name}/diff", "", READS),
    ("GET /plugins/{name}/share", "", MANAGES),
    ("POST /plugins/{name}/channels", "channel=beta&version=7.7.7", CHANGES),
    ("POST /plugins/{name}/channels/delete", "channel=stabel", CHANGES),
    ("GET /plugins/{name}/usage", "", MANAGES),
    ("GET /plugins/{name}/usage.csv", "", MANAGES),
    ("GET /plugins/{name}/versions/{version}/review", "", MANAGES),
    ("GET /plugins/{name}/versions/{version}/recall", "", MANAGES),
    ("GET /plugins/{name}/versions/{version}/recall.csv", "", MANAGES),
    ("POST /plugins/{name}/rollback", "channel=beta&version=0", CHANGES),
    ("POST /plugins/{name}/versions/{version}/yank", "undo=true", CHANGES),
    ("POST /plugins/{name}/versions/{old}/recall", "reason=Why", CHANGES),
    ("POST /plugins/{name}/versions/{held}/review", "reason=Why", ADMIN_ON_COMMON),
    ("POST /plugins/{name}/delete", "doomed=1.0.0&reason=Why", ADMIN_ON_COMMON),
    ("POST /plugins/{name}/restore", "", ADMIN_ON_COMMON),
    ("POST /plugins/{name}/deprecation", "message=Old", CHANGES),
    ("GET /budget/member:me", "", SIGNED_IN),
    ("GET /budget/{subject}", "", ADMIN),
    ("POST /plugins/{name}/share", "audience=crew", CHANGES),
    ("POST /plugins/{name}/unshare", "from=member:guest@example.com", CHANGES),
    ("POST /plugins/{name}/maintainers", "maintainer=crew", CHANGES),
    ("POST /plugins/{name}/maintainers/remove", "who=group:crew", CHANGES),
    ("GET /admin", "", ADMIN),
    ("GET /admin/members", "", ADMIN),
    ("POST /admin/invite", "emails=new@example.com", ADMIN),
    ("POST /admin/service-accounts", "account=bot", ADMIN),
    ("GET /admin/members/{email}", "", ADMIN),
    ("POST /admin/members/{email}", "role=guest", ADMIN),
    ("POST /admin/members/{email}/link", "", ADMIN),
    ("GET /admin/groups", "", ADMIN),
    ("POST /admin/groups", "name=another", ADMIN),
    ("GET /admin/groups/{group}", "", ADMIN),
    ("POST /admin/groups/{group}", "name=Crew", ADMIN),
    ("POST /admin/groups/{group}/add", "emails=bystander@example.com", ADMIN),
    ("POST /admin/groups/{group}/remove", "email=bystander@example.com", ADMIN),
    ("GET /admin/collections", "", ADMIN),
    ("POST /admin/collections", "name=basics", ADMIN),
    ("GET /admin/collections/{collection}", "", ADMIN),
    ("POST /admin/collections/{collection}", "plugins=open", ADMIN),
    ("POST /admin/collections/{collection}/share", "audience=crew", ADMIN),
    ("POST /admin/collections/{collection}/unshare", "from=group:crew", ADMIN),
    ("POST /admin/collections/{collection}/delete", "", ADMIN),
    ("GET /admin/review", "", ADMIN),
    ("GET /requests", "", SIGNED_IN),
    ("POST /requests", "wish=UPSTREAM&reason=Why", ASKS),
    ("POST /requests/{id}", "verb=decline", ANSWERS_REQUEST),
    ("POST /plugins/{name}/settings", "issues_url=https://issues.example", CHANGES),
    ("GET /admin/tokens", "", ADMIN),
    ("GET /admin/unmaintained", "", ADMIN),
    ("POST /admin/review", "version=open 9.0.0&reason=Why", ADMIN),
    ("POST /admin/duties", "duty=reviewer&who=crew", ADMIN),
    ("GET /admin/rules", "", ADMIN),
    ("POST /admin/rules", "name=careful&action=warn&kind=host&value=docs.example&reason=Why", ADMIN),
    ("GET /admin/rules/{rule}", "", ADMIN),
    ("POST /admin/rules/{rule}", "action=warn&kind=power&value=hook&reason=Why", ADMIN),
    ("POST /admin/rules/{rule}/exceptions", "plugin=open&why=Why&until=2999-01-01", ADMIN),
    ("POST /admin/rules/{rule}/exceptions/remove", "plugin=open", ADMIN),
    ("POST /admin/rules/{rule}/delete", "", ADMIN),
    ("GET /admin/mirrors", "", ADMIN),
    ("POST /admin/mirrors", "url=UPSTREAM", ADMIN),
    ("GET /admin/mirrors/{mirror}", "", ADMIN),
    ("POST /admin/mirrors/{mirror}", "url=UPSTREAM&cooldown=3d", ADMIN),
    ("POST /admin/mirrors/{mirror}/plugins", "take=theirs", ADMIN),
    ("POST /admin/mirrors/{mirror}/run", "", ADMIN),
    ("POST /admin/mirrors/{mirror}/delete", "", ADMIN),
    ("GET /admin/skills", "", ADMIN),
    ("POST /admin/skills/companion", "", ADMIN),
    ("POST /admin/skills/default", "plugin=common", ADMIN),
    ("GET /admin/builds", "", ADMIN),
    ("POST /admin/builds", "", ADMIN),
    ("GET /admin/machines", "", ADMIN),
    ("GET /admin/machines.csv", "", ADMIN),
    ("GET /admin/machines/settings", "", ADMIN),
    ("GET /admin/access", "", ADMIN),
    ("POST /admin/access", "is=open group:crew", ADMIN),
    ("GET /admin/settings", "", ADMIN),
    ("GET /admin/settings.toml", "", ADMIN),
    ("POST /admin/settings", "display_name=Acme&public_sharing=true", ADMIN),
    ("GET /trust/{name}", "", MANAGES),
    ("POST /trust/{name}", "issuer=PEER&claims=sub=job", CHANGES),
    ("POST /trust/{name}/remove", "id=1", CHANGES),
    ("POST /trust/{name}/require", "", CHANGES),
    ("GET /admin/sign-on", "", ADMIN),
    ("POST /admin/sign-on", "issuer=PEER&client_id=a", ADMIN),
    ("POST /admin/sign-on/allow", "allowed=PEER", ADMIN),
    ("POST /admin/sign-on/remove", "", ADMIN),
    ("POST /admin/sign-on/scim", "", ADMIN),
    ("POST /admin/sign-on/scim/remove", "", ADMIN),
    ("GET /admin/webhooks", "", ADMIN),
    ("POST /admin/webhooks", "secret_url=RECEIVER&event=hold", ADMIN),
    ("GET /admin/webhooks/{id}", "", ADMIN),
    ("POST /admin/webhooks/{id}", "", ADMIN),
    ("POST /admin/webhooks/{id}/remove", "", ADMIN),
    ("GET /admin/audit", "", ADMIN),
    ("GET /admin/audit.csv", "", ADMIN),
    ("POST /admin/groups/{group}/delete", "", ADMIN),
    ("POST /account", "current_password=four plain words together&password=four other words together", CHANGES_OWN),
    ("POST /view-as", "email=bystander@example.com", REAL_ADMIN),
    ("POST /sign-out", "", SIGNED_IN),
];

const HIDDEN: &str = "skunkworks";

/// The path of each page that a signed-in admin can open.
pub fn pages_of(plugin: &str, version: &str, email: &str, group: &str) -> Vec<String> {
    let no_page =
        Regex::new(r"^/$|/sign-in|/sso|/join|/publish/|/suggestions|/archive|/sbom|/attestation|/raw/|\.csv|\.toml")
            .unwrap();
    let pages =
        MATRIX.iter().filter_map(|(route, ..)| route.strip_prefix("GET ")).filter(|path| !no_page.is_match(path));
    pages.map(|path| fill(path, plugin, version, email, group)).collect()
}

fn fill(template: &str, plugin: &str, version: &str, email: &str, group: &str) -> String {
    let values = [
        ("{name}", plugin),
        ("webhooks/{id}", "webhooks/1"),
        ("requests/{id}", "requests/1"),
        ("{version}", version),
        ("{email}", email),
        ("{group}", group),
        ("{*path}", "README.md"),
        ("{*skill}", "guide"),
        ("{collection}", "basics"),
        ("{rule}", "careful"),
        ("{mirror}", "up"),
        ("{subject}", "everyone"),
        ("{old}", "1.0.0"),
        ("{held}", "9.0.0"),
    ];
    values.into_iter().fold(template.to_owned(), |path, (key, value)| path.replace(key, value))
}

struct World {
    server: Server,
    visitors: [Visitor; 10],
    bystander_token: String,
    admins_upload: String,
    provider: Daemon,
    receiver: Daemon,
    upstream: GitHost,
}

impl World {
    fn new() -> Self {
        let server = Server::start_calling_loopback();
        let admin = &server.admin;
        let console = server.console();
        let joined = |name: &str, role| {
            admin.add_member(&format!("{name}@example.com"), role, "install");
            Visitor::joining(&console.link_for(&format!("{name}@example.com")))
        };
        let [deactivated, viewer] = ["deactivated", "viewer"].map(|name| joined(name, "admin"));
        let [guest, member, publisher] = ["guest", "member", "publisher"].map(|role| joined(role, role));
        let maintainer = joined("maintainer", "member");
        admin.delete("/members/deactivated@example.com").ok();
        viewer.submit("/view-as", &[("email", "maintainer@example.com")]);
        for (name, audience) in [("open", "public"), ("common", "everyone"), (HIDDEN, "member:maintainer@example.com")]
        {
            admin.publish(&Plugin::new(name, "1.0.0"));
            admin.publish_for(audience, &Plugin::new(name, "7.7.7").skill("guide").file("README.md", "Hello"));
            admin.put(&format!("/plugins/{name}/maintainers/member:maintainer@example.com"), ()).ok();
        }
        admin.put("/groups/crew", ()).ok();
        admin.patch("", serde_json::json!({ "review": "all" })).ok();
        admin.publish(&Plugin::new("common", "9.0.0"));
        admin.publish(&Plugin::new("open", "9.0.0"));
        let bystander_token =
            server.member("bystander", &[]).get("/members/me/tokens").ok()["items"][0]["id"].to_string();
        let admins_upload =
            console.upload(&Plugin::new("staged", "1.0.0").zip()).location().rsplit('/').next().unwrap().into();

        let anonymous = Visitor::new(&server.origin, "acme");
        let mut stranger = anonymous.clone();
        let elsewhere = Visitor::joining(&server.operator_link("other", "admin@example.com"));
        stranger.cookie = elsewhere.cookie.replace("other", "acme");
        stranger.form_key = elsewhere.form_key;
        let with_token = anonymous.clone();
        let visitors =
            [anonymous, stranger, deactivated, with_token, guest, member, publisher, maintainer, viewer, console];
        let provider = Daemon::of_script("provider.js", serde_json::json!({ "redirectUri": "http://127.0.0.1/" }));
        let receiver = Daemon::of_script("receiver.js", serde_json::json!({}));
        let upstream = GitHost::start();
        upstream.commit("up", "Begin", &Plugin::new("theirs", "1.0.0"));
        Self { server, visitors, upstream, bystander_token, admins_upload, provider, receiver }
    }

    fn ask(&self, visitor: &Visitor, name: &str, route: &str, plugin: &str, fields: &str) -> Answer {
        let (method, template) = route.split_once(' ').unwrap();
        let id = if route.contains("tokens") { &self.bystander_token } else { &self.admins_upload };
        let path = fill(template, plugin, "7.7.7", "bystander@example.com", "crew").replace("{id}", id);
        if fields == "archive" {
            return visitor.upload(&Plugin::new(if name == "maintainer" { "common" } else { "fresh" }, "8.0.0").zip());
        }
        if fields == "a waiting login" {
            let begun = self.server.anonymous().post("/device", serde_json::json!({ "name": "laptop" })).expect(201);
            return visitor.post(&path, &[("code", begun["user_code"].as_str().unwrap()), ("approve", "true")]);
        }
        let fields = fields.replace("PEER", &self.provider.origin()).replace("RECEIVER", &self.receiver.origin());
        let fields = fields.replace("UPSTREAM", &self.upstream.url("up"));
        let fields: Vec<_> =
            fields.split('&').filter_map(|pair| pair.split_once('=')).chain([("confirmed", "true")]).collect();
        let request = if method == "GET" { visitor.request(Method::GET, &path) } else { visitor.form(&path, &fields) };
        send(if name == "API token" { request.bearer_auth(&self.server.admin.token) } else { request })
    }

    fn last_audit_entry(&self) -> serde_json::Value {
        self.server.admin.get("/audit?limit=1").ok()["items"][0]["id"].take()
    }
}

/// Each row, with the plugin that it is tried on.
fn cases() -> impl Iterator<Item = (&'static str, &'static str, &'static str, &'static str)> {
    MATRIX.iter().flat_map(|&(route, fields, outcomes)| {
        let plugins = match outcomes {
            READS => vec![("open", ANYONE), ("common", READS_COMMON), (HIDDEN, READS_HIDDEN)],
            MANAGES => vec![("common", MANAGES_COMMON), (HIDDEN, READS_HIDDEN)],
            CHANGES => vec![("common", CHANGES_COMMON), (HIDDEN, CHANGES_HIDDEN)],
            _ => vec![("common", outcomes)],
        };
        plugins.into_iter().map(move |(plugin, outcomes)| (route, plugin, fields, outcomes))
    })
}

#[test]
fn every_visitor_gets_what_the_matrix_says() {
    let mut world = World::new();
    let mut wrong = Vec::new();
    for (route, plugin, fields, outcomes) in cases() {
        let expectations = outcomes.split_whitespace().zip(READS_HIDDEN.split_whitespace());
        for (at, (name, (expected, reads_hidden))) in VISITORS.into_iter().zip(expectations).enumerate() {
            let mut check =
                |holds: bool, what: &str| wrong.extend((!holds).then(|| format!("{route} ({plugin}), {name}: {what}")));
            let visitor = &world.visitors[at];
            let audited = world.last_audit_entry();
            if route.starts_with("POST") && expected == "yes" {
                let mut forged = visitor.clone();
                forged.form_key = world.visitors[1].form_key.clone();
                check(world.ask(&forged, name, route, plugin, fields).status == 403, "another session's key works");
                check(world.last_audit_entry() == audited, "a forged form changed something");
            }

            let answer = world.ask(visitor, name, route, plugin, fields);
            let outcome = match answer.status {
                303 if answer.location().contains("/sign-in?next=") => "in".into(),
                200 | 303 => "yes".into(),
                status => status.to_string(),
            };
            check(outcome == expected, &format!("{outcome} instead of {expected}: {}", answer.words()));
            check(outcome == "yes" || world.last_audit_entry() == audited, "a refusal changed something");
            check(answer.headers["cache-control"].to_str().unwrap().starts_with("private"), "not private");
            check(
                answer.headers["content-security-policy"].to_str().unwrap().contains("default-src 'none'"),
                "no policy",
            );
            check(reads_hidden == "yes" || !answer.text().contains(HIDDEN), "a leak");
            if reads_hidden != "yes" && plugin == HIDDEN {
                let absent = world.ask(visitor, name, route, "no-such-plugin", fields);
                check((absent.status, absent.text()) == (answer.status, answer.text()), "hidden differs from absent");
            }
            if route == "POST /account" && outcome == "yes" {
                world.visitors[at] = visitor.clone().with_session_of(answer);
            } else if route.starts_with("POST") && outcome == "yes" {
                check(!visitor.get("/connect").text().contains("callout bad"), "the form failed");
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_matrix_has_every_page_and_form() {
    let source = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/web/routes.rs")).unwrap();
    let route = Regex::new(r#"\.route\("([^"]+)", (.*)"#).unwrap();
    let method = Regex::new(r"\b([a-z]+)\(\w+::").unwrap();
    let mut routed = BTreeSet::from(["GET /{ws}".to_owned()]);
    for route in route.captures_iter(&source) {
        let methods = method.captures_iter(&route[2]).filter(|method| &method[1] != "layer");
        routed.extend(methods.map(|method| format!("{} {}", method[1].to_uppercase(), &route[1])));
    }
    assert_eq!(
        routed.iter().filter_map(|route| route.split(' ').nth(1)).collect::<BTreeSet<_>>().len(),
        source.matches(".route(").count() + 1
    );
    let tested = MATRIX.iter().map(|(route, ..)| {
        route.replacen(' ', " /{ws}", 1).replace("/me/", "/{email}/").replace("member:me", "{subject}")
    });
    let tested = tested.map(|route| {
        route.replace("{old}", "{version}").replace("{held}", "{version}").replace("trust/{name}", "trust/{holder}")
    });
    assert_eq!(routed, tested.chain(["GET /-/assets/{file}".into(), "GET /-/downloads/{file}".into()]).collect());
}

#[test]
fn anyone_gets_the_assets_that_a_page_names() {
    let server = Server::start();
    let stylesheet = Visitor::new(&server.origin, "acme").get("/sign-in").find(r#"stylesheet" href="([^"]+)"#);
    assert_eq!(server.anonymous().fetch(&stylesheet).headers["content-type"], "text/css; charset=utf-8");
    server.anonymous().fetch("/-/assets/..%2FCargo.toml").refused(404, "not_found");
}
