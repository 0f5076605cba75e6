//! All that one needs to know of a version before installing it.

use askama::Template;
use axum::{extract::Path, response::Response};

use super::{Address, Head};
use crate::{
    catalog::{
        files::{Content, Files},
        skills,
    },
    platform::error::Result,
    policy::facts::{self, Fact},
    sharing::listings,
    web::{
        context::PageContext,
        filters,
        frame::{Frame, escaped, show},
        render::{self, markdown},
    },
};

#[derive(Template)]
#[template(path = "plugin/overview.html")]
struct Overview {
    frame: Frame,
    head: Head,
    readme: Option<String>,
    notes: Option<String>,
    inventory: Vec<Fact>,
    /// Empty unless this is the version whose skills have pages.
    skills_url: String,
}

impl Overview {
    /// An author's or importer's text is a link only if it is a web address.
    fn web_address(&self, text: &str) -> Option<String> {
        url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).map(String::from)
    }

    /// Where its maintainers say, or else its repository's issues, or else a maintainer's address.
    fn issues_url(&self) -> Option<String> {
        let Head { plugin, version, .. } = &self.head;
        let repositories = [&version.report.about.repository, &version.origin];
        let mut people = plugin.maintainers.iter().flatten().filter_map(|who| who.strip_prefix("member:"));
        let address = people.find(|email| email.contains('@')).map(|email| format!("mailto:{}", escaped(email)));
        let issues = repositories.into_iter().flatten().find_map(|repository| listings::issues_of(repository));
        plugin.issues_url.clone().or(issues).or(address)
    }

    /// Empty where the files are not served.
    fn files_url(&self) -> String {
        if self.head.may_download { format!("{}/files", self.head.version_url) } else { String::new() }
    }
}

pub async fn page(context: PageContext, Path(at): Path<Address>) -> Result<Response> {
    if at.version.is_none() && context.caller.plugin(&at.name).is_err() {
        return crate::web::requests::listed(&context, &at.name).await;
    }
    let head = Head::load(&context, &at.name, at.version.as_deref(), "overview").await?;
    let readme = readme(&context, &head).await?;
    let place = markdown::Place { version_url: head.version_url.clone(), path: "CHANGELOG.md".into() };
    let notes = match head.version.notes.clone() {
        Some(text) => render::in_background(&context.caller, move || Some(markdown::to_html(&text, place))).await?,
        None => None,
    };
    let readable = skills::readable_version(&context.caller, context.caller.plugin(&at.name)?);
    let has_skill_pages = readable.is_ok_and(|version| version.number == head.version.report.version);
    let skills_url = if has_skill_pages { format!("{}/skills", head.url) } else { String::new() };
    let version = context.caller.version(context.caller.plugin(&at.name)?, &head.version.report.version.to_string())?;
    let inventory = facts::inventory(context.db(), version.id, None).await?;
    show(&Overview { frame: Frame::new(&context, &at.name).await?, head, readme, notes, inventory, skills_url })
}

async fn readme(context: &PageContext, head: &Head) -> Result<Option<String>> {
    let report = &head.version.report;
    let Some(path) = report.contents.readme.clone().filter(|_| head.may_download) else { return Ok(None) };
    let files =
        Files::open(context.registry(), &context.caller, report.name.as_str(), &report.version.to_string()).await?;
    let text = match files.content(files.find(&path)?).await? {
        Content::Text(text) => text,
        Content::TooLarge => return Ok(Some("<p>It is too large to show here. The archive has it.</p>".into())),
        _ => return Ok(None),
    };
    let place = markdown::Place { version_url: head.version_url.clone(), path };
    render::in_background(&context.caller, move || Some(markdown::to_html(&text, place))).await
}
