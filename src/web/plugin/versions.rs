//! A plugin's versions and channels, and the difference between two versions.

use askama::Template;
use axum::{
    extract::{Path, Query},
    response::Response,
};
use serde::Deserialize;

use super::{Address, Head};
use crate::{
    access::model::VersionState,
    catalog::{
        channels::{self, ChannelTarget},
        diff::{self, Diff, DiffOptions, Omission},
    },
    platform::error::Result,
    web::{
        filters,
        form::{Form, Question},
        frame::{Frame, show},
        visit::Visit,
    },
};

#[derive(Template)]
#[template(path = "plugin/versions.html")]
struct Versions {
    frame: Frame,
    head: Head,
}

pub async fn page(visit: Visit, Path(at): Path<Address>) -> Result<Response> {
    let head = Head::load(&visit, &at.name, None, "versions").await?;
    show(&Versions { frame: Frame::new(&visit, format!("Versions · {}", at.name)).await?, head })
}

#[derive(Deserialize)]
pub struct Later {
    version: Option<String>,
}

#[derive(Template)]
#[template(path = "plugin/diff.html")]
struct Comparison {
    frame: Frame,
    head: Head,
    diff: Diff,
}

impl Comparison {
    fn since(&self) -> String {
        self.diff.since.as_ref().map(ToString::to_string).unwrap_or_default()
    }
}

pub async fn diff(
    visit: Visit,
    Path(at): Path<Address>,
    Query(later): Query<Later>,
    Query(mut options): Query<DiffOptions>,
) -> Result<Response> {
    options.since.take_if(|since| since.is_empty());
    let head = Head::load(&visit, &at.name, later.version.as_deref(), "versions").await?;
    let number = head.version.report.version.to_string();
    let diff = diff::between(visit.registry(), &visit.caller, &at.name, &number, &options).await?;
    show(&Comparison { frame: Frame::new(&visit, format!("Changes · {}", at.name)).await?, head, diff })
}

pub async fn move_channel(Path(Address { name, .. }): Path<Address>, form: Form) -> Result<Response> {
    form.caller().as_maintainer(&name)?;
    let (caller, channel, version) = (form.cautious_caller(), form.fields.text("channel"), form.fields.text("version"));
    let question = Question::new(format!("Point {channel} at {name} {version}?"), "Move the channel");
    let moved =
        channels::set(form.visit.snapshots(), &caller, &name, channel, ChannelTarget { version: version.into() });
    let outcome = moved.await.map(|moved| format!("The {channel} channel gives {}.", moved.version));
    form.ask(&caller, question, &format!("/plugins/{name}/versions"), outcome).await
}
