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
    usage::adoption::{self, Adoption, Holder, Tally},
    web::{
        export, filters,
        frame::{Frame, show},
        pager::{ListQuery, Pager},
        visit::Visit,
    },
};

const ROWS: usize = 50;

#[derive(Template)]
#[template(path = "plugin/usage.html")]
struct Usage {
    frame: Frame,
    head: Head,
    versions: Vec<Tally>,
    most: usize,
    query: String,
    holders: Vec<Holder>,
    pager: Pager,
}

pub async fn page(
    visit: Visit,
    Path(Address { name, .. }): Path<Address>,
    Query(list): Query<ListQuery>,
) -> Result<Response> {
    let Adoption { versions, mut items } = adoption::of(visit.snapshots(), &visit.caller, &name).await?;
    items.retain(|holder| list.matches(&holder.member));
    let (holders, pager) = list.page_of(items, ROWS);
    show(&Usage {
        frame: Frame::new(&visit, format!("Usage · {name}")).await?,
        head: Head::load(&visit, &name, None, "usage").await?,
        most: versions.iter().map(|tally| tally.members).max().unwrap_or(0),
        query: list.q,
        versions,
        holders,
        pager,
    })
}

pub async fn export(visit: Visit, Path(Address { name, .. }): Path<Address>) -> Result<Response> {
    let adoption = adoption::of(visit.snapshots(), &visit.caller, &name).await?;
    Ok(export::download(&format!("{name}-usage"), adoption.csv()))
}

impl Usage {
    fn is_recalled(&self, number: &VersionNumber) -> bool {
        self.head.plugin.versions.iter().any(|each| each.version == *number && each.state == VersionState::Recalled)
    }
}
