//! Stale machines, and members who never connected.

use std::collections::BTreeMap;

use askama::Template;
use axum::{extract::Query, response::Response};

use crate::{
    platform::error::Result,
    reports::machines::{self, Health, Machine, StaleAfter},
    web::{
        context::PageContext,
        export, filters,
        frame::{Frame, show},
        pager::{ListQuery, Pager},
    },
};

const ROWS: usize = 50;

#[derive(Template)]
#[template(path = "admin/machines.html")]
struct Machines {
    frame: Frame,
    stale_days: u16,
    tally: BTreeMap<Health, usize>,
    query: String,
    machines: Vec<Machine>,
    pager: Pager,
}

pub async fn page(
    context: PageContext,
    Query(stale_after): Query<StaleAfter>,
    Query(list): Query<ListQuery>,
) -> Result<Response> {
    let mut machines = machines::list(context.snapshots(), &context.caller, stale_after).await?;
    let mut tally = BTreeMap::new();
    machines.iter().for_each(|machine| *tally.entry(machine.health).or_default() += 1);
    machines.retain(|machine| list.matches(&machine.member));
    let (machines, pager) = list.page_of(machines, ROWS);
    let frame = Frame::new(&context, "Machines").await?;
    show(&Machines { frame, stale_days: stale_after.stale_days, tally, query: list.q, machines, pager })
}

pub async fn export(
    context: PageContext,
    Query(stale_after): Query<StaleAfter>,
    Query(list): Query<ListQuery>,
) -> Result<Response> {
    let mut machines = machines::list(context.snapshots(), &context.caller, stale_after).await?;
    machines.retain(|machine| list.matches(&machine.member));
    Ok(export::download(&format!("{}-machines", context.workspace()), machines::csv(&machines)))
}
