//! Makes one step of a plan, by the operation that the API has for it.

use serde_json::{from_value, json};

use super::{
    items::Item,
    plan::{Step, StepKind},
};
use crate::{
    access::{Change, Event, Registry},
    catalog::channels,
    identity::{
        groups,
        members::{self, MemberUpdate},
        trust, workspaces,
    },
    mirrors::{self, settings::MirrorTerms},
    platform::error::Result,
    policy::{exceptions, rules},
    sharing::{
        collections, duties, grants,
        listings::{self, PluginUpdate},
        maintainers,
    },
    webhooks,
};

/// A grant is left in `given`, which is stored before any other step is made.
pub async fn make(
    change: &mut Change<'_>,
    registry: &Registry,
    step: &Step,
    given: &mut grants::Batch,
) -> Result<Vec<Event>> {
    let is_wanted = step.kind != StepKind::Remove;
    if !(is_wanted && matches!(step.item, Item::Grant { .. })) {
        given.store(change).await?;
    }
    let terms = step.terms.clone();
    let mut events = Vec::new();
    let event = match (&step.item, is_wanted) {
        (Item::Setting(name), _) => workspaces::write(change, from_value(json!({ name: terms }))?).await?.1,
        (Item::Member(email), _) if step.kind == StepKind::Add => {
            members::insert(change, email, from_value(terms)?, &mut events).await.map(|_| None)?
        }
        (Item::Member(email), _) => {
            let member = change.snapshot().member_named(email).cloned().expect("the plan has found them");
            let update = MemberUpdate { role: from_value(terms)?, active: Some(is_wanted), email: None };
            members::write_update(change, &member, update, &mut events).await.map(|_| None)?
        }
        // Its name keeps the case that the file has.
        (Item::Group(_), true) => {
            groups::insert(change, &step.place[1].parse()?, None, &mut events).await.map(|_| None)?
        }
        (Item::Group(name), false) => Some(groups::erase(change, groups::find(&change.snapshot(), name)?).await?),
        (Item::Membership { group, email }, _) => groups::write_by_hand(change, group, email, is_wanted).await?,
        (Item::Duty { duty, who }, _) => duties::write(change, *duty, who, is_wanted).await?,
        (Item::Collection(name), true) => collections::write_new(change, name).await?.1,
        (Item::Collection(name), false) => collections::erase(change, name).await?,
        (Item::Mirror(name), true) => {
            let mut terms: MirrorTerms = from_value(terms)?;
            // An empty one is the stored one, which the server cannot decrypt.
            terms.credential = match terms.credential {
                Some(credential) => Some(credential).filter(|credential| !credential.is_empty()),
                None => Some(String::new()),
            };
            return mirrors::settings::write(change, &registry.keyring, name, terms).await;
        }
        (Item::Mirror(name), false) => mirrors::settings::erase(change, name).await?,
        (Item::CollectionPlugin { collection, plugin }, _) => {
            return collections::write_plugins(change, collection, &[plugin], is_wanted).await;
        }
        (Item::CollectionGrant { collection, audience }, true) => {
            collections::write_grant(change, collection, audience, from_value(terms)?).await?.1
        }
        (Item::CollectionGrant { collection, audience }, false) => {
            collections::erase_grant(change, collection, audience).await?
        }
        (Item::PluginSetting { plugin, name }, _) => {
            let maintainer = change.caller.as_maintainer(plugin)?;
            let usual = json!(PluginUpdate { listed: Some(false), issues_url: Some(String::new()) });
            let value = if is_wanted { &terms } else { &usual[name] };
            listings::write(change, &maintainer, from_value(json!({ name: value }))?).await?.1
        }
        (Item::Channel { plugin, channel }, _) => {
            let maintainer = change.caller.as_maintainer(plugin)?;
            channels::write(change, &maintainer, channel, &from_value::<String>(terms)?).await?.1
        }
        (Item::Maintainer { plugin, who }, _) => {
            let owner = change.caller.as_owner(plugin)?;
            maintainers::write(change, &owner, who, is_wanted).await?
        }
        (Item::TrustedJob { holder, issuer, claims }, _) => {
            let workspace = change.snapshot().workspace.id;
            let stored =
                if step.kind == StepKind::Add { Vec::new() } else { trust::all(change.db(), workspace).await? };
            for (own, mut job) in stored {
                trust::take_pinned_ids(&mut job.claims);
                if own == *holder && job.issuer == *issuer && job.claims == *claims {
                    events.extend(trust::erase(change, holder, job.id).await?);
                }
            }
            if is_wanted {
                let mut claims = claims.clone();
                claims.append(&mut from_value(terms)?);
                events.push(trust::write(change, holder, issuer.clone(), claims).await?.1);
            }
            None
        }
        (Item::TrustRequirement(plugin), _) => trust::write_requirement(change, plugin, terms == json!(true)).await?,
        (Item::Grant { plugin, audience }, _) => {
            let maintainer = change.caller.as_maintainer(plugin)?;
            match is_wanted {
                true => given.add(change, &maintainer, audience, from_value(terms)?).await?.1,
                false => grants::erase(change, &maintainer, audience).await?,
            }
        }
        (Item::Rule(name), true) => rules::write(change, name, from_value(terms)?).await?,
        (Item::Rule(name), false) => rules::erase(change, name).await?,
        (Item::Exception { rule, plugin }, true) => {
            Some(exceptions::write(change, rule, plugin, from_value(terms)?).await?.1)
        }
        (Item::Exception { rule, plugin }, false) => exceptions::erase(change, rule, plugin).await?,
        (Item::Webhook(name), true) => {
            Some(webhooks::named::write(change, &registry.keyring, name, from_value(terms)?).await?.1)
        }
        (Item::Webhook(name), false) => webhooks::named::erase(change, name).await?,
    };
    events.extend(event);
    Ok(events)
}
