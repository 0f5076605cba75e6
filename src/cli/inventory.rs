//! `plugyard inventory`.

use anyhow::Result;
use reqwest::Method;

use super::{
    output::{Output, Text},
    time,
};
use crate::{
    api_client::ApiClient,
    platform::{
        paging::{MAX_SIZE, Page},
        words::{count, wire_name},
    },
    reports::inventory::{CAVEAT, ExposedRecipient, InventoryQuery, Occurrences},
};

#[derive(clap::Args)]
pub struct Search {
    #[command(flatten)]
    query: InventoryQuery,
    /// List the members and machines that were sent those versions
    #[arg(long)]
    sent: bool,
}

impl Search {
    pub fn run(self, client: &ApiClient, output: Output) -> Result<()> {
        let filter = match (&self.query.host, &self.query.package) {
            (Some(host), _) => ("host", host.as_str()),
            (_, Some(package)) => ("package", package.as_str()),
            _ => anyhow::bail!("give --host HOST or --package PACKAGE"),
        };
        if self.sent {
            output.show(&client.list(&["inventory", "recipients"], &[filter])?, recipients);
            return Ok(());
        }
        let read = |cursor: Option<String>| {
            let request = client.request(Method::GET, &["inventory"]).query(&[filter]);
            client.send::<Occurrences>(request.query(&[("limit", MAX_SIZE)]).query(&[("cursor", cursor)]))
        };
        let mut all = read(None)?;
        while let Some(cursor) = all.page.next.take() {
            let more = read(Some(cursor))?.page;
            all.page.items.extend(more.items);
            all.page.next = more.next;
        }
        output.show(&all, versions);
        Ok(())
    }
}

fn versions(text: &mut Text, found: &Occurrences) {
    let number = |number: Option<usize>| number.map_or("-".into(), |number| number.to_string());
    let rows = found.page.items.iter().map(|row| {
        [
            row.plugin.to_string(),
            row.version.to_string(),
            wire_name(row.state),
            row.value.clone(),
            row.place(),
            number(row.members),
            number(row.sent_to),
            number(row.machines),
        ]
    });
    let head = ["PLUGIN", "VERSION", "STATE", "NAMES", "WHERE", "GET IT NOW", "WERE SENT IT", "MACHINES"];
    text.table(head, rows, "No version that you can read names it.");
    if found.unread > 0 {
        text.line(format!("warning: the server has yet to read {}. Ask again later.", count(found.unread, "version")));
    }
    text.line(CAVEAT);
}

fn recipients(text: &mut Text, page: &Page<ExposedRecipient>) {
    let rows = page.items.iter().map(|ExposedRecipient { plugin, version, recipient }| {
        [
            recipient.member.clone(),
            recipient.token.clone().unwrap_or("a browser".into()),
            format!("{plugin} {version}"),
            time::show(recipient.last_sent_at),
            recipient.progress.in_words().into(),
        ]
    });
    let empty = "Nobody was sent a version that names it, of the plugins that you manage or audit.";
    text.table(["MEMBER", "TOKEN", "VERSION", "LAST SENT", "STATE"], rows, empty);
    text.line(CAVEAT);
}
