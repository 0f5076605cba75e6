//! Outages and a full disk: nothing is lost, and no client is told anything wrong.

use std::{
    fs,
    io::{Read, Write},
    process::Stdio,
    thread,
};

use nix::sys::signal::Signal;

use crate::support::{
    Actor, Client, Home, Plugin, Server, Stack, assert_contains,
    daemon::{Daemon, free_port},
    plugin::noise,
    server::cleared,
    traffic, wait_until,
};

const POLL: &str = "/acme.git/info/refs?service=git-upload-pack";

fn publishes_again(admin: &Actor, plugin: &Plugin) {
    wait_until("a publish works", || matches!(admin.upload("", plugin.tar()).status, 200 | 201));
}

#[test]
fn without_postgres_or_s3_answers_are_503_and_service_resumes() {
    let mut stack = Stack::start();
    let server = stack.installation().start(&[]);
    let admin = &server.admin;
    let ada = server.member("ada", &[]);
    admin.publish_for("everyone", &Plugin::new("warm", "1.0.0"));
    let home = Client::Codex.installed_by(&ada, &server, "warm");
    let upgrade = || Client::Codex.run(&home, &["plugin", "marketplace", "upgrade", "acme"]);

    stack.postgres.stop();
    wait_until("polls fail", || ada.fetch(POLL).status != 200);
    let stranger = Actor::new(&server.origin, "acme", "", "plugyard_unknown");
    thread::scope(|threads| {
        for (caller, path) in
            [(&ada, POLL), (&stranger, POLL), (&ada, "/acme"), (&ada, "/acme/plugins/warm"), (&ada, "/readyz")]
        {
            threads.spawn(move || assert_eq!(caller.fetch(path).status, 503, "{path}"));
        }
        threads.spawn(|| admin.upload("", Plugin::new("late", "1.0.0").tar()).refused(503, "unavailable"));
        upgrade().failure();
    });
    stack.postgres.start_again();
    publishes_again(admin, &Plugin::new("cold", "1.0.0"));
    admin.share("cold", "everyone");

    stack.s3.stop();
    assert_eq!(ada.want("/acme.git", &ada.feed_commit()).status, 503);
    assert_contains(ada.get("/plugins/warm/versions/1.0.0/archive").refused(503, "unavailable"), "storage");
    admin.upload("", Plugin::new("late", "1.0.0").tar()).refused(503, "unavailable");
    admin.get("/plugins/late").refused(404, "not_found");
    upgrade().failure();
    assert_eq!(Client::Codex.loaded_skills(&home), ["warm:v1-0-0"]);

    stack.s3.start_again();
    stack.wait_until_healthy();
    publishes_again(admin, &Plugin::new("late", "1.0.0"));
    wait_until("an upgrade works", || upgrade().succeeded);
    assert_eq!(Client::Codex.available(&home), ["cold"]);
    traffic::assert_whole(&server);
}

#[test]
fn a_full_disk_gives_clear_errors_and_service_resumes() {
    let server = Server::start_on_small_disk("160m");
    let admin = &server.admin;
    let ada = server.member("ada", &[]);
    admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    let commit = ada.feed_commit();
    let large = Plugin::new("large", "1.0.0").file("noise", noise(1, 3 << 20));

    let path = server.data_dir().join("filler");
    let mut filler = fs::File::create(&path).unwrap();
    assert!((0..200).any(|_| filler.write_all(&vec![1; 1 << 20]).is_err()));
    assert_contains(admin.upload("", large.tar()).refused(503, "unavailable"), "disk is full");
    // Postgres has room for a few more rows, and then fails too.
    let mut statuses = (0..2000).map(|number| admin.put(&format!("/groups/group-{number}"), ()).status);
    assert_eq!(statuses.find(|&status| status != 200), Some(503));
    let poll = ada.fetch(POLL);
    assert!(poll.status == 503 || poll.text().contains(&commit), "{}: {}", poll.status, poll.text());

    drop(filler);
    fs::remove_file(path).unwrap();
    publishes_again(admin, &large);
    assert_eq!(Home::of(&ada).clone(&server.feed_url()).codex_entries(), ["inline notes"]);
    assert!(Home::of(admin).clone(&server.feed_url()).read("plugins/large/noise") == noise(1, 3 << 20));
}

#[test]
fn a_full_disk_is_named_wherever_it_is_met() {
    let server = Server::start_on_small_disk("160m");
    let large = Plugin::new("large", "1.0.0").file("noise", noise(1, 2 << 20)).tar();
    let mut filler = fs::File::create(server.data_dir().join("filler")).unwrap();
    let fill = |filler: &mut fs::File| assert!((0..4000).any(|_| filler.write_all(&[1; 64 << 10]).is_err()));
    fill(&mut filler);

    // With more room each time, the upload fails in the spool, then in storage, and then fits.
    let is_published = (0..40).any(|_| {
        filler.set_len(filler.metadata().unwrap().len() - (1 << 20)).unwrap();
        let answer = server.admin.upload("", large.clone());
        if answer.status == 201 {
            return true;
        }
        assert_contains(answer.refused(503, "unavailable"), "disk is full");
        false
    });
    assert!(is_published);
    assert_contains(server.log(), "LocalFileSystem");

    // Postgres must write this cache again for the next connection.
    let mut session = server.psql().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(session.stdin.as_ref().unwrap(), "select 1;").unwrap();
    session.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    fs::remove_file(server.data_dir().join("postgres/data/global/pg_internal.init")).unwrap();
    fill(&mut filler);
    let ending = "select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'plugyard';";
    writeln!(session.stdin.take().unwrap(), "{ending}").unwrap();
    session.wait().unwrap();
    wait_until("it says why it is not ready", || {
        let answer = server.anonymous().fetch("/readyz");
        answer.status != 200 && answer.refused(503, "unavailable").contains("disk is full")
    });
    filler.set_len(0).unwrap();
    wait_until("it is ready", || server.anonymous().fetch("/readyz").status == 200);
}

#[test]
fn a_log_that_cannot_be_written_stops_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let port = free_port();
    let mut serve = cleared("sh");
    serve.args(["-c", r#"exec "$0" "$@" 2>/dev/full"#, env!("CARGO_BIN_EXE_plugyard"), "serve", "--listen"]);
    serve.arg(format!("127.0.0.1:{port}")).arg("--data-dir").arg(folder.path());
    let server = Daemon::start(serve, port, Signal::SIGTERM);
    assert_eq!(Actor::new(&server.origin(), "team", "", "").fetch("/team/sign-in").status, 200);
}
