//! Bills of materials and signed statements, judged by CycloneDX's own library and by cosign.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::support::{
    Home, Plugin, Server, assert_contains, column, input, run,
    server::{cleared, plugyard},
};

const VALIDATE: &str = "\
import sys
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
sys.exit(JsonStrictValidator(SchemaVersion.V1_6).validate_str(sys.stdin.read()))";

#[test]
fn a_bill_of_materials_is_valid_against_the_official_schema() {
    let server = Server::start();
    let manifest = json!({ "name": "notes", "version": "1.0.0", "license": "Ask us", "dependencies": ["lint"] });
    let text =
        "Run `npx @acme/tool@1.2.3`, `uvx ruff` and `docker run ghcr.io/acme/db:16`. See https://docs.example/a.";
    server.admin.publish(&Plugin::default().json(".claude-plugin/plugin.json", manifest).skill_about(
        "go",
        "Use to go.",
        text,
    ));
    let sbom = run(&mut server.admin.cli(&["sbom", "notes"])).json();
    let validate = |sbom: &Value| run(cleared("python3").args(["-c", VALIDATE]).stdin(input(&sbom.to_string())));
    validate(&sbom).ok();
    assert_eq!(column(&sbom["components"], "name"), ["acme/db", "@acme/tool", "ruff", "lint"]);
    assert_eq!(column(&sbom["services"], "name"), ["docs.example", "ghcr.io"]);

    let mut broken = sbom;
    broken["components"][0]["type"] = "plugin".into();
    validate(&broken).failure();
}

#[test]
fn cosign_and_verify_accept_what_was_signed_and_nothing_else() {
    let server = Server::start();
    let admin = &server.admin;
    admin.patch("", json!({ "review": "all" })).ok();
    admin.add_member("builder", "publisher", "publish").publish(&Plugin::new("notes", "1.0.0"));
    admin.get("/plugins/notes/versions/1.0.0/attestation").refused(409, "version_unavailable");
    admin.post("/plugins/notes/versions/1.0.0/approve", ()).ok();
    admin.share("notes", "everyone");

    let home = Home::new();
    let folder = home.project();
    let online = |arguments: &[&str]| run(admin.cli(arguments).current_dir(&folder));
    let save = |file: &str, arguments: &[&str]| fs::write(folder.join(file), online(arguments).ok()).unwrap();
    online(&["download", "notes"]).ok();
    assert_contains(online(&["download", "notes"]).failure(), "exists");
    save("key.pem", &["signing-key"]);
    save("notes.json", &["attestation", "notes", "1.0.0"]);
    let envelope: Value = serde_json::from_slice(&fs::read(folder.join("notes.json")).unwrap()).unwrap();
    let statement: Value =
        serde_json::from_slice(&BASE64_STANDARD.decode(envelope["payload"].as_str().unwrap()).unwrap()).unwrap();
    assert_eq!(
        [&statement["predicate"]["publisher"], &statement["predicate"]["approver"]],
        ["builder", "admin@example.com"]
    );

    let cosign = |key: &str, archive: &str| {
        let mut cosign = home.command("cosign");
        cosign.args(["verify-blob-attestation", "--key", key, "--signature", "notes.json"]);
        cosign.args([
            "--type",
            "urn:plugyard:attestation:build:v1",
            "--insecure-ignore-tlog",
            "--new-bundle-format=false",
        ]);
        run(cosign.arg(archive))
    };
    let offline = |arguments: &[&str]| run(plugyard().arg("verify").args(arguments).current_dir(&folder));
    cosign("key.pem", "notes-1.0.0.tar.gz").ok();
    offline(&["notes-1.0.0.tar.gz", "--attestation", "notes.json", "--key", "key.pem"]).ok();
    fs::write(folder.join("other.tar.gz"), Plugin::new("notes", "1.0.0").file("extra", "").tar_gz()).unwrap();
    cosign("key.pem", "other.tar.gz").failure();
    offline(&["other.tar.gz", "--attestation", "notes.json", "--key", "key.pem"]).failure();

    online(&["export", "out"]).ok();
    assert_contains(offline(&["out", "--key", "key.pem"]).ok(), "verified  notes 1.0.0");
    let rival = folder.join("out/marketplace.json");
    fs::write(&rival, "{}").unwrap();
    assert_contains(offline(&["out", "--key", "key.pem"]).failure(), "no export writes");
    fs::remove_file(rival).unwrap();
    let added = folder.join("out/plugins/notes/hooks.json");
    fs::write(&added, "{}").unwrap();
    assert_contains(offline(&["out", "--key", "key.pem"]).failure(), "not those that were signed");
    fs::remove_file(added).unwrap();
    let listing = folder.join("out/.claude-plugin/marketplace.json");
    let exported = fs::read_to_string(&listing).unwrap();
    fs::write(&listing, exported.replace("\"version\"", "\"monitors\": [], \"version\"")).unwrap();
    assert_contains(offline(&["out", "--key", "key.pem"]).failure(), "monitors");
    fs::write(&listing, exported).unwrap();

    // After a rotation the former key still verifies what it signed, until it is revoked.
    server.installation.operate(&["rotate-signing-key"]).ok();
    save("new.pem", &["signing-key"]);
    cosign("new.pem", "notes-1.0.0.tar.gz").failure();
    online(&["verify", "out"]).ok();
    server.installation.operate(&["rotate-signing-key", "--revoke"]).ok();
    assert_contains(online(&["verify", "out"]).failure(), "none of the keys");
    save("new.pem", &["signing-key"]);
    save("notes.json", &["attestation", "notes"]);
    cosign("new.pem", "notes-1.0.0.tar.gz").ok();
}
