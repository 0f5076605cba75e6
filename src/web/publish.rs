//! Upload, read the dry run's report, confirm.

use std::sync::LazyLock;

use askama::Template;
use axum::{
    extract::{Multipart, Path},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use bytesize::ByteSize;
use regex::Regex;

use super::{
    context::PageContext,
    filters,
    form::{Form, KEY_FIELD},
    frame::{Frame, escaped, show},
};
use crate::{
    access::model::VersionState,
    catalog::{
        publish,
        publish::{Outcome, Publication, PublishOptions},
        staging, upload,
    },
    http::{extract::LONGEST_WAIT, problem::Problem},
    package::refusal::Reason,
    platform::error::{Code, Error, Result},
};

#[derive(Template)]
#[template(path = "publish.html")]
struct Start {
    frame: Frame,
    limit: ByteSize,
    refusal: Option<Problem>,
}

#[derive(Template)]
#[template(path = "publish_review.html")]
struct Review {
    frame: Frame,
    id: String,
    options: PublishOptions,
    dry_run: Result<Publication, Problem>,
    /// Whose plugin this would update, and who gets that.
    updates: Option<String>,
}

fn checked_for(fields: [Option<&str>; 3]) -> String {
    fields.map(Option::unwrap_or_default).join("|")
}

impl Review {
    fn checked_for(&self) -> String {
        checked_for([&self.options.name, &self.options.version, &self.options.channel].map(Option::as_deref))
    }

    fn is_refused_for(&self, reason: Reason) -> bool {
        self.dry_run.as_ref().is_err_and(|refusal| refusal.code == reason.code())
    }
}

pub async fn page(context: PageContext) -> Result<Response> {
    context.caller.may_upload()?;
    show(&Start {
        frame: Frame::new(&context, "Publish").await?,
        limit: context.registry().limits.archive,
        refusal: None,
    })
}

pub async fn upload(context: PageContext, mut parts: Multipart) -> Result<Response> {
    context.signed_in()?;
    context.caller.may_upload()?;
    let archive = match receive(&context, &mut parts).await {
        Ok(archive) => archive,
        Err(error) => {
            // A browser that is cut off while it sends shows no answer at all.
            let drain = async { while let Ok(Some(_)) = parts.next_field().await {} };
            let _ = tokio::time::timeout(LONGEST_WAIT, drain).await;
            return refuse(&context, for_a_browser(error));
        }
    };
    let options = PublishOptions { dry_run: true, ..PublishOptions::default() };
    match context.app.search.publish(context.caller.clone(), options, archive.try_clone()?).await {
        Err(error) if !can_be_mended_here(&error) => refuse(&context, for_a_browser(error)),
        _ => Ok(context
            .redirect(&format!("/publish/{}", staging::keep(context.registry(), &context.caller, archive).await?))),
    }
}

pub async fn report(context: PageContext, Path((_, id)): Path<(String, String)>) -> Result<Response> {
    let archive = staging::open(context.registry(), &context.caller, &id).await?;
    let options = PublishOptions { dry_run: true, ..PublishOptions::default() };
    let dry_run = context.app.search.publish(context.caller.clone(), options.clone(), archive).await;
    review(&context, id, options, dry_run)
}

pub async fn confirm(Path((_, id)): Path<(String, String)>, form: Form) -> Result<Response> {
    let context = &form.context;
    let fields = &form.fields;
    let archive = staging::open(context.registry(), form.caller(), &id).await?;
    let given = |name| fields.optional(name).map(String::from);
    let options = PublishOptions {
        name: given("name"),
        version: given("version"),
        channel: given("channel"),
        allow_credentials: fields.is_checked("allow_credentials"),
        // Only what the report was made for is published. With other fields, the report comes again.
        dry_run: fields.text("publish")
            != checked_for(["name", "version", "channel"].map(|name| fields.optional(name))),
        ..PublishOptions::default()
    };
    match context.app.search.publish(context.caller.clone(), options.clone(), archive).await {
        Ok(Publication { report, state, channel, .. }) if !options.dry_run => {
            staging::discard(context.registry(), &id).await?;
            let is_new = !context.caller.snapshot.plugins.contains_key(&report.name);
            let advice = match (state, is_new) {
                (VersionState::Held, _) => " Nobody gets it until a reviewer approves it.",
                (VersionState::Blocked, _) => " A rule blocks it, so nobody gets it.",
                _ if channel.is_none() => {
                    " It is on no channel, so nobody gets it until you put it on one, under Versions."
                }
                (_, true) => " Only you get it until you share it.",
                _ => "",
            };
            let page = format!("/plugins/{}/versions/{}", report.name, escaped(&report.version));
            form.finish(&page, Ok(format!("{} {} is published.{advice}", report.name, report.version))).await
        }
        dry_run => review(context, id, options, dry_run),
    }
}

/// The form's key comes first, so nothing is read of an upload that may not be made.
async fn receive(context: &PageContext, parts: &mut Multipart) -> Result<std::fs::File> {
    let incomplete = || Code::InvalidRequest.because("Choose an archive, and send the form again.");
    let mut part =
        parts.next_field().await.ok().flatten().filter(|part| part.name() == Some(KEY_FIELD)).ok_or_else(incomplete)?;
    let mut key = Vec::new();
    while key.len() < 100
        && let Ok(Some(chunk)) = part.chunk().await
    {
        key.extend(chunk);
    }
    drop(part);
    context.check_may_change(&String::from_utf8_lossy(&key))?;
    let archive = parts.next_field().await.ok().flatten().ok_or_else(incomplete)?;
    upload::receive(context.registry(), &context.caller, None, archive).await
}

/// Whether another name, version or the override can cure it, with the same archive.
fn can_be_mended_here(error: &Error) -> bool {
    use Reason::{Credential, InvalidName, InvalidVersion, MissingName, MissingVersion};
    let reasons = [MissingName, InvalidName, MissingVersion, InvalidVersion, Credential];
    error.is(Code::VersionConflict)
        || error.is(Code::NameTaken)
        || reasons.iter().any(|reason| error.code == reason.code())
}

fn refuse(context: &PageContext, error: Error) -> Result<Response> {
    let frame = Frame::quiet(context, "Publish");
    let limit = context.registry().limits.archive;
    Ok((error.status, show(&Start { frame, limit, refusal: Some(error.into()) })).into_response())
}

fn review(
    context: &PageContext,
    id: String,
    options: PublishOptions,
    dry_run: Result<Publication>,
) -> Result<Response> {
    let status = dry_run.as_ref().map_or_else(|error| error.status, |_| StatusCode::OK);
    let existing =
        dry_run.as_ref().ok().and_then(|publication| context.caller.snapshot.plugins.get(&publication.report.name));
    let updates = existing.map(|plugin| publish::ownership(&context.caller, plugin));
    let dry_run = dry_run.map_err(|error| Problem::from(for_a_browser(error)));
    let page = Review { frame: Frame::quiet(context, "Publish"), id, options, dry_run, updates };
    Ok((status, show(&page)).into_response())
}

/// A refusal tells a program's user which flag to pass.
fn for_a_browser(error: Error) -> Error {
    static ADVICE: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
        [
            (r"publish with \?allow_credentials\S* \(--[\w-]+\)", "tick the box below"),
            (r"(publish )?with \?\w+=\S* \(--[\w-]+\)", "in the form below"),
            (r", or pass --bump", " in the form below"),
            (r" \(.*\)(\. Pack and upload it again); with curl.*", "$1."),
            (r" With curl, .*", ""),
            (r"Send the archive as the request's body.*", "Choose a .zip, .tar.gz or .tar of the plugin."),
        ]
        .map(|(pattern, words)| (Regex::new(pattern).expect("valid"), words))
    });
    let message =
        ADVICE.iter().fold(error.message.clone(), |message, (flag, words)| flag.replace(&message, *words).into_owned());
    Error { message, ..error }
}
