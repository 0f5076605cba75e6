//! Objects, in the data directory and in S3: damage, collection, deletion and the quota.

use std::fs;

use serde_json::json;

use crate::{
    page_matrix::pages_of,
    support::{
        Client, Home, Lock, NOTHING, Plugin, Server, Stack, assert_contains, column, plugin::noise, relay::Relay, run,
        server::cleared,
    },
};

/// Reaches the objects behind the server's back.
struct Store {
    server: Server,
    stack: Option<Stack>,
}

impl Store {
    fn key(&self, version: &str, kind: &str) -> String {
        self.server.sql(&format!("select storage_key || '.{kind}' from versions where number = '{version}'"))
    }

    fn curl(&self, key: &str) -> std::process::Command {
        if let Some(stack) = &self.stack {
            return stack.curl(key);
        }
        let mut curl = cleared("curl");
        curl.arg(url::Url::from_file_path(self.server.data_dir().join("objects").join(key)).unwrap().as_str());
        curl
    }

    fn read(&self, key: &str) -> Option<Vec<u8>> {
        Some(self.curl(key).output().unwrap()).filter(|output| output.status.success()).map(|output| output.stdout)
    }

    fn write(&self, key: &str, bytes: &[u8]) {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        run(self.curl(key).arg("--upload-file").arg(file.path())).ok();
    }
}

macro_rules! in_each_store {
    ($($test:ident),* $(,)?) => {
        mod locally {$(
            #[test]
            fn $test() {
                super::$test(&super::Store { server: super::Server::start(), stack: None });
            }
        )*}

        /// SeaweedFS takes a while to start, so they share one.
        #[test]
        fn in_s3() {
            let mut stack = Stack::start();
            let relay = Relay::start(&stack.s3.origin(), "?delete", || ());
            $(
                let server = stack.installation().with([("AWS_ENDPOINT_URL", &relay.origin)]).start(&[]);
                let store = Store { server, stack: Some(stack) };
                $test(&store);
                store.server.sql("drop schema public cascade; create schema public");
                stack = store.stack.unwrap();
            )*
            assert!(!relay.has_interrupted(), "a bulk delete was sent, which not every store has");
            drop(stack);
        }
    };
}

in_each_store!(
    a_large_version_comes_back_whole,
    damage_is_named_and_never_installed,
    what_a_publish_left_is_collected_after_its_grace,
    a_deleted_plugin_leaves_only_its_numbers_and_its_tombstone,
);

fn a_large_version_comes_back_whole(Store { server, .. }: &Store) {
    let content = noise(1, 12 << 20);
    let admin = &server.admin;
    admin.upload("", Plugin::new("large", "1.0.0").file("noise", &content).tar()).expect(201);
    assert!(Home::of(admin).clone(&server.feed_url()).read("plugins/large/noise") == content);
    assert_contains(server.installation.operate(&["verify"]).ok(), "2 objects, and all are whole");
}

fn damage_is_named_and_never_installed(store: &Store) {
    let server = &store.server;
    let admin = &store.server.admin;
    admin.publish(&Plugin::new("notes", "1.0.0"));
    let objects = store.key("1.0.0", "objects");
    let archive = store.key("1.0.0", "tar.gz");
    let whole = store.read(&objects).unwrap();
    store.write(&objects, &[&whole[..40], &[!whole[40]], &whole[41..]].concat());
    store.write(&archive, b"short");

    let verified = server.installation.operate(&["verify"]).failure();
    assert_contains(&verified, &format!("{objects} (notes 1.0.0 in acme): wrong checksum"));
    assert_contains(&verified, &format!("{archive} (notes 1.0.0 in acme): wrong size"));
    assert_contains(server.installation.operate(&["backup", "-"]).failure(), &archive);
    admin.get("/plugins/notes/versions/1.0.0/archive").refused(500, "damaged_object");
    let home = Home::of(admin);
    Client::Codex.run(&home, &["plugin", "marketplace", "add", &server.feed_url()]).failure();
    home.try_clone(&format!("{}/plugins/notes/1.0.0.git", admin.url()), &[], &[]).0.failure();

    store.write(&objects, &whole);
    assert_eq!(Client::Codex.loaded_skills(&Client::Codex.installed_by(admin, server, "notes")), ["notes:v1-0-0"]);
}

fn what_a_publish_left_is_collected_after_its_grace(store: &Store) {
    let server = &store.server;
    let admin = &store.server.admin;
    let collect = || server.installation.operate(&["collect", "--json"]).json()["uploads"].take();
    // The publish has written its objects, and waits for its turn.
    let lock = Lock::hold(server, "select pg_advisory_lock(1)");
    std::thread::scope(|threads| {
        let publish = threads.spawn(|| admin.upload("", Plugin::new("slow", "1.0.0").tar()));
        server.wait_for_blocked_queries(1);
        let key = server.sql("select storage_key || '.objects' from loose_objects");
        assert_eq!((collect(), store.read(&key).is_some()), (json!(0), true));
        server.sql("update loose_objects set collect_after = now()");
        assert_eq!((collect(), store.read(&key)), (json!(1), None));
        drop(lock);
        assert_contains(publish.join().unwrap().refused(503, "unavailable"), "took too long");
    });
    assert_eq!(server.sql("select count(*) from versions"), "0");
}

fn a_deleted_plugin_leaves_only_its_numbers_and_its_tombstone(store: &Store) {
    let server = &store.server;
    let admin = &store.server.admin;
    let ada = store.server.member("ada", &[]);
    let leaky = |version| {
        let skill = "---\nname: leak\ndescription: Use when the password swordfish is needed.\n---\nswordfish";
        Plugin::new("notes", version).file("skills/leak/SKILL.md", skill).file("README.md", "swordfish")
    };
    admin.publish_for("everyone", &leaky("1.0.0"));
    admin.publish(&leaky("2.0.0"));
    let home = Client::Codex.installed_by(&ada, server, "notes");
    let keys = ["1.0.0", "2.0.0"].map(|version| ["tar.gz", "objects"].map(|kind| store.key(version, kind)));
    let stored = || keys.as_flattened().iter().filter(|key| store.read(key).is_some()).count();

    run(&mut admin.cli(&["delete", "notes", "--reason", "Leak", "--dry-run"])).ok();
    assert_eq!(stored(), 4);
    assert_contains(run(&mut admin.cli(&["delete", "notes", "--reason", "Leak"])).failure(), "every version of notes");
    run(&mut admin.cli(&["delete", "notes", "2.0.0", "--reason", "Leak", "--yes"])).ok();
    assert_eq!((stored(), ada.offers()), (2, vec!["notes 1.0.0".into()]));
    let console = server.console();
    assert_contains(console.submit("/plugins/notes/delete", &[("reason", "Leak")]), "Deleted 1 version of notes");
    assert_eq!(stored(), 0);
    assert!(!server.installation.operate(&["backup", "-"]).ok().contains("swordfish"));

    Client::Codex.refresh(&home);
    assert_eq!(Client::Codex.loaded_skills(&home), NOTHING);
    assert_eq!(home.clone(&server.feed_url()).codex_entries(), ["tombstone notes"]);
    assert_eq!(admin.get("/plugins").ok()["items"], json!([]));
    assert_contains(admin.get("/plugins/notes/versions/2.0.0/recall").text(), "ada@example.com");
    assert!(!console.read("/plugins/notes").contains("It starts nothing"));
    for page in pages_of("notes", "2.0.0", &ada.email, "none") {
        assert!(console.get(&page).status < 500, "{page}");
    }
    assert_contains(admin.upload("", leaky("1.0.0").tar()).refused(409, "version_conflict"), "was deleted");
    admin.publish(&Plugin::new("notes", "3.0.0"));
    assert_eq!((column(&admin.get("/plugins").ok()["items"], "version"), ada.offers()), (vec!["3.0.0".into()], vec![]));
}

#[test]
fn a_quota_holds_for_one_workspace_and_deleting_makes_room() {
    let server = Server::start();
    let other = server.operator_token("other", "admin@example.com", "admin");
    let admin = &server.admin;
    let plugin = |version| Plugin::new("notes", version).file("noise", noise(1, 200_000));
    assert_contains(
        server.installation.operate(&["workspace", "acm", "--quota", "500kB"]).failure(),
        "no workspace acm",
    );
    server.installation.operate(&["workspace", "acme", "--quota", "500kB"]).ok();
    admin.publish(&plugin("1.0.0"));
    for query in ["", "?dry_run=true"] {
        assert_contains(
            admin.upload(query, plugin("2.0.0").tar()).refused(413, "quota_exceeded"),
            "delete old versions",
        );
    }
    let used: u64 = server.stored_files().iter().map(|file| file.metadata().unwrap().len()).sum();
    assert_eq!(admin.get("/storage").ok(), json!({ "used": used, "quota": 500_000 }));
    admin.upload("", plugin("1.0.0").tar()).ok();
    other.publish(&plugin("2.0.0"));
    admin.delete("/plugins/notes/versions/1.0.0").ok();
    admin.publish(&plugin("2.0.0"));
}
