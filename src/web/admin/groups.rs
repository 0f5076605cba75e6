//! Groups, and one group's members and plugins.

use std::collections::BTreeSet;

use askama::Template;
use axum::{
    extract::{Path, Query},
    response::Response,
};

use crate::{
    access::model::{Audience, GroupId},
    identity::{
        groups::{self, GroupUpdate, GroupView},
        pasted,
    },
    package::name::PluginName,
    platform::{error::Result, words::count},
    sharing::grants::GrantView,
    web::{
        audiences::{SuggestionKind, Suggestions},
        context::PageContext,
        filters,
        form::{Form, Question},
        frame::{Frame, escaped, show},
        pager::{ListQuery, Pager},
    },
};

const ROWS: usize = 50;
const LIST: &str = "/admin/groups";

type GroupPath = Path<(String, String)>;

#[derive(Template)]
#[template(path = "admin/groups.html")]
struct Groups {
    frame: Frame,
    /// Each with the number of its grants.
    groups: Vec<(GroupView, usize)>,
    pager: Pager,
}

pub async fn list(context: PageContext, Query(list): Query<ListQuery>) -> Result<Response> {
    context.caller.may_audit("see this page")?;
    let (groups, pager) = list.page_of(groups::list(&context.caller)?, ROWS);
    let counted = groups.into_iter().map(|group| (grants_to(&context, &group).len(), group));
    let groups = counted.map(|(grants, group)| (group, grants)).collect();
    show(&Groups { frame: Frame::new(&context, "Groups").await?, groups, pager })
}

#[derive(Template)]
#[template(path = "admin/group.html")]
struct Group {
    frame: Frame,
    name: String,
    is_managed: bool,
    added_by_directory: BTreeSet<String>,
    query: String,
    /// Each with whether they are active.
    members: Vec<(String, bool)>,
    pager: Pager,
    grants: Vec<(PluginName, GrantView)>,
    suggestions: Suggestions,
}

pub async fn page(context: PageContext, Path((_, name)): GroupPath, Query(list): Query<ListQuery>) -> Result<Response> {
    context.caller.may_audit("see this page")?;
    let group = groups::show(&context.caller, &name)?;
    let grants = grants_to(&context, &group);
    let (members, pager) = list.page_of(group.members.into_iter().filter(|email| list.matches(email)).collect(), ROWS);
    let is_active = |email: &str| context.caller.snapshot.member_named(email).is_some_and(|member| member.is_active());
    let members = members.into_iter().map(|email| (email.clone(), is_active(&email))).collect();
    let suggestions = Suggestions::of(&context.caller, &ListQuery::default(), SuggestionKind::Members);
    show(&Group {
        frame: Frame::new(&context, &group.name).await?,
        name: group.name,
        query: list.q,
        is_managed: group.managed_by.is_some(),
        added_by_directory: groups::added_by_directory(context.db(), GroupId(group.id)).await?,
        members,
        pager,
        grants,
        suggestions,
    })
}

/// Those that stand, of plugins and of collections, one for each plugin.
fn grants_to(context: &PageContext, group: &GroupView) -> Vec<(PluginName, GrantView)> {
    let snapshot = &context.caller.snapshot;
    let audience = Audience::Group(GroupId(group.id));
    let grants = snapshot.plugins.values().filter_map(|plugin| {
        let standing =
            plugin.grants.iter().filter(|grant| grant.audience == audience && grant.is_current(context.caller.now));
        Some((plugin, standing.min_by_key(|grant| grant.collection.is_some())?))
    });
    grants.map(|(plugin, grant)| (plugin.name.clone(), GrantView::of(snapshot, plugin, grant))).collect()
}

pub async fn create(form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    match groups::create(form.context.snapshots(), &form.caller().as_admin()?, form.fields.text("name")).await {
        Ok(group) => form.finish(&page_of(&group.name), Ok(format!("The group {} is ready.", group.name))).await,
        Err(error) => form.finish(LIST, Err(error)).await,
    }
}

pub async fn rename(Path((_, name)): GroupPath, form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let update = GroupUpdate { name: form.fields.text("name").into() };
    match groups::rename(form.context.snapshots(), &form.caller().as_admin()?, &name, update).await {
        Ok(group) => form.finish(&page_of(&group.name), Ok(format!("The group is now called {}.", group.name))).await,
        Err(error) => form.finish(&page_of(&name), Err(error)).await,
    }
}

pub async fn add(Path((_, name)): GroupPath, form: Form) -> Result<Response> {
    let admin = form.caller().as_admin()?;
    let added = async {
        let is_account = |word: &str| form.caller().snapshot.member_named(word).is_some();
        let emails = pasted::addresses(form.fields.text("emails"), is_account)?;
        groups::add_members(
            form.context.snapshots(),
            &admin,
            &name,
            &Vec::from_iter(emails.iter().map(|email| email.as_str())),
        )
        .await
    };
    form.finish(&page_of(&name), added.await.map(|added| format!("Added {}.", count(added, "member")))).await
}

pub async fn remove(Path((_, name)): GroupPath, form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let caller = form.cautious_caller();
    let email = form.fields.text("email");
    let question = Question::destructive(format!("Take {email} out of {name}?"), "Take out");
    let removed = groups::set_membership(form.context.snapshots(), &caller.as_admin()?, &name, email, false).await;
    form.ask(&caller, question, &page_of(&name), removed.map(|_| format!("{email} is no longer in {name}."))).await
}

pub async fn delete(Path((_, name)): GroupPath, form: Form) -> Result<Response> {
    form.caller().as_admin()?;
    let caller = form.cautious_caller();
    let question = Question::destructive(format!("Delete the group {name}?"), "Delete")
        .because("Its grants, and its place among maintainers, go with it. This cannot be undone.");
    let deleted = groups::delete(form.context.snapshots(), &caller.as_admin()?, &name).await;
    form.ask(&caller, question, LIST, deleted.map(|_| format!("The group {name} is deleted."))).await
}

fn page_of(name: &str) -> String {
    format!("{LIST}/{}", escaped(name))
}
