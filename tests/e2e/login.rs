//! `plugyard login` and `logout`, and the schedule.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    process::Stdio,
};

use serde_json::json;

use crate::support::{Client, Home, Plugin, Server, Visitor, assert_contains, run, write_program};

/// Returns whether the login succeeded.
fn through_the_browser(home: &Home, url: &str, visitor: &Visitor, fields: &[(&str, &str)]) -> bool {
    let mut login = home.plugyard_command(&["login", url, "--name", "Ada's <laptop>"]);
    let mut login = login.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(login.stderr.take().unwrap()).lines().map(Result::unwrap);
    let code = lines.find_map(|line| Some(line.split_once("/device?code=")?.1.to_owned())).unwrap();
    assert_contains(visitor.get(&format!("/device?code={}", code.to_lowercase())).text(), "&#60;laptop&#62;");
    visitor.submit("/device", &[fields, &[("code", &code)]].concat());
    login.wait().unwrap().success()
}

#[test]
fn a_browser_approves_a_login_whose_token_ends_with_it() {
    let server = Server::start();
    let home = Home::new();
    let console = server.console();
    let url = server.admin.url();
    assert!(!through_the_browser(&home, &url, &console, &[]));
    assert_contains(home.plugyard(&["list"]).failure(), "plugyard login");
    assert!(through_the_browser(&home, &url, &console, &[("approve", "true")]));

    assert_eq!(home.plugyard(&["workspace", "--json"]).json()["you"]["scope"], "install");
    assert_contains(home.git(&["ls-remote", &server.feed_url()]).ok(), &server.admin.feed_commit());
    let [saved] = &home.files_with("password=plugyard_")[..] else { panic!("the token is not in one file") };
    assert_eq!(saved.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    assert_contains(home.plugyard(&["logout"]).ok(), "The token is revoked.");
    home.git(&["ls-remote", &server.feed_url()]).failure();
    assert_eq!(server.sql("select name from tokens where revoked_at is not null"), "Ada's <laptop>");
}

#[test]
fn a_device_code_buys_one_token_in_its_own_workspace() {
    let server = Server::start();
    let anyone = server.anonymous();
    let other = server.operator_token("other", "admin@example.com", "admin");
    let begun = anyone.post("/device", json!({ "name": "laptop", "scope": "admin" })).expect(201);
    let claim = json!({ "device_code": begun["device_code"] });
    let code = begun["user_code"].as_str().unwrap();
    let console = server.console();
    let approval = [("code", code), ("approve", "true")];
    let member = Visitor::joining(&console.link_for(&server.member("ada", &[]).email));
    assert_contains(member.submit("/device", &approval), "allows no token of scope admin");
    anyone.post("/device/token", &claim).refused(400, "authorization_pending");

    console.submit("/device", &approval);
    other.post("/device/token", &claim).refused(403, "forbidden");
    assert_eq!(anyone.post("/device/token", &claim).expect(201)["member"], server.admin.email);
    anyone.post("/device/token", &claim).refused(403, "forbidden");
}

#[test]
fn a_login_that_fails_leaves_nothing() {
    let server = Server::start();
    let home = Home::new();
    let url = server.admin.url();
    assert_contains(home.try_login(&url, "plugyard_wrong").failure(), "This token is not known");
    assert_contains(home.try_login(&url, "").failure(), "must hold a token");
    let alias = url.replace("127.0.0.1", "localhost");
    assert_contains(home.try_login(&alias, &server.admin.token).failure(), &format!("its address as {url}"));
    assert!(!home.path().join(".gitconfig").exists() && !home.path().join(".config").exists());
}

/// No user's systemd runs in a test, so a script takes its commands, and systemd checks the units.
#[test]
fn the_schedule_is_a_valid_timer_whose_job_needs_no_environment() {
    let server = Server::start();
    let home = Home::new().has_clients(&[Client::Codex]).logged_in(&server.member("ada", &[]));
    let units = home.path().join(".config/systemd/user");
    let systemctl = home.path().join("bin/systemctl");
    assert_contains(home.plugyard(&["sync", "--schedule"]).failure(), "nothing is scheduled");
    assert_eq!(fs::read_dir(&units).unwrap().count(), 0);

    write_program(&systemctl, "#!/bin/sh\necho \"$@\" >> \"$HOME/asked\"\n");
    assert_contains(home.plugyard(&["sync", "--schedule", "5"]).ok(), "every 5 minutes");
    let mut verify = home.command("systemd-analyze");
    verify.env("XDG_RUNTIME_DIR", home.project()).args(["--user", "verify"]).arg(units.join("plugyard-sync.timer"));
    let verified = run(&mut verify);
    assert!(verified.succeeded && !verified.stderr.contains("plugyard-sync"), "{}", verified.stderr);

    server.admin.publish_default("everyone", &Plugin::new("notes", "1.0.0"));
    let service = fs::read_to_string(units.join("plugyard-sync.service")).unwrap();
    let job = service.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
    run(home.command("/bin/sh").env_clear().env("HOME", home.path()).args(["-c", job])).ok();
    assert_eq!(Client::Codex.loaded_skills(&home), ["notes:v1-0-0"]);

    home.plugyard(&["sync", "--unschedule"]).ok();
    assert_eq!(fs::read_dir(&units).unwrap().count(), 0);
    let asked =
        "--user daemon-reload\n--user enable --now plugyard-sync.timer\n--user disable --now plugyard-sync.timer\n";
    assert_eq!(fs::read_to_string(home.path().join("asked")).unwrap(), asked);
}
