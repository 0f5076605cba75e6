//! A member's tokens, on the Connect, Account and member pages.

use askama::Template;
use axum::{extract::Path, response::Response};

use super::{
    context::PageContext,
    filters,
    form::{Form, Question},
    frame::{Frame, escaped, show},
    pager::Pager,
};
use crate::{
    access::model::Scope,
    identity::tokens::{self, CreatedToken, NewToken, TokenView},
    platform::error::Result,
};

const ROWS: usize = 50;

pub struct TokenList {
    pub owner: String,
    /// One page of them: those in use first, then the newest.
    pub tokens: Vec<TokenView>,
    pub pager: Pager,
    /// Of the tokens that the caller may make for this member.
    pub scopes: Vec<Scope>,
}

impl TokenList {
    pub async fn of(context: &PageContext, email: &str) -> Result<Self> {
        let caller = &context.caller;
        let owner = caller.may_see_tokens_of(email)?;
        let total = tokens::count(context.snapshots(), caller, email).await?;
        let pager = Pager::new(asked_page(context), total, ROWS);
        let tokens = tokens::part_of_list(context.snapshots(), caller, email, pager.places()).await?;
        let manager = caller.as_token_manager(email).ok();
        let widest = manager.map(|manager| manager.widest().min(tokens::widest_for(caller, &owner)));
        let scopes = [Scope::Install, Scope::Publish, Scope::Admin].into_iter().filter(|&scope| Some(scope) <= widest);
        Ok(Self { owner: owner.email.clone(), tokens, pager, scopes: scopes.collect() })
    }
}

/// It is not `page`, since a member's page has a second list.
fn asked_page(context: &PageContext) -> usize {
    let query = context.here.split_once('?').map_or("", |(_, query)| query);
    let asked = url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "tokens");
    asked.and_then(|(_, page)| page.parse().ok()).unwrap_or(1)
}

#[derive(Template)]
#[template(path = "token.html")]
struct Created {
    frame: Frame,
    created: CreatedToken,
    workspace_url: String,
    back: String,
}

pub async fn create(Path((_, email)): Path<(String, String)>, form: Form) -> Result<Response> {
    let context = &form.context;
    let fields = &form.fields;
    let back = back(&form, &email)?;
    let name = fields.text("token_name").into();
    let plugins = fields.optional("token_plugins").map(|_| fields.words("token_plugins"));
    let scope = Some(fields.choice("scope")?.unwrap_or(Scope::Install));
    let new = NewToken { name, scope, expires_at: fields.day("token_expires")?, plugins };
    match tokens::create(context.snapshots(), form.caller(), &email, new).await {
        Ok(created) => {
            let workspace_url = context.registry().public_url.workspace(context.workspace());
            show(&Created { frame: Frame::quiet(context, "New token"), created, workspace_url, back })
        }
        Err(error) => form.finish(&back, Err(error)).await,
    }
}

pub async fn revoke(Path((_, email, id)): Path<(String, String, i64)>, form: Form) -> Result<Response> {
    let back = back(&form, &email)?;
    let caller = form.cautious_caller();
    let manager = form.caller().as_token_manager(&email)?;
    let name = tokens::name_of(form.context.snapshots(), &manager, id).await?;
    let question =
        Question::destructive(format!("Revoke the token “{name}”?"), "Revoke").apart_from_versions().because(format!(
            "The machine that has it loses every plugin of this workspace at its next sync, and a script that has it \
         stops working. The other tokens of {} stay as they are. This cannot be undone.",
            manager.owner().email
        ));
    let revoked = tokens::revoke(form.context.snapshots(), &caller, &email, id).await;
    form.ask(&caller, question, &back, revoked.map(|_| format!("The token “{name}” is revoked."))).await
}

fn back(form: &Form, email: &str) -> Result<String> {
    let owner = form.caller().as_token_manager(email)?.owner().clone();
    Ok(match form.fields.text("from") {
        "admin" => format!("/admin/members/{}", escaped(owner.email)),
        "connect" => "/connect".into(),
        _ => "/account".into(),
    })
}
