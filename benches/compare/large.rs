//! At the large size: polls during changes, cold views, pages and memory.

use std::{
    sync::{
        Barrier,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use reqwest::Method;

use crate::{
    Target::{AtLeast, AtMost, Unset},
    compare,
    content::{self, Plugin},
    peers::Gitea,
    registry::Registry,
    wire::{Connection, in_turns, milliseconds, rate, rate_of_each},
};

pub fn cold_views(registry: &Registry, gitea: &Gitea) {
    registry.feed("member-0").fetch(&mut Connection::to(registry.port));
    let [ours, theirs] = in_turns(5, |round| {
        let member = format!("fresh-{round}");
        let ours = milliseconds(|| registry.feed(&member).fetch(&mut Connection::to(registry.port)));
        let hosted = gitea.push(&registry.checkout(&member, "/acme.git"), &member);
        // Gitea goes on working after a push.
        thread::sleep(Duration::from_secs(2));
        [ours, milliseconds(|| hosted.fetch(&mut hosted.connect()))]
    });
    compare("First fetch of a new view of 1,000 plugins", " ms", ours, ("Gitea", theirs), AtMost(1.0));
}

pub fn polls_during_changes(registry: &Registry) {
    let feeds = registry.feeds();
    let port = registry.port;
    let poll =
        |number: usize, connection: &mut Connection| drop(feeds[number % feeds.len()].poll(connection.again(port)));
    let first = rate_of_each(port, feeds.len(), poll);
    let quiet = rate(port, 10, poll);
    let before = feeds[0].poll(&mut feeds[0].connect());

    // Publishes and grants take turns. As among all plugins, one publish in ten is for everyone, and changes every view.
    let change = |second: usize| match (second / 2, second % 2) {
        (turn, 0) => registry.publish(&Plugin::numbered(100 + turn, 1)),
        (turn, _) => {
            let method = if turn % 2 == 0 { Method::PUT } else { Method::DELETE };
            registry.call(
                method,
                &format!("/plugins/plugin-{}/grants/group:group-{}", 1 + turn / 2 * 10, 250 + turn / 2),
                Vec::new(),
            );
        }
    };
    let (busy, late) = while_each_second(change, || rate(port, 40, poll));
    assert!(late < 2, "the changes fell {late} seconds behind");
    assert_ne!(feeds[0].poll(&mut feeds[0].connect()), before);
    compare("Polls, large, with a publish or grant every second", "/s", busy, ("quiet", quiet), AtLeast(0.5));
    let for_everyone = |second: usize| registry.publish(&Plugin::numbered(200 + 10 * second, 1));
    let (worst, _) = while_each_second(for_everyone, || rate(port, 10, poll));
    compare("The same, if each is a publish to everyone", "/s", worst, ("quiet", quiet), AtLeast(0.4));
    compare("The same, each member's first ever", "/s", first, ("quiet", quiet), Unset);
}

/// Also returns by how many seconds the changes fell behind.
fn while_each_second(change: impl Fn(usize) + Sync, measure: impl FnOnce() -> f64) -> (f64, u64) {
    let start = Instant::now();
    let is_over = AtomicBool::new(false);
    thread::scope(|threads| {
        let changes = threads.spawn(|| {
            let seconds = (0..120).take_while(|_| !is_over.load(Ordering::Relaxed)).inspect(|&second| {
                change(second);
                thread::sleep(Duration::from_secs(second as u64 + 1).saturating_sub(start.elapsed()));
            });
            let made = seconds.count() as u64;
            start.elapsed().as_secs().saturating_sub(made)
        });
        let measured = measure();
        is_over.store(true, Ordering::Relaxed);
        (measured, changes.join().unwrap())
    })
}

pub fn pages(large: &Registry, usual: &Registry) {
    type PathInRound = fn(usize) -> String;
    let pages: [(&str, PathInRound, &str); 3] = [
        ("Catalog", |_| String::new(), "plugin-"),
        ("Search", |round| format!("?q={}", content::word(20 + round % 100)), "Plugins"),
        ("Plugin page", |round| format!("/plugins/plugin-{}", round % 50 * 10), "Install"),
    ];
    for (at, (page, path, expected)) in pages.into_iter().enumerate() {
        for (who, is_admin) in [("members in turn", false), ("an admin", true)] {
            let mut connections = [large, usual].map(|registry| Connection::to(registry.port));
            let [at_large, at_usual] = in_turns(300, |round| {
                let session =
                    if is_admin { "admin@example.com".into() } else { format!("member-{}", 300 * at + round) };
                let head = format!(
                    "GET /acme{} HTTP/1.1\r\nHost: x\r\nAccept: text/html\r\nCookie: plugyard_acme={session}\r\n",
                    path(round)
                );
                connections.each_mut().map(|connection| {
                    let took = milliseconds(|| assert_eq!(connection.ask(&head, ""), 200));
                    assert!(String::from_utf8_lossy(&connection.body).contains(expected));
                    took
                })
            });
            compare(&format!("{page}, large, for {who}"), " ms", at_large, ("usual size", at_usual), AtMost(2.0));
        }
    }
}

/// Returns the peak of the server's whole life, in MiB.
pub fn memory_under_load(registry: &Registry) -> f64 {
    let feeds = registry.feeds();
    let ready = Barrier::new(204);
    let is_over = AtomicBool::new(false);
    let end = Instant::now() + Duration::from_secs(180);
    thread::scope(|threads| {
        let feeds = &feeds;
        let ready = &ready;
        let is_over = &is_over;
        for reader in 0..200 {
            threads.spawn(move || {
                ready.wait();
                let mut connection = Connection::to(registry.port);
                connection.pause = Duration::from_millis(if reader % 4 == 0 { 100 } else { 0 });
                for feed in feeds.iter().skip(reader).step_by(200).cycle() {
                    feed.fetch(connection.again(registry.port));
                    if is_over.load(Ordering::Relaxed) || Instant::now() > end {
                        break;
                    }
                }
            });
        }
        let upload = |number: usize| {
            threads.spawn(move || {
                let archive = Plugin::huge(1_000_000 + number).tar();
                ready.wait();
                registry.call(Method::POST, "/plugins", archive);
            })
        };
        [0, 1, 2, 3].map(upload).into_iter().for_each(|upload| upload.join().unwrap());
        is_over.store(true, Ordering::Relaxed);
    });
    registry.daemon.mebibytes("VmHWM")
}
