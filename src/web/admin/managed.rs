//! The settings that an admin hands to device management, or puts in a repository.

use askama::Template;
use axum::{extract::Query, response::Response};

use crate::{
    clients::settings::SettingsFile,
    feed::managed::{self, ManagedSettingsQuery},
    platform::error::{Code, Result},
    web::{
        context::PageContext,
        filters,
        frame::{Frame, show},
    },
};

#[derive(Template)]
#[template(path = "admin/managed.html")]
struct Page {
    frame: Frame,
    audiences: Vec<String>,
    query: ManagedSettingsQuery,
    /// Or why there are none.
    files: Result<Vec<SettingsFile>, String>,
}

pub async fn page(context: PageContext, Query(query): Query<ManagedSettingsQuery>) -> Result<Response> {
    let files = match managed::export(&context.registry().public_url, &context.caller, &query) {
        Err(error) if error.is(Code::InvalidRequest) => Err(error.message),
        files => Ok(files?),
    };
    let groups = context.caller.snapshot.groups.values().map(|name| format!("group:{name}"));
    let audiences = ["everyone".into()].into_iter().chain(groups).collect();
    show(&Page { frame: Frame::new(&context, "Managed devices").await?, audiences, query, files })
}
