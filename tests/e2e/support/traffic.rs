//! Publishes and grant changes that go on while a test does something to the server.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use reqwest::{Method, blocking::RequestBuilder};
use serde_json::json;

use super::{Actor, Dice, Plugin, Server, column, plugin::noise};

const WRITERS: u64 = 3;
const LONGEST: Duration = Duration::from_secs(3600);

/// What the server has said that it did.
#[derive(Default)]
pub struct Acknowledged {
    /// Each with its plugin and its archive's checksum.
    pub versions: Vec<(String, String, String)>,
    /// Whether each plugin is shared. One whose last change got no answer may be either, and is left out.
    pub shared: BTreeMap<String, bool>,
    pub unanswered: usize,
}

pub fn during(admin: &Actor, disturb: impl FnOnce()) -> Acknowledged {
    let is_over = AtomicBool::new(false);
    let start = Instant::now();
    let goes_on = || !is_over.load(Ordering::Relaxed) && start.elapsed() < LONGEST;
    thread::scope(|threads| {
        let writers = Vec::from_iter((0..WRITERS).map(|writer| threads.spawn(move || write(admin, writer, goes_on))));
        let disturbed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(disturb));
        is_over.store(true, Ordering::Relaxed);
        disturbed.unwrap();
        let mut all = Acknowledged::default();
        for own in writers.into_iter().map(|writer| writer.join().unwrap()) {
            all.versions.extend(own.versions);
            all.shared.extend(own.shared);
            all.unanswered += own.unanswered;
        }
        all
    })
}

fn write(admin: &Actor, writer: u64, goes_on: impl Fn() -> bool) -> Acknowledged {
    let mut dice = Dice(writer);
    let mut done = Acknowledged::default();
    let answer = |request: RequestBuilder| {
        let answer = request.send().ok().inspect(|answer| assert_ne!(answer.status(), 401));
        let answer = answer
            .filter(|answer| answer.status().is_success())
            .and_then(|answer| answer.json::<serde_json::Value>().ok());
        thread::sleep(Duration::from_millis(if answer.is_some() { 0 } else { 50 }));
        answer
    };
    for step in (1..).take_while(|_| goes_on()) {
        let name = format!("load-{writer}-{}", step / 3);
        let version = format!("{step}.0.0");
        let plugin = Plugin::new(&name, &version).file("noise", noise(step, dice.below(100_000)));
        let Some(published) = answer(admin.api(Method::POST, "/plugins").body(plugin.tar())) else {
            done.unanswered += 1;
            continue;
        };
        done.versions.push((name.clone(), version, published["sha256"].as_str().unwrap().into()));
        let (method, shares) = [(Method::PUT, true), (Method::DELETE, false)][dice.below(2)].clone();
        match answer(admin.api(method, &format!("/plugins/{name}/grants/group:load"))) {
            Some(_) => done.shared.insert(name, shares),
            None => done.shared.remove(&name),
        };
    }
    done
}

impl Acknowledged {
    pub fn assert_is_in(&self, server: &Server) {
        let stored = server.sql("select name, number, archive_sha256 from versions join plugins p on p.id = plugin_id");
        for (name, version, sha256) in &self.versions {
            assert!(stored.contains(&format!("{name}|{version}|{sha256}")), "{name} {version} is lost");
        }
        for (name, &is_shared) in &self.shared {
            let audiences = column(&server.admin.get(&format!("/plugins/{name}/grants")).ok()["items"], "audience");
            assert_eq!(audiences.len(), usize::from(is_shared), "{name}");
        }
    }
}

/// No write of the traffic is half there.
pub fn assert_whole(server: &Server) {
    let audited = |action: &str| format!("(select count(*) from audit_entries where action = '{action}')");
    let halves = [
        format!("select count(*) - {} from versions", audited("version.publish")),
        "select count(*) from versions v where not exists (select from channel_moves where version_id = v.id)".into(),
        "select count(*) from plugins p where not exists (select from versions where plugin_id = p.id)".into(),
        "select count(*) from plugins p where not exists (select from maintainers where plugin_id = p.id)
            and not exists (select from versions where plugin_id = p.id and mirror is not null)"
            .into(),
        "select count(*) from plugins p where exists (select from grants where plugin_id = p.id) <> coalesce((
            select action = 'grant.put' from audit_entries where subject = p.name and action like 'grant.%' order by id desc limit 1
         ), false)"
            .into(),
    ];
    halves.iter().for_each(|query| assert_eq!(server.sql(query), "0", "{query}"));
    assert_eq!(server.installation.operate(&["verify", "--json"]).json()["damaged"], json!([]));
}
