//! Which version of a plugin each machine last fetched.

use askama::Template;
use axum::{
    extract::{Path, Query},
    response::Response,
};

use super::{Address, Head};
use crate::{
    access::model::VersionState,
    package::version::VersionNumber,
    platform::error::Result,
    reports::adoption::{self, Adoption, MachineVersion, VersionCount},
    web::{
        context::PageContext,
        export, filters,
        frame::{Frame, show},
        pager::{ListQuery, Pager},
    },
};

const ROWS: usize = 50;

#[derive(Template)]
#[template(path = "plugin/usage.html")]
struct Usage {
    frame: Frame,
    head: Head,
    versions: Vec<VersionCount>,
    most: usize,
    query: String,
    holders: Vec<MachineVersion>,
    pager: Pager,
}

pub async fn page(
    context: PageContext,
    Path(Address { name, .. }): Path<Address>,
    Query(list): Query<ListQuery>,
) -> Result<Response> {
    let Adoption { versions, mut items } = adoption::of(context.snapshots(), &context.caller, &name).await?;
    items.retain(|holder| list.matches(&holder.member));
    let (holders, pager) = list.page_of(items, ROWS);
    show(&Usage {
        frame: Frame::new(&context, format!("Usage · {name}")).await?,
        head: Head::load(&context, &name, None, "usage").await?,
        most: versions.iter().map(|tally| tally.members).max().unwrap_or(0),
        query: list.q,
        versions,
        holders,
        pager,
    })
}

pub async fn export(
    context: PageContext,
    Path(Address { name, .. }): Path<Address>,
    Query(list): Query<ListQuery>,
) -> Result<Response> {
    let mut adoption = adoption::of(context.snapshots(), &context.caller, &name).await?;
    adoption.items.retain(|holder| list.matches(&holder.member));
    Ok(export::download(&format!("{name}-usage"), adoption.csv()))
}

impl Usage {
    fn is_recalled(&self, number: &VersionNumber) -> bool {
        self.head.plugin.versions.iter().any(|each| each.version == *number && each.state == VersionState::Recalled)
    }
}
