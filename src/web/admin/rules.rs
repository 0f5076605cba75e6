//! The rules, what each matches, and its exceptions.

use askama::Template;
use axum::{
    extract::{Path, Query},
    response::Response,
};
use serde::Deserialize;
use serde_json::json;

use crate::{
    platform::{
        error::{Code, Result},
        words::wire_name,
    },
    policy::{
        exceptions::{self, ExceptionTerms},
        matches::{self, MatchedVersion},
        rules::{self, Action, RuleTerms, RuleView},
    },
    web::{
        context::PageContext,
        filters,
        form::{Form, Question},
        frame::{Frame, escaped, show},
        pager::{ListQuery, Pager},
    },
};

const LIST: &str = "/admin/rules";
const ROWS: usize = 100;

/// What the form starts with. The inventory's page links here with some of it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Draft {
    action: String,
    kind: String,
    value: String,
    reason: String,
}

#[derive(Template)]
#[template(path = "admin/rules.html")]
struct Rules {
    frame: Frame,
    rules: Vec<RuleView>,
    draft: Draft,
}

pub async fn list(context: PageContext, Query(draft): Query<Draft>) -> Result<Response> {
    let rules = rules::list(context.db(), &context.caller).await?;
    show(&Rules { frame: Frame::new(&context, "Rules").await?, rules, draft })
}

#[derive(Template)]
#[template(path = "admin/rule.html")]
struct OneRule<'a> {
    frame: Frame,
    rule: RuleView,
    draft: Draft,
    matched: Vec<MatchedVersion<'a>>,
    pager: Pager,
}

pub async fn page(
    context: PageContext,
    Path((_, name)): Path<(String, String)>,
    Query(list): Query<ListQuery>,
) -> Result<Response> {
    let rule = rules::show(context.db(), &context.caller, &name).await?;
    let (matched, pager) = list.page_of(matches::of_rule(context.db(), &context.caller, &name).await?, ROWS);
    let (kind, value) = rule.terms.condition.kind_and_value();
    let draft = Draft { action: wire_name(rule.terms.action), kind, value, reason: rule.terms.reason.clone() };
    show(&OneRule { frame: Frame::new(&context, format!("Rule · {name}")).await?, rule, draft, matched, pager })
}

pub async fn create(form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let name = form.fields.text("name");
    if rules::list(form.context.db(), form.caller()).await?.iter().any(|rule| rule.name == name) {
        let taken = Code::InvalidRequest.because(format!("There is a rule {name} already. Choose another name."));
        return form.finish(LIST, Err(taken)).await;
    }
    put(&form, name, LIST).await
}

pub async fn update(Path((_, name)): Path<(String, String)>, form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    put(&form, &name, &page_of(&name)).await
}

async fn put(form: &Form, name: &str, origin: &str) -> Result<Response> {
    let fields = &form.fields;
    let caller = form.cautious_caller();
    let saved = async {
        let condition = serde_json::from_value(json!({ fields.text("kind"): fields.text("value") }))?;
        let action = fields.choice("action")?.unwrap_or(Action::Block);
        let terms = RuleTerms { action, condition, reason: fields.text("reason").into() };
        rules::put(form.context.snapshots(), &caller.as_admin()?, name, terms).await
    };
    let saved = saved.await.map(|rule| rule.in_words());
    let question =
        Question::new(format!("Set the rule {name}?"), "Set the rule").because(saved.as_deref().unwrap_or_default());
    let back = if saved.is_ok() && !caller.is_dry_run() { page_of(name) } else { origin.into() };
    form.ask(&caller, question, &back, saved).await
}

pub async fn delete(Path((_, name)): Path<(String, String)>, form: Form) -> Result<Response> {
    let caller = form.cautious_caller();
    let lifted = rules::delete(form.context.snapshots(), &caller.as_admin()?, &name).await;
    let question = Question::destructive(format!("Lift the rule {name}?"), "Lift")
        .because("What it holds or blocks is served again.");
    form.ask(&caller, question, LIST, lifted.map(|_| format!("The rule {name} is lifted."))).await
}

pub async fn except(Path((_, name)): Path<(String, String)>, form: Form) -> Result<Response> {
    let fields = &form.fields;
    let caller = form.cautious_caller();
    let admin = caller.as_admin()?;
    let plugin = fields.text("plugin");
    let excepted = async {
        let expires_at =
            fields.day("until")?.ok_or_else(|| Code::InvalidRequest.because("Give the day on which it ends."))?;
        let terms = ExceptionTerms { reason: fields.text("why").into(), expires_at };
        exceptions::put(form.context.snapshots(), &admin, &name, plugin, terms).await
    };
    let question = Question::new(format!("Except {plugin} from {name}?"), "Except");
    form.ask(&caller, question, &page_of(&name), excepted.await.map(|exception| exception.in_words())).await
}

pub async fn end_exception(Path((_, name)): Path<(String, String)>, form: Form) -> Result<Response> {
    let caller = form.cautious_caller();
    let plugin = form.fields.text("plugin");
    let ended = exceptions::remove(form.context.snapshots(), &caller.as_admin()?, &name, plugin).await;
    let question = Question::new(format!("End the exception of {plugin}?"), "End it");
    form.ask(&caller, question, &page_of(&name), ended.map(|_| format!("{plugin} is no longer excepted."))).await
}

fn page_of(rule: &str) -> String {
    format!("{LIST}/{}", escaped(rule))
}
