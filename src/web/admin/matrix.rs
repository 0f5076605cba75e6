//! Groups against plugins, as a grid of boxes.

use std::collections::BTreeSet;

use askama::Template;
use axum::{extract::Query, response::Response};
use serde::Deserialize;

use crate::{
    access::model::{Audience, Grant, STABLE, Target},
    platform::{error::Result, words::count},
    sharing::grants,
    web::{
        context::PageContext,
        filters,
        form::{Form, Question},
        frame::{Frame, show},
        pager::{ListQuery, Pager},
    },
};

const ROWS: usize = 40;
const COLUMNS: usize = 30;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Columns {
    groups: String,
    #[serde(deserialize_with = "crate::web::pager::lenient")]
    group_page: usize,
}

#[derive(Template)]
#[template(path = "admin/matrix.html")]
struct Matrix {
    frame: Frame,
    query: String,
    group_query: String,
    columns: Vec<String>,
    group_pager: Pager,
    rows: Vec<(String, Vec<Cell>)>,
    pager: Pager,
}

impl Matrix {
    /// As it is now, unless a form that failed or was cancelled had changed it.
    fn is_ticked(&self, plugin: &str, cell: &Cell) -> bool {
        let sent = |field| self.frame.ticked("/access", field, format!("{plugin} {}", cell.audience), cell.is_granted);
        if sent("is") == sent("was") { cell.is_granted } else { sent("is") }
    }
}

struct Cell {
    audience: String,
    is_granted: bool,
    /// Where they are not the usual ones.
    terms: String,
}

pub async fn page(
    context: PageContext,
    Query(list): Query<ListQuery>,
    Query(columns): Query<Columns>,
) -> Result<Response> {
    context.caller.may_audit("see this page")?;
    let snapshot = &context.caller.snapshot;
    let wanted = ListQuery { q: columns.groups, page: columns.group_page };
    let mut groups: Vec<_> = snapshot.groups.iter().filter(|(_, name)| wanted.matches(name)).collect();
    groups.sort_by_key(|(_, name)| name.to_lowercase());
    let (groups, group_pager) = wanted.page_of(groups, COLUMNS);
    let audiences = || [Audience::Everyone].into_iter().chain(groups.iter().map(|&(&id, _)| Audience::Group(id)));

    let plugins = snapshot.plugins.values().filter(|plugin| list.matches(plugin.name.as_str())).collect();
    let (plugins, pager) = list.page_of(plugins, ROWS);
    let rows = plugins.iter().map(|plugin| {
        let cells = audiences().map(|audience| {
            let grant = plugin.grant_to(audience).filter(|grant| grant.is_current(context.caller.now));
            let terms = grant.map(unusual_terms).unwrap_or_default();
            Cell { audience: snapshot.audience_name(audience), is_granted: grant.is_some(), terms }
        });
        (plugin.name.to_string(), cells.collect())
    });
    let rows = rows.collect();
    let columns = ["Everyone".into()].into_iter().chain(groups.iter().map(|&(_, name)| name.clone())).collect();
    let frame = Frame::new(&context, "Access").await?;
    show(&Matrix { frame, query: list.q, group_query: wanted.q, columns, group_pager, rows, pager })
}

fn unusual_terms(grant: &Grant) -> String {
    let target = match &grant.target {
        Target::Channel(channel) => (channel != STABLE).then(|| channel.clone()),
        Target::Pin(pin) => Some(pin.number.to_string()),
    };
    let until = grant.expires_at.map(|end| format!("until {}", end.date_naive()));
    [target, grant.is_default.then(|| "default".into()), until].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Only the boxes that the admin changed count, so another admin's changes meanwhile are kept.
pub async fn save(form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let cells = |name| form.fields.all(name).filter_map(|cell| cell.split_once(' ')).collect::<BTreeSet<_>>();
    let before = cells("was");
    let after = cells("is");
    let give = &after - &before;
    let take = &before - &after;
    let caller = form.cautious_caller_if(before != after);
    let listed = |verb: &str, cells: &BTreeSet<(&str, &str)>| {
        let cells: Vec<String> = cells.iter().map(|(plugin, audience)| format!("{plugin} ({audience})")).collect();
        if cells.is_empty() { String::new() } else { format!("{verb}: {}. ", cells.join(", ")) }
    };
    let summary = format!("{} made, {} taken back", count(give.len(), "grant"), take.len());
    let question = Question { is_destructive: !take.is_empty(), ..Question::new("Save these changes?", "Save") };
    let edited = grants::edit(form.context.snapshots(), &caller.as_admin()?, &give, &take).await;
    let view = form.context.here.split_once('?').map(|(_, query)| format!("?{query}")).unwrap_or_default();
    let outcome = edited.map(|()| format!("Saved: {summary}."));
    form.ask(
        &caller,
        question.because(listed("Share", &give) + &listed("Take back", &take)),
        &format!("/admin/access{view}"),
        outcome,
    )
    .await
}
