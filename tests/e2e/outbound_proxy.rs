//! Outside requests through a real proxy, tinyproxy. Every target is a peer of the test's own.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
};

use nix::sys::signal::Signal;
use regex::Regex;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    Installation, Server, assert_contains,
    daemon::{Daemon, free_port},
    proxy::Proxy,
    receiver::Receiver,
    run,
    server::{cleared, plugyard},
    stack::{SETTINGS, compose_config},
};

struct Tinyproxy {
    daemon: Daemon,
    folder: TempDir,
}

impl Tinyproxy {
    /// It wants a password, and refuses names under `.invalid` without looking them up.
    fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let port = free_port();
        let settings = format!(
            "Port {port}\nListen 127.0.0.1\nBasicAuth plugyard sesame\nLogLevel Connect\nLogFile \"log\"\nFilter \"filter\"\n"
        );
        fs::write(folder.path().join("settings"), settings).unwrap();
        fs::write(folder.path().join("filter"), "invalid\n").unwrap();
        let mut tinyproxy = cleared("tinyproxy");
        tinyproxy.args(["-d", "-c", "settings"]).current_dir(&folder);
        Self { daemon: Daemon::start(tinyproxy, port, Signal::SIGKILL), folder }
    }

    fn installation(&self) -> Installation {
        let url = format!("http://plugyard:sesame@127.0.0.1:{}", self.daemon.port);
        Installation::new().with([("PLUGYARD_OUTBOUND_PROXY", url)])
    }

    /// Each as its method and target.
    fn requests(&self) -> Vec<String> {
        let log = fs::read_to_string(self.folder.path().join("log")).unwrap();
        let request = Regex::new(r"Request \(file descriptor \d+\): (\S+ \S+)").unwrap();
        request.captures_iter(&log).map(|found| found[1].into()).collect()
    }
}

fn add_and_test(server: &Server, url: &str) -> Value {
    let id = server.admin.post("/webhooks", json!({ "url": url })).expect(201)["id"].take();
    server.admin.post(&format!("/webhooks/{id}/test"), ()).ok()
}

#[test]
fn webhooks_and_sign_on_go_through_the_proxy() {
    let proxy = Tinyproxy::start();
    let certificates = Proxy::new();
    let plain = Receiver::start();
    let secure = Receiver::start_with(
        json!({ "certificateFile": certificates.file("server.pem"), "keyFile": certificates.file("server.key") }),
    );
    let settings = json!({ "people": "unused", "redirectUri": "http://127.0.0.1/unused", "secret": "unused" });
    let provider = Daemon::of_script("provider.js", settings);
    let installation = proxy.installation().with([("SSL_CERT_FILE", certificates.file("ca.pem").display())]);
    let server = installation.start(&["--allowed-targets", "127.0.0.1"]);

    let tunnel = format!("127.0.0.1:{}", secure.daemon.port);
    assert_eq!(add_and_test(&server, &format!("https://{tunnel}/hush-hush"))["delivered"], true);
    assert_eq!(add_and_test(&server, &format!("http://localhost:{}/named", plain.daemon.port))["delivered"], true);
    let moved = add_and_test(&server, &format!("{}/moved", plain.daemon.origin()));
    assert_contains(moved["outcome"].as_str().unwrap(), "no redirect is followed");
    server.admin.put("/sso", json!({ "issuer": provider.origin(), "client_id": "plugyard" })).ok();
    assert_eq!(
        proxy.requests(),
        [
            format!("CONNECT {tunnel}"),
            // By the address that was judged, so that the name cannot lead the proxy elsewhere.
            format!("POST {}/named", plain.daemon.origin()),
            format!("POST {}/moved", plain.daemon.origin()),
            format!("GET {}/.well-known/openid-configuration", provider.origin()),
            format!("GET {}/jwks", provider.origin()),
        ]
    );
    assert!(!server.log().contains("sesame"));
}

/// Like tinyproxy, it takes one request a connection and does not say so. It hangs up as late as it can.
fn answer_once(mut connection: TcpStream) {
    let mut request = BufReader::new(&connection);
    let head: Vec<_> = request.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    request.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
    connection.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
    let _next_request = connection.read(&mut [0]);
}

#[test]
fn no_request_is_lost_to_a_peer_that_answers_once_a_connection() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let peer = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for connection in listener.incoming() {
            thread::spawn(|| answer_once(connection.unwrap()));
        }
    });

    // As the target, and then as the proxy too.
    for proxy in ["", peer.as_str()] {
        let installation = Installation::new().with([("PLUGYARD_OUTBOUND_PROXY", proxy)]);
        let server = installation.start(&["--allowed-targets", "127.0.0.1"]);
        let id = server.admin.post("/webhooks", json!({ "url": peer })).expect(201)["id"].take();
        for _ in 0..3 {
            let sent = server.admin.post(&format!("/webhooks/{id}/test"), ()).ok();
            assert_eq!(sent["delivered"], true, "{sent}");
        }
    }
}

#[test]
fn the_guard_holds_behind_the_proxy() {
    let proxy = Tinyproxy::start();
    let receiver = Receiver::start();
    let port = receiver.daemon.port;
    let installation = proxy.installation();
    let urls = ["http://127.0.0.1", "http://localhost", "https://localhost"].map(|start| format!("{start}:{port}"));
    let mut server = installation.start(&["--allowed-targets", "127.0.0.1,::1", "--no-proxy", "localhost,127.0.0.0/8"]);
    let delivered = urls.each_ref().map(|url| add_and_test(&server, url)["delivered"].take());
    assert_eq!(delivered, [true, true, false]);

    // Neither the proxy's own address nor trust in its look-ups opens loopback.
    server.stop(Signal::SIGTERM);
    let server =
        installation.serve("127.0.0.1:0", &["--proxy-resolves", "localhost,chat.invalid"], &server.admin.token);
    for (url, id) in urls.iter().zip(1..) {
        let saved = server.admin.post(&format!("/webhooks/{id}/test"), ()).ok();
        assert_contains(saved["outcome"].as_str().unwrap(), "--allowed-targets");
        server.admin.post("/webhooks", json!({ "url": url })).refused(422, "target_refused");
        server.admin.put("/sso", json!({ "issuer": url, "client_id": "a" })).refused(422, "target_refused");
    }
    assert_contains(add_and_test(&server, "https://inside.invalid/")["outcome"].as_str().unwrap(), "--proxy-resolves");
    assert_contains(add_and_test(&server, "http://hooks.chat.invalid/")["outcome"].as_str().unwrap(), "not known");
    add_and_test(&server, "https://hooks.chat.invalid/");
    assert_eq!(proxy.requests(), ["CONNECT hooks.chat.invalid:443"]);
    assert_eq!(receiver.received(2).len(), 2);
}

#[test]
fn the_compose_file_passes_on_every_setting_that_the_container_does_not_fix() {
    let fixed = ["LISTEN", "DATA_DIR", "DATABASE_URL", "POSTGRES_BIN", "STORAGE"];
    let help = run(plugyard().args(["serve", "--help"])).ok();
    let variable = Regex::new(r"\[env:\s+PLUGYARD_(\w+)").unwrap();
    let names = variable.captures_iter(&help).map(|found| found[1].to_owned());
    let names: Vec<_> =
        names.filter(|name| !fixed.contains(&name.as_str())).map(|name| format!("PLUGYARD_{name}")).collect();
    assert!(names.contains(&"PLUGYARD_OUTBOUND_PROXY".into()), "{names:?}");

    let config = run(compose_config().envs(SETTINGS).envs(names.iter().map(|name| (name, "given")))).json();
    for name in names {
        assert_eq!(config["services"]["plugyard"]["environment"][&name], "given", "add {name} to docker-compose.yml");
    }
}
