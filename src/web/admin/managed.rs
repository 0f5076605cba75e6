//! The settings that an admin hands to device management, or puts in a repository.

use askama::Template;
use axum::{extract::Query, response::Response};

use crate::{
    feed::managed::{self, SettingsFile, Wishes},
    platform::error::{Code, Result},
    web::{
        frame::{Frame, show},
        visit::Visit,
    },
};

#[derive(Template)]
#[template(path = "admin/managed.html")]
struct Page {
    frame: Frame,
    audiences: Vec<String>,
    wishes: Wishes,
    /// Or why there are none.
    files: Result<Vec<SettingsFile>, String>,
}

pub async fn page(visit: Visit, Query(wishes): Query<Wishes>) -> Result<Response> {
    let files = match managed::export(&visit.registry().public_url, &visit.caller, &wishes) {
        Err(error) if error.is(Code::InvalidRequest) => Err(error.message),
        files => Ok(files?),
    };
    let groups = visit.caller.snapshot.groups.values().map(|name| format!("group:{name}"));
    let audiences = ["everyone".into()].into_iter().chain(groups).collect();
    show(&Page { frame: Frame::new(&visit, "Managed devices").await?, audiences, wishes, files })
}
