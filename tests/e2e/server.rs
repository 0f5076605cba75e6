//! The process: its first start, stops, crashes and logs.

use std::io::BufRead;

use nix::sys::signal::{Signal, kill};
use reqwest::Method;

use crate::support::{Client, Home, Plugin, Server, api::send, assert_contains, run, server::plugyard, wait_until};

#[test]
fn the_commands_of_the_first_start_install_the_example() {
    let mut server = Server::start();
    let printed = (&mut server.stdout).lines().map(Result::unwrap).skip_while(|line| !line.starts_with("  export"));
    let commands: Vec<String> = printed.take_while(|line| !line.is_empty()).collect();

    let home = Home::new();
    home.paste("sh", &format!("set -e\n{}", commands.join("\n"))).ok();
    assert_eq!(Client::Codex.loaded_skills(&home), ["release-notes:release-notes"]);
}

#[test]
fn what_was_acknowledged_outlives_a_stop_and_a_kill() {
    let mut server = Server::start();
    let ada = server.member("ada", &[]);
    for (signal, name) in [(Signal::SIGTERM, "a"), (Signal::SIGINT, "b"), (Signal::SIGKILL, "c")] {
        server.admin.publish_for("everyone", &Plugin::new(name, "1.0.0"));
        let commit = ada.feed_commit();
        let is_clean = signal != Signal::SIGKILL;
        assert_eq!(server.stop(signal), is_clean);
        assert_eq!(server.postgres_process().is_none(), is_clean);
        server.start_again();
        assert_eq!(ada.feed_commit(), commit);
    }
    assert_eq!(Home::of(&ada).clone(&server.feed_url()).codex_entries(), ["inline a", "inline b", "inline c"]);
}

#[test]
fn a_postgres_that_ends_is_started_again() {
    let server = Server::start();
    let first = server.postgres_process().unwrap();
    kill(first, Signal::SIGQUIT).unwrap();
    wait_until("another Postgres runs", || server.postgres_process().is_some_and(|process| process != first));
    wait_until("the server is ready", || server.anonymous().fetch("/readyz").status == 200);
    server.admin.publish(&Plugin::new("notes", "1.0.0"));
}

#[test]
fn without_its_database_a_server_answers_503_rather_than_stale_access() {
    let mut server = Server::start();
    let replica = server.replica();
    replica.admin.feed_commit();
    server.stop(Signal::SIGTERM);
    wait_until("polls fail", || replica.admin.fetch("/acme.git/info/refs?service=git-upload-pack").status == 503);
    replica.anonymous().fetch("/readyz").refused(503, "unavailable");
    assert_eq!(replica.anonymous().fetch("/healthz").status, 200);
}

#[test]
fn a_second_server_on_one_data_directory_is_refused() {
    let server = Server::start();
    let second = run(plugyard().args(["serve", "--listen", "127.0.0.1:0", "--data-dir"]).arg(server.data_dir()));
    assert_contains(second.failure(), "another Plugyard server is using");
    server.admin.get("").ok();
}

#[test]
fn the_operator_gets_a_token_while_no_server_runs() {
    let mut server = Server::start();
    server.member("ada", &[]);
    server.stop(Signal::SIGTERM);
    let ada = server.operator_token("acme", "Ada@example.com", "admin");
    assert_eq!(server.postgres_process(), None);
    server.start_again();
    assert_eq!(ada.get("").ok()["you"]["role"], "admin");
}

#[test]
fn logs_are_json_and_hold_no_secret() {
    let server = Server::start();
    let ada = server.member("ada", &[]);
    Home::of(&ada).clone(&server.feed_url());
    send(server.anonymous().request(Method::GET, &format!("/acme.git/info/refs?token={}", ada.token)));
    send(server.anonymous().request(Method::GET, "/acme.git/info/refs").basic_auth(&ada.token, Some("wrong")));

    let log = server.log();
    assert_contains(&log, "/acme.git/git-upload-pack");
    assert!(log.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
    assert!([&ada, &server.admin].iter().all(|actor| !log.contains(&actor.token["plugyard_".len()..])));
}
