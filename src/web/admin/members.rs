//! Inviting people, and one member's role, tokens and plugins.

use std::collections::HashMap;

use askama::Template;
use axum::{
    extract::{Path, Query},
    response::Response,
};
use chrono::{DateTime, Utc};

use crate::{
    access::model::Role,
    identity::{
        groups::{self, GroupView},
        invitations::{self, Invited},
        members::{self, MemberUpdate, MemberView, NewMember},
    },
    platform::{
        error::{Code, Result},
        words::wire_name,
    },
    sharing::recipients::{self, Share},
    web::{
        context::PageContext,
        filters,
        form::{Form, Question},
        frame::{Frame, escaped, show},
        pager::{ListQuery, Pager},
        tokens::TokenList,
    },
};

const ROWS: usize = 50;

#[derive(Template)]
#[template(path = "admin/members.html")]
struct Members {
    frame: Frame,
    query: String,
    members: Vec<MemberView>,
    signed_in: HashMap<i64, DateTime<Utc>>,
    pager: Pager,
    groups: Vec<GroupView>,
}

pub async fn list(context: PageContext, Query(list): Query<ListQuery>) -> Result<Response> {
    context.caller.may_audit("see this page")?;
    let snapshot = &context.caller.snapshot;
    let mut found: Vec<_> = snapshot.members.values().filter(|member| list.matches(&member.email)).collect();
    found.sort_by_key(|member| (!member.is_active(), &member.email));
    let (found, pager) = list.page_of(found, ROWS);
    let ids: Vec<i64> = found.iter().map(|member| member.id.0).collect();
    show(&Members {
        frame: Frame::new(&context, "Members").await?,
        members: found.into_iter().map(|member| MemberView::of(snapshot, member)).collect(),
        signed_in: members::last_sign_ins(context.db(), &ids).await?,
        groups: groups::list(&context.caller)?,
        query: list.q,
        pager,
    })
}

#[derive(Template)]
#[template(path = "admin/links.html")]
struct Links {
    frame: Frame,
    invited: Invited,
}

impl Links {
    /// For a mail merge or a spreadsheet.
    fn as_table(&self) -> String {
        let rows =
            self.invited.links.iter().map(|link| format!("{}\t{}", link.email.as_deref().unwrap_or(""), link.url));
        rows.collect::<Vec<_>>().join("\n")
    }
}

pub async fn invite(form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let context = &form.context;
    let fields = &form.fields;
    let url = &form.context.registry().public_url;
    let role = fields.choice("role")?.unwrap_or(Role::Member);
    let group = fields.optional("group");
    match invitations::invite(context.snapshots(), url, &form.caller().as_admin()?, fields.text("emails"), role, group)
        .await
    {
        Ok(invited) => show(&Links { frame: Frame::quiet(context, "Links to send"), invited }),
        Err(error) => form.finish("/admin/members", Err(error)).await,
    }
}

pub async fn link(Path((_, email)): Path<(String, String)>, form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let context = &form.context;
    let link =
        invitations::link_for(context.snapshots(), &context.registry().public_url, &form.caller().as_admin()?, &email)
            .await?;
    show(&Links {
        frame: Frame::quiet(context, "Link to send"),
        invited: Invited { links: vec![link], ..Invited::default() },
    })
}

pub async fn add_service_account(form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let new = NewMember { email: form.fields.text("account").into(), role: form.fields.choice("account_role")? };
    let added = async {
        if new.email.contains('@') {
            return Err(Code::InvalidRequest.because("Give a service account a bare name, such as ci-bot."));
        }
        members::add(form.context.snapshots(), &form.caller().as_admin()?, new).await
    };
    match added.await {
        Ok(added) => form.finish(&page_of(&added.email), Ok("Added. Now make it a token.".into())).await,
        Err(error) => form.finish("/admin/members", Err(error)).await,
    }
}

#[derive(Template)]
#[template(path = "admin/member.html")]
struct OneMember {
    frame: Frame,
    member: MemberView,
    signed_in: Option<DateTime<Utc>>,
    tokens: TokenList,
    shares: Vec<Share>,
    pager: Pager,
}

pub async fn page(
    context: PageContext,
    Path((_, email)): Path<(String, String)>,
    Query(list): Query<ListQuery>,
) -> Result<Response> {
    context.caller.may_audit("see this page")?;
    let member = members::show(&context.caller, &email)?;
    let (shares, pager) = list.page_of(recipients::of_member(&context.caller, &email)?, ROWS);
    show(&OneMember {
        frame: Frame::new(&context, &member.email).await?,
        signed_in: members::last_sign_ins(context.db(), &[member.id]).await?.remove(&member.id),
        tokens: TokenList::of(&context, &email).await?,
        member,
        shares,
        pager,
    })
}

pub async fn update(Path((_, email)): Path<(String, String)>, form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let before = members::show(form.caller(), &email)?;
    let fields = &form.fields;
    let update = MemberUpdate {
        email: fields.optional("email").map(Into::into),
        role: fields.choice("role")?,
        active: fields.optional("active").map(|active| active == "true"),
    };
    let new_role = update.role.filter(|&role| role != before.role);
    let new_name =
        update.email.as_ref().filter(|email| email.to_lowercase() != before.email && !before.service_account);
    let caller = form.cautious_caller_if(new_role.is_some() || new_name.is_some() || update.active == Some(false));
    let is_own = form.caller().member().is_some_and(|me| me.id.0 == before.id);
    let question = match (new_role, new_name) {
(None, Some(name)) => Question::new(format!("Rename {} to {name}?", before.email), "Rename").apart_from_versions().because(match is_own {
true => "You are signed out, and sign in again with the new address. Your tokens go on working.",
false => "They are signed out, and an invitation or reset link of theirs stops working, so send a new one. Their tokens go on working.",
}),
(Some(role), _) => {
            Question::destructive(format!("Give {} the role {}?", before.email, wire_name(role)), "Change the role")
                .because(format!("Their role now is {}.", wire_name(before.role)))
        }
        (None, None) => Question::destructive(format!("Deactivate {}?", before.email), "Deactivate")
            .because("They are signed out, and their tokens stop working. Another admin can reactivate them."),
    };
    let updated = members::update(form.context.snapshots(), &caller.as_admin()?, &email, update).await;
    let is_done = updated.as_ref().ok().filter(|_| !caller.is_dry_run());
    let back = match is_done {
        Some(after) if after.role < Role::Admin && is_own => String::new(),
        _ => page_of(&is_done.unwrap_or(&before).email),
    };
    let outcome = updated.map(|after| match after.active {
        true => format!("Saved. {} has the role {}.", after.email, wire_name(after.role)),
        false => format!("{} is deactivated. Their plugins go at their next sync.", after.email),
    });
    form.ask(&caller, question, &back, outcome).await
}

fn page_of(email: &str) -> String {
    format!("/admin/members/{}", escaped(email))
}
