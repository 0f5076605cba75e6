//! The mirrors, and one's last run, offers and settings.

use std::collections::BTreeSet;

use askama::Template;
use axum::{
    extract::{Path, Query},
    response::Response,
};

use crate::{
    mirrors::{
        settings::{self, MirrorTerms},
        status::{self, MirrorView, OfferStatus, OfferView},
    },
    platform::{
        error::{Code, Result},
        span::Span,
        words::wire_name,
    },
    web::{
        context::PageContext,
        filters,
        form::{Fields, Form, Question},
        frame::{Frame, escaped, show},
        pager::{ListQuery, Pager},
    },
};

const LIST: &str = "/admin/mirrors";
const ROWS: usize = 100;
/// Its name keeps it from being stored with a form that failed.
const CREDENTIAL_FIELD: &str = "secret_credential";

#[derive(Template)]
#[template(path = "admin/mirrors.html")]
struct Mirrors {
    frame: Frame,
    mirrors: Vec<MirrorView>,
}

pub async fn list(context: PageContext) -> Result<Response> {
    let mirrors = status::list(context.db(), &context.caller).await?;
    show(&Mirrors { frame: Frame::new(&context, "Mirrors").await?, mirrors })
}

#[derive(Template)]
#[template(path = "admin/mirror.html")]
struct OneMirror {
    frame: Frame,
    mirror: MirrorView,
    query: String,
    offers: Vec<OfferView>,
    pager: Pager,
}

impl OneMirror {
    fn count(&self, is_counted: fn(&OfferView) -> bool) -> usize {
        self.mirror.plugins.iter().filter(|offer| is_counted(offer)).count()
    }

    fn figures(&self) -> [(&'static str, usize); 4] {
        [
            ("Chosen", self.count(|offer| offer.chosen)),
            ("Behind", self.mirror.behind),
            ("New on offer", self.count(|offer| offer.new && !offer.chosen)),
            ("Removed or renamed upstream", self.count(OfferView::is_gone)),
        ]
    }

    fn settings_as_shown(&self) -> String {
        settings_of(&self.mirror)
    }

    fn review(&self) -> String {
        self.frame.typed("review", self.mirror.terms.review.map(wire_name).unwrap_or_default())
    }

    fn tone(&self, offer: &OfferView) -> &'static str {
        match offer.status {
            OfferStatus::Offered | OfferStatus::Pending => "",
            OfferStatus::Current => "good",
            OfferStatus::Blocked | OfferStatus::Failed => "bad",
            _ => "warn",
        }
    }
}

pub async fn page(
    context: PageContext,
    Path((_, name)): Path<(String, String)>,
    Query(list): Query<ListQuery>,
) -> Result<Response> {
    let mirror = status::show(context.snapshots(), &context.caller, &name).await?;
    let is_found = |offer: &&OfferView| {
        list.matches(&offer.name) || offer.summary.as_ref().is_some_and(|summary| list.matches(&summary.description))
    };
    let mut offers: Vec<&OfferView> = mirror.plugins.iter().filter(is_found).collect();
    // What has changed upstream comes first, then what is taken.
    offers.sort_by_key(|offer| (!offer.is_gone(), !offer.new, !offer.chosen));
    let (offers, pager) = list.page_of(offers, ROWS);
    let offers = offers.into_iter().cloned().collect();
    show(&OneMirror {
        frame: Frame::new(&context, format!("Mirror · {name}")).await?,
        mirror,
        query: list.q,
        offers,
        pager,
    })
}

/// It takes nothing until plugins are ticked.
pub async fn create(form: Form) -> Result<Response> {
    let admin = form.caller().as_admin()?;
    let fields = &form.fields;
    let url = fields.text("url");
    let name = fields.optional("name").map_or_else(|| settings::name_for(url), Into::into);
    if status::list(form.context.db(), form.caller()).await?.iter().any(|mirror| mirror.name == name) {
        let taken = Code::InvalidRequest.because(format!("There is a mirror {name} already. Choose another name."));
        return form.finish(LIST, Err(taken)).await;
    }
    let credential = fields.optional(CREDENTIAL_FIELD).map(Into::into);
    let terms = MirrorTerms { url: url.into(), only: Some(BTreeSet::new()), credential, ..MirrorTerms::default() };
    match settings::put(form.context.registry(), &admin, &name, terms).await {
        Ok(()) => {
            form.finish(&page_of(&name), Ok("The mirror is added. It takes nothing until you tick plugins.".into()))
                .await
        }
        Err(error) => form.finish(LIST, Err(error)).await,
    }
}

pub async fn update(Path((_, name)): Path<(String, String)>, form: Form) -> Result<Response> {
    let admin = form.caller().as_admin()?;
    let fields = &form.fields;
    let mirror = status::show(form.context.snapshots(), form.caller(), &name).await?;
    let saved = async {
        if fields.optional("shown").is_some_and(|shown| shown != settings_of(&mirror)) {
            return Err(Code::PreviewOutdated.because("Someone has changed these settings since you opened the page, so nothing was saved. Reload to see theirs, or save yours again."));
        }
        let given = |name| fields.optional(name).map(String::from);
        let terms = MirrorTerms {
            url: fields.text("url").into(),
            revision: given("ref"),
            only: (!fields.is_checked("takes_all")).then(|| chosen(&mirror)),
            every: span(fields, "every")?,
            cooldown: span(fields, "cooldown")?,
            review: fields.choice("review")?,
            collection: given("collection"),
            credential: given(CREDENTIAL_FIELD).or(fields.is_checked("forget").then(String::new)),
        };
        settings::put(form.context.registry(), &admin, &name, terms).await
    };
    form.finish(&page_of(&name), saved.await.map(|()| "The mirror's settings are saved.".into())).await
}

/// Only the ticks that were changed count, so a page left open undoes nothing, and other pages keep theirs.
pub async fn choose(Path((_, name)): Path<(String, String)>, form: Form) -> Result<Response> {
    let admin = form.caller().as_admin()?;
    let mirror = status::show(form.context.snapshots(), form.caller(), &name).await?;
    let ticks = |field| BTreeSet::from_iter(form.fields.all(field).map(String::from));
    let before = ticks("was_taken");
    let after = ticks("take");
    let only = &(&chosen(&mirror) - &(&before - &after)) | &(&after - &before);
    let terms = MirrorTerms { only: Some(only), ..mirror.terms };
    let saved = settings::put(form.context.registry(), &admin, &name, terms).await;
    let done = "Your choice is saved. A plugin that is no longer ticked stays here, and gets no updates.";
    form.finish(&page_of(&name), saved.map(|()| done.into())).await
}

pub async fn run(Path((_, name)): Path<(String, String)>, form: Form) -> Result<Response> {
    settings::queue_run(form.context.snapshots(), &form.caller().as_admin()?, &name).await?;
    form.finish(&page_of(&name), Ok("A run is queued.".into())).await
}

pub async fn delete(Path((_, name)): Path<(String, String)>, form: Form) -> Result<Response> {
    let caller = form.cautious_caller();
    let removed = settings::delete(form.context.snapshots(), &caller.as_admin()?, &name).await;
    let question = Question::destructive(format!("Remove the mirror {name}?"), "Remove")
        .apart_from_versions()
        .because("Its plugins stay, and stay shared. They get no more updates.");
    form.ask(&caller, question, LIST, removed.map(|_| format!("The mirror {name} is removed."))).await
}

/// Without the ticks, which have a form of their own.
fn settings_of(mirror: &MirrorView) -> String {
    let only = mirror.terms.only.as_ref().map(|_| BTreeSet::new());
    serde_json::json!(MirrorTerms { only, ..mirror.terms.clone() }).to_string()
}

fn chosen(mirror: &MirrorView) -> BTreeSet<String> {
    mirror.terms.only.clone().unwrap_or_else(|| mirror.plugins.iter().map(|offer| offer.name.clone()).collect())
}

fn span(fields: &Fields, name: &str) -> Result<Option<Span>> {
    let span = fields.optional(name).map(str::parse).transpose();
    span.map_err(|advice| Code::InvalidRequest.because(format!("For the {name} field, {advice}.")))
}

fn page_of(mirror: &str) -> String {
    format!("{LIST}/{}", escaped(mirror))
}
