//! The plugins that no active member maintains.

use askama::Template;
use axum::response::Response;

use crate::{
    platform::error::Result,
    sharing::maintainers::{self, Unmaintained},
    web::{
        context::PageContext,
        filters,
        frame::{Frame, show},
    },
};

#[derive(Template)]
#[template(path = "admin/unmaintained.html")]
struct Plugins {
    frame: Frame,
    plugins: Vec<Unmaintained>,
}

pub async fn page(context: PageContext) -> Result<Response> {
    let plugins = maintainers::unmaintained(context.db(), &context.caller).await?;
    show(&Plugins { frame: Frame::new(&context, "Without a maintainer").await?, plugins })
}
