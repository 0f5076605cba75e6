//! What the manual and the site tell a newcomer to type is typed here.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    os::unix::fs::{OpenOptionsExt, symlink},
    process::Stdio,
};

use nix::{
    fcntl::OFlag,
    pty::{self, PtyMaster},
};
use regex::Regex;

use crate::support::{Client, Home, Plugin, Server, Visitor, project_path, run, server::plugyard};

/// Its two ends: what a person sees, and what a program is given.
fn terminal() -> (PtyMaster, File) {
    let screen = pty::posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
    pty::unlockpt(&screen).unwrap();
    let terminal = File::options()
        .read(true)
        .write(true)
        .custom_flags(OFlag::O_NOCTTY.bits())
        .open(pty::ptsname_r(&screen).unwrap());
    (screen, terminal.unwrap())
}

/// Runs every command of a page, and approves each login in the reader's browser.
fn follow(page: &str, home: &Home, url: &str, browser: &Visitor) {
    let text = fs::read_to_string(project_path(&format!("docs/first-steps-{page}.md"))).unwrap();
    let blocks = text.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
    let lines = Vec::from_iter(blocks.flat_map(str::lines));
    assert!(lines.len() > 3, "{page} has lost its commands");
    for line in lines {
        let words = shlex::split(&line.replace("https://plugins.example.com/acme", url)).unwrap();
        assert_eq!(words[0], "plugyard");
        let mut command = home.plugyard_command(&[]);
        command.args(&words[1..]);
        if words[1] == "try" {
            // There is no terminal for the client to take over.
            command.args(["--", "-p", "/usage"]);
        }
        let (screen, terminal) = terminal();
        let mut child =
            command.stdin(terminal.try_clone().unwrap()).stderr(terminal).stdout(Stdio::null()).spawn().unwrap();
        // The screen ends when nobody holds its terminal.
        drop(command);
        let mut said = String::new();
        for heard in BufReader::new(screen).lines().map_while(Result::ok) {
            if let Some((_, code)) = heard.split_once("/device?code=") {
                browser.submit("/device", &[("code", code), ("approve", "true")]);
            }
            said += &heard;
        }
        assert!(child.wait().unwrap().success(), "{line}: {said}");
    }
}

#[test]
fn the_first_steps_work_as_written() {
    let server = Server::start();
    let url = server.admin.url();
    let console = server.console();
    let [ada, bo] = ["ada", "bo"].map(|name| Visitor::joining(&console.link_for(&server.member(name, &[]).email)));
    let [admins, adas, bos] = [(); 3].map(|()| Home::new());
    symlink(project_path("examples"), admins.project().join("examples")).unwrap();

    follow("admin", &admins, &url, &console);
    follow("engineer", &adas, &url, &ada);
    follow("author", &adas, &url, &ada);
    follow("engineer", &bos, &url, &bo);
    bos.plugyard(&["install", "recap"]).ok();
    for client in [Client::Codex, Client::Claude] {
        assert_eq!(client.loaded_skills(&bos), ["recap:recap", "release-notes:release-notes"]);
    }
}

#[test]
fn the_install_commands_of_a_plugins_page_work_as_shown() {
    let server = Server::start();
    server.admin.publish_for("everyone", &Plugin::new("notes", "1.0.0"));
    let console = server.console();
    let home = Home::new();
    home.paste("sh", &console.paste("")).ok();

    let page = console.get("/plugins/notes").text();
    let shown = Regex::new(r"(?s)<pre[^>]*>(?:<code>)?((?:codex|claude) .*?)</").unwrap();
    for command in shown.captures_iter(&page) {
        home.paste("sh", &command[1].replace("&#38;", "&")).ok();
    }
    for client in [Client::Codex, Client::Claude] {
        assert_eq!(client.loaded_skills(&home), ["notes:v1-0-0"]);
    }
}

#[test]
fn the_command_reference_is_current() {
    let written = fs::read_to_string(project_path("docs/commands.md")).unwrap();
    assert!(run(plugyard().arg("reference")).ok() == written, "run: plugyard reference > docs/commands.md");
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let docs = fs::read_dir(project_path("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.chain(["README.md", "CONTRIBUTING.md"].map(project_path));
    let mut broken = Vec::new();
    for page in pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_anchor =
                |anchor: regex::Match| anchors(&fs::read_to_string(&target).unwrap()).contains(&anchor.as_str().into());
            if !target.exists() || !found.get(2).is_none_or(has_anchor) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

/// As GitHub names them.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let is_kept = |c: &char| c.is_alphanumeric() || "-_".contains(*c);
    headings.map(|heading| heading.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect()).collect()
}
