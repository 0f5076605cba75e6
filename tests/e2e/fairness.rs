//! No caller, workspace or lock takes the server from the others.

use std::{io::Write, net::TcpStream, thread, time::Duration};

use nix::sys::signal::Signal;
use reqwest::Method;
use serde_json::json;

use crate::support::{Actor, Home, Lock, Plugin, Server, Visitor, api::send, assert_contains, wait_until};

const POLL: &str = "/acme.git/info/refs?service=git-upload-pack";

/// Sends a request and reads nothing. `rest` is further headers, the empty line and the body.
fn begin(server: &Server, line: &str, token: &str, rest: &str) -> TcpStream {
    let mut client = TcpStream::connect(&server.origin["http://".len()..]).unwrap();
    write!(client, "{line} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n{rest}").unwrap();
    client
}

fn blocked_queries(server: &Server) -> usize {
    server.sql("select count(*) from pg_locks where not granted").parse().unwrap()
}

/// The operator's time limits are so long that no query gives way by itself. Returns another workspace's admin too.
fn patient_server() -> (Server, Actor) {
    let mut server = Server::start();
    server.sql("alter role plugyard set lock_timeout = '1h'; alter role plugyard set statement_timeout = '1h'");
    let other = server.operator_token("other", "admin@example.com", "admin");
    server.stop(Signal::SIGTERM);
    server.start_again();
    (server, other)
}

#[test]
fn one_members_slow_uploads_leave_slots_for_the_others() {
    let server = Server::start();
    let colleague = server.operator_token("acme", "bo@example.com", "admin");
    let tokens = [1, 2]
        .map(|n| server.admin.token_for(&server.admin.email, json!({ "name": n.to_string(), "scope": "publish" })));
    let rest = "Expect: 100-continue\r\nContent-Length: 9999999\r\n\r\n";
    let slow = Vec::from_iter(
        (0..40).map(|n| begin(&server, "POST /api/v1/workspaces/acme/plugins", &tokens[n % 2].token, rest)),
    );
    slow.iter().for_each(|client| client.set_nonblocking(true).unwrap());
    // The server asks for a body once it has a slot for it.
    let admitted = || slow.iter().filter(|client| client.peek(&mut [0]).is_ok()).count();
    wait_until("some are admitted", || admitted() >= 4);
    assert_eq!(admitted(), 4);
    colleague.publish(&Plugin::new("notes", "1.0.0"));
    assert_eq!(admitted(), 4);
}

#[test]
fn a_flood_of_device_logins_uses_up_no_other_rate() {
    let server = Server::start_with(&["--address-rate", "100"]);
    let anonymous = server.anonymous();
    assert!((0..50).any(|_| anonymous.post("/device", json!({ "name": "flood" })).status == 429));
    for _ in 0..20 {
        assert_eq!(server.admin.fetch(POLL).status, 200);
    }
    assert_eq!(Visitor::new(&server.origin, "acme").sign_in("nobody@example.com", "no such password").status, 403);
}

#[test]
fn members_fetch_while_strangers_have_used_up_their_address() {
    let server = Server::start_with(&["--address-rate", "10"]);
    server.admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    let stranger = |number| Actor::new(&server.origin, "acme", "", &format!("plugyard_{number}"));
    assert!((0..50).any(|number| stranger(number).fetch(POLL).status == 429));
    assert_eq!(Home::of(&server.admin).clone(&server.feed_url()).codex_entries(), ["inline notes"]);
}

#[test]
fn a_forwarded_address_may_have_a_port() {
    let server = Server::start_with(&["--address-rate", "2", "--trusted-proxies", "127.0.0.1,10.0.0.9"]);
    let status = |hops: &str| {
        send(server.anonymous().request(Method::GET, "/acme/sign-in").header("x-forwarded-for", hops)).status
    };
    for address in ["198.51.100.1", "198.51.100.2", "[2001:db8:1::1]", "2001:db8:2::1"] {
        assert_eq!(status(&format!("{address}:50000, 10.0.0.9:443")), 200, "{address}");
        assert!((50_001..50_050).any(|port| status(&format!("{address}:{port}")) == 429), "{address}");
    }
}

#[test]
fn writes_that_meet_a_lock_and_hang_up_keep_one_connection() {
    let (server, other) = patient_server();
    let ada = server.member("ada", &[]);
    let _lock = Lock::hold(&server, "select from members where email = 'ada@example.com' for update");
    for _ in 0..16 {
        let line = format!("DELETE /api/v1/workspaces/acme/members/{}", ada.email);
        let _client = begin(&server, &line, &server.admin.token, "\r\n");
        wait_until("a write waits", || blocked_queries(&server) > 0);
    }
    other.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    assert_eq!(other.offers(), ["notes 1.0.0"]);
    server.admin.get("/members").ok();
    assert_eq!(blocked_queries(&server), 1);
}

#[test]
fn a_write_that_meets_a_lock_gives_up_and_changes_nothing() {
    let server = Server::start();
    let ada = server.member("ada", &[]);
    let lock = Lock::hold(&server, "select from members where email = 'ada@example.com' for update");
    let refusal = server.admin.delete(&format!("/members/{}", ada.email)).refused(503, "unavailable");
    assert_contains(refusal, "did not answer in time");
    assert_eq!(blocked_queries(&server), 0);
    drop(lock);
    ada.get("").ok();
}

#[test]
fn a_locked_workspace_holds_up_no_first_poll_or_login_of_another() {
    let (server, other) = patient_server();
    let crowd = Vec::from_iter((0..12).map(|number| server.member(&format!("m{number}"), &[])));
    let lock = Lock::hold(&server, "select from workspaces where name = 'acme' for update");
    let _write = begin(&server, "PUT /api/v1/workspaces/acme/groups/red", &server.admin.token, "\r\n");
    server.wait_for_blocked_queries(1);
    let polls =
        Vec::from_iter(crowd.iter().map(|member| begin(&server, &format!("GET {POLL}"), &member.token, "\r\n")));
    let login = "Content-Length: 12\r\n\r\n{\"name\":\"x\"}";
    let logins = Vec::from_iter((0..20).map(|_| begin(&server, "POST /api/v1/workspaces/acme/device", "", login)));
    // The write, four polls and three logins.
    wait_until("each has its share", || blocked_queries(&server) >= 8);
    drop((polls, logins));

    other.feed_commit();
    assert!(send(other.api(Method::POST, "/device").json(&json!({ "name": "x" }))).text().contains("user_code"));
    assert_eq!(blocked_queries(&server), 8);
    drop(lock);
    crowd[0].feed_commit();
}

#[test]
fn anonymous_requests_cannot_take_the_connections_of_polls() {
    let (server, _) = patient_server();
    server.admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    let ada = server.member("ada", &[]);
    let _lock = Lock::hold(&server, "lock sessions");
    let _pages =
        Vec::from_iter((0..30).map(|_| begin(&server, "GET /acme/sign-in", "", "Cookie: plugyard_acme=x\r\n\r\n")));
    wait_until("they have taken all that they can", || blocked_queries(&server) >= 9);
    // Until the revision must be read again.
    thread::sleep(Duration::from_millis(1100));
    assert!(ada.want("/acme.git", &ada.feed_commit()).has_pack());
}
