//! At the usual size: polls, fetches and publishing, against the peers.

use std::{path::Path, thread, time::Duration};

use crate::{
    Target::{AtLeast, AtMost, Unset},
    compare,
    content::Plugin,
    peers::{Gitea, Nginx},
    process::git,
    registry::Registry,
    wire::{Connection, Remote, in_turns, milliseconds, rate, rate_of_each},
};

/// Of a plugin that everyone gets.
const MEDIAN: usize = 10;

/// Remotes that take turns, each with the answer that it must give.
struct Load<T>(Vec<(Remote, T)>);

impl<T: Sync> Load<T> {
    fn new(remotes: impl IntoIterator<Item = Remote>, work: fn(&Remote, &mut Connection) -> T) -> Self {
        Self(remotes.into_iter().map(|remote| (remote.clone(), work(&remote, &mut remote.connect()))).collect())
    }

    fn rate(&self, reconnects: bool, is_right: fn(&Remote, &mut Connection, &T) -> bool) -> f64 {
        rate(self.0[0].0.port, 2, |number, connection| {
            let (remote, expected) = &self.0[number % self.0.len()];
            let connection = if reconnects { connection.again(remote.port) } else { connection };
            assert!(is_right(remote, connection, expected));
        })
    }
}

pub fn polls_and_fetches(registry: &Registry, gitea: &Gitea, nginx: &Nginx) {
    let feeds = registry.feeds();
    let views = registry.size.views();
    let member = |number: usize| format!("member-{number}");
    let first_fetches = |remotes: &[Remote]| {
        rate_of_each(registry.port, remotes.len(), |number, connection| {
            remotes[number].fetch(connection.again(registry.port));
        })
    };
    // Each of Gitea and git http-backend gets one member's view, since they cannot give two.
    let hosted = |name: &str, checkout: &Path| [vec![gitea.push(checkout, name)], vec![nginx.host(checkout, name)]];
    (0..views).for_each(|view| nginx.copy(&feeds[view], &view.to_string()));
    let files =
        (0..feeds.len()).map(|number| Remote::files(nginx.port, &(number % views).to_string(), &member(number)));
    let [in_gitea, in_backend] = hosted("feed", &registry.checkout("member-0", "/acme.git"));
    let remotes = [feeds.clone(), files.collect(), in_gitea, in_backend];

    let polls_right =
        |remote: &Remote, connection: &mut Connection, commit: &String| remote.poll(connection) == *commit;
    // Git frames a pack a little differently each time.
    let fetches_whole = |remote: &Remote, connection: &mut Connection, length: &usize| {
        remote.fetch(connection).abs_diff(*length) <= length / 100
    };
    let polls = remotes.clone().map(|remotes| Load::new(remotes, Remote::poll));
    assert!(polls[0].0.iter().zip(&polls[1].0).all(|(ours, copy)| ours.1 == copy.1));
    let [ours, file, by_gitea, by_backend] = in_turns(3, |_| polls.each_ref().map(|load| load.rate(true, polls_right)));
    compare("Poll, nothing changed", "/s", ours, ("Gitea", by_gitea), AtLeast(100.0));
    compare("", "/s", ours, ("git http-backend", by_backend), Unset);
    compare("", "/s", ours, ("nginx", file), AtLeast(0.6));
    let [ours, file] = in_turns(3, |_| [0, 1].map(|at| polls[at].rate(false, polls_right)));
    compare("The same on kept connections", "/s", ours, ("nginx", file), AtLeast(0.75));

    let fetches = |work: &str, remotes: [Vec<Remote>; 4], target_of_first| {
        let first = first_fetches(&remotes[0][views..]);
        let loads = remotes.map(|remotes| Load::new(remotes, Remote::fetch));
        let [ours, file, by_gitea, by_backend] =
            in_turns(3, |_| loads.each_ref().map(|load| load.rate(true, fetches_whole)));
        let work = format!("{work}, {} kB", loads[0].0[0].1 / 1000);
        compare(&work, "/s", ours, ("nginx", file), AtLeast(0.6));
        compare("", "/s", ours, ("Gitea", by_gitea), Unset);
        compare("", "/s", ours, ("git http-backend", by_backend), Unset);
        compare("The same, each token's first, which is put on record", "/s", first, ("nginx", file), target_of_first);
    };
    fetches("Fetch of a warm feed", remotes, Unset);

    registry.publish(&Plugin::sized(MEDIAN, 1, 7, 32_000));
    let path = format!("/acme/plugins/plugin-{MEDIAN}/1.1.0.git");
    let linked: Vec<Remote> =
        (0..feeds.len()).map(|number| Remote::git(registry.port, &path, &member(number))).collect();
    nginx.copy(&linked[0], "linked");
    let [in_gitea, in_backend] = hosted("linked", &registry.checkout("member-0", &path));
    // Gitea goes on working after a push, on the cores that the first fetches need.
    thread::sleep(Duration::from_secs(2));
    fetches(
        "Fetch of one linked plugin",
        [linked, vec![Remote::files(nginx.port, "linked", "any")], in_gitea, in_backend],
        AtLeast(0.5),
    );
}

pub fn publishing(registry: &Registry, gitea: &Gitea) {
    let checkout = registry.checkout("member-0", "/acme.git");
    let feed = registry.feed("member-0");
    gitea.push(&checkout, "published");
    let [ours, pushed] = in_turns(9, |round| {
        let plugin = Plugin::sized(MEDIAN, 2 + round, 7, 32_000);
        let folder = checkout.join("plugins").join(&plugin.name);
        plugin.write_to(&folder);
        git(&checkout, &["add", "--all"]);
        git(&checkout, &["commit", "--message=Release"]);
        let before = feed.poll(&mut feed.connect());
        let publish = || {
            registry.publish_folder(&folder);
            assert_ne!(feed.poll(&mut feed.connect()), before);
        };
        [milliseconds(publish), milliseconds(|| gitea.push(&checkout, "published"))]
    });
    compare(
        "Publish of a median plugin, until a feed has it",
        " ms",
        ours,
        ("`git push` to Gitea", pushed),
        AtMost(0.5),
    );
}
