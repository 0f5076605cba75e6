//! A feed from a server that has just started, with its objects in an S3 bucket 50 ms away.

#[path = "../../tests/e2e/support/distant.rs"]
mod distant;

use std::{
    fs,
    net::TcpListener,
    path::Path,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use self::distant::DistantStore;
use crate::{
    Target, compare,
    content::{Plugin, Random},
    process::{Daemon, command},
    registry::{Registry, USUAL},
    wire::{median, milliseconds},
};

const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "bench"), ("AWS_SECRET_ACCESS_KEY", "for-the-bucket")];

pub fn cold_feed(folder: &Path) {
    let (_weed, port) = start_seaweedfs(&folder.join("s3"));
    let store = DistantStore::before(port, Duration::from_millis(50));
    let bucket = [("PLUGYARD_STORAGE", "s3://bench"), ("AWS_ENDPOINT_URL", &store.origin), ("AWS_ALLOW_HTTP", "true")];
    let variables = [&bucket[..], &KEYS].concat();
    let start = || Registry::start(&folder.join("registry"), USUAL, &variables);

    let registry = start();
    for number in 0..2 {
        registry.publish(&sharing_files(number));
    }
    // Or the next server would read the plugins for its search index too.
    registry.wait_for_index();
    drop(registry);
    let mut most_reads = 0;
    let took = median((0..5).map(|_| {
        let registry = start();
        let feed = registry.admin_feed();
        store.take_reads();
        let took = milliseconds(|| assert!(feed.fetch(&mut feed.connect()) > 4_000_000));
        most_reads = most_reads.max(store.take_reads().count);
        took
    }));
    let work = format!("Cold feed from S3 at 50 ms a read: two plugins of 700 files, in {most_reads} reads");
    compare(&work, " ms", took, ("limit", 2000.0), Target::AtMost(1.0));
}

/// 2.8 MB that do not compress. Every other file is the same in all of them.
fn sharing_files(number: usize) -> Plugin {
    let mut plugin = Plugin::sized(number, 0, 3, 1000);
    for file in 0..700 {
        let mut random = Random::new(if file % 2 == 0 { file } else { 1000 * (number + 1) + file });
        let content = (0..500).flat_map(|_| random.bits().to_le_bytes());
        plugin.files.insert(format!("data/{file:03}.bin"), content.collect());
    }
    plugin
}

/// Returns the port of its S3 service, once the bucket takes writes.
fn start_seaweedfs(folder: &Path) -> (Daemon, u16) {
    // Low ones, since it adds 10,000 to each for gRPC.
    let mut ports = (12_000..).filter(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok());
    let port = ports.next().unwrap();
    let mut weed = command("weed", folder);
    weed.envs(KEYS).args(["server", "-s3", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false"]);
    weed.args(["-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.minFreeSpace=50MiB"]);
    weed.args(["-s3.port.iceberg=0", &format!("-s3.port={port}")]);
    weed.args(["master", "filer", "volume"].iter().zip(ports).map(|(part, port)| format!("-{part}.port={port}")));
    let daemon = Daemon::start(&mut weed, port);

    fs::write(folder.join("probe"), [0; 1 << 16]).unwrap();
    let curl = |path: &str| {
        let mut curl = command("curl", folder);
        curl.args(["--fail", "--silent", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "bench:for-the-bucket"]);
        curl.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD", &format!("http://127.0.0.1:{port}/{path}")]);
        curl
    };
    until_it_succeeds(curl("bench").args(["--request", "PUT"]));
    // It makes its volumes at the first write, and holds up the next ones.
    for _ in 0..3 {
        until_it_succeeds(curl("bench/probe").args(["--upload-file", "probe"]));
    }
    (daemon, port)
}

fn until_it_succeeds(command: &mut Command) {
    let start = Instant::now();
    while !command.output().unwrap().status.success() {
        assert!(start.elapsed() < Duration::from_secs(120), "{command:?} keeps failing");
        thread::sleep(Duration::from_millis(200));
    }
}
