//! Single sign-on with OpenID Connect. This file has the settings. `flow` talks to the provider, `account` judges what
//! it says, `links` finds the member, and `admission` gives them their groups and a session.

mod account;
mod admission;
pub mod allowed_issuer;
pub mod flow;
mod links;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{PgExecutor, types::Json};
use utoipa::ToSchema;

use super::{
    groups,
    names::{Email, GroupName},
};
use crate::{
    access::{Caller, Change, Event, Registry, Snapshot, Snapshots, model::Manager, permission::Admin},
    platform::{
        error::{Code, Result},
        input,
        issuers::Metadata,
    },
};

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SignOn {
    /// The provider's URL, exactly as it calls itself.
    pub issuer: String,
    pub client_id: String,
    /// It is never shown. Left out, it stays for as long as the issuer does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(write_only)]
    pub client_secret: Option<String>,
    /// To ask for, beside `openid` and `email`.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// Someone with a verified address in one of these becomes a member at their first sign-in.
    #[serde(default)]
    pub domains: Vec<String>,
    /// The claim that lists a person's groups.
    pub groups_claim: Option<String>,
    /// From the claim's values to groups. If it is empty, every value is a group's name.
    #[serde(default)]
    pub group_map: BTreeMap<String, String>,
    /// Whether members can still sign in with a password. True by default.
    pub passwords: Option<bool>,
    /// Whether an address counts that the provider does not call verified. Left out, it stays for as long as the issuer
    /// does. It is shown beside the settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(write_only)]
    pub trust_addresses: Option<bool>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SignOnView {
    /// To register with the provider.
    pub redirect_uri: String,
    /// Null unless it is set up.
    pub settings: Option<SignOn>,
    // Not among the settings, where earlier releases of the command line refuse a field that they do not know.
    #[serde(default)]
    pub trust_addresses: bool,
    /// Whether the issuer signs nobody in until an admin in a browser, or the operator, allows it.
    #[serde(default)]
    pub awaits_allowing: bool,
    /// Of what may keep people from signing in.
    #[serde(default)]
    pub warnings: Vec<String>,
}

pub struct SignInMethods {
    pub provider: bool,
    pub passwords: bool,
}

pub async fn sign_in_methods(db: impl PgExecutor<'_>, snapshot: &Snapshot) -> Result<SignInMethods> {
    let settings = load(db, snapshot).await?;
    Ok(SignInMethods {
        provider: settings.is_some(),
        passwords: settings.and_then(|settings| settings.passwords) != Some(false),
    })
}

pub(super) async fn check_allows_passwords(db: impl PgExecutor<'_>, snapshot: &Snapshot) -> Result<()> {
    if !sign_in_methods(db, snapshot).await?.passwords {
        return Err(Code::Forbidden.because("Passwords are switched off here. Use single sign-on."));
    }
    Ok(())
}

pub async fn show(registry: &Registry, caller: &Caller) -> Result<SignOnView> {
    caller.may_audit("see the settings of single sign-on")?;
    let settings =
        load(&registry.db, &caller.snapshot).await?.map(|settings| SignOn { client_secret: None, ..settings });
    let awaits_allowing = match &settings {
        Some(settings) => !allowed_issuer::is_allowed(&registry.db, &caller.snapshot, &settings.issuer).await?,
        None => false,
    };
    Ok(SignOnView {
        redirect_uri: flow::redirect_uri(registry, &caller.snapshot),
        trust_addresses: settings.as_ref().is_some_and(SignOn::trusts_addresses),
        settings: settings.map(|settings| SignOn { trust_addresses: None, ..settings }),
        awaits_allowing,
        warnings: Vec::from_iter(awaits_allowing.then(|| allowed_issuer::NOT_ALLOWED.into())),
    })
}

pub async fn set(registry: &Registry, admin: &Admin, settings: SignOn) -> Result<SignOnView> {
    let mut new = settings.checked()?;
    let issuer = registry.issuers.get(&new.issuer).await?;
    flow::endpoints(&issuer)?;

    let mut change = Change::begin(&registry.snapshots, admin).await?;
    let snapshot = change.snapshot();
    let before = load(change.db(), &snapshot).await?;
    let of_same_issuer = before.as_ref().filter(|before| before.issuer == new.issuer);
    new.trust_addresses = new.trust_addresses.or(of_same_issuer.and_then(|before| before.trust_addresses));
    // The form comes filled in, so only an issuer that the admin has typed is allowed by saving it.
    let mut allowing = None;
    if of_same_issuer.is_none() && admin.caller().token().is_none() {
        allowing = allowed_issuer::write(&mut change, &new.issuer).await?;
    }
    let kept_secret = before.filter(|before| before.issuer == new.issuer).and_then(|before| before.client_secret);
    let secret = new.client_secret.take().map(|secret| registry.keyring.encrypt(&secret)).transpose()?.or(kept_secret);
    if new.passwords == Some(false) {
        switch_passwords_off(&mut change, &new.issuer).await?;
    }
    sqlx::query!(
        "insert into sign_on
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
         on conflict (workspace_id) do update
         set issuer = $2, client_id = $3, client_secret = $4, scopes = $5, domains = $6, groups_claim = $7,
             group_map = $8, allows_passwords = $9, trusts_addresses = $10",
        snapshot.workspace.id.0,
        new.issuer,
        new.client_id,
        secret,
        &new.scopes,
        &new.domains,
        new.groups_claim,
        json!(new.group_map),
        new.passwords,
        new.trusts_addresses()
    )
    .execute(change.db())
    .await?;
    let mut events = vec![Event::new("sso.set", &snapshot.workspace.name, json!(new))];
    events.extend(allowing);
    if new.groups_claim.is_none() || !new.group_map.is_empty() {
        manage_only(&mut change, new.group_map.values(), &mut events).await?;
    }
    change.commit_all(events).await?;
    let mut view = show(registry, admin.caller()).await?;
    view.warnings.extend(new.scope_warnings(&issuer.metadata));
    Ok(view)
}

/// Passwords work again, and the provider's groups can be changed by hand. Returns whether it was set up.
pub async fn remove(snapshots: &Snapshots, admin: &Admin) -> Result<bool> {
    let mut change = Change::begin(snapshots, admin).await?;
    let workspace = &admin.caller().snapshot.workspace;
    let removed =
        sqlx::query!("delete from sign_on where workspace_id = $1", workspace.id.0).execute(change.db()).await?;
    if removed.rows_affected() == 0 {
        return Ok(false);
    }
    let mut events = vec![Event::new("sso.remove", &workspace.name, json!({}))];
    manage_only(&mut change, [], &mut events).await?;
    change.commit_all(events).await.map(|()| true)
}

/// For someone whose account at the provider was made anew. Returns whether they were linked.
pub async fn unlink(snapshots: &Snapshots, admin: &Admin, email: &str) -> Result<bool> {
    let mut change = Change::begin(snapshots, admin).await?;
    let member = change.caller.named_member(email)?.clone();
    let removed = sqlx::query!("delete from identities where member_id = $1", member.id.0).execute(change.db()).await?;
    let event = (removed.rows_affected() > 0).then(|| Event::about(&member, "member.unlink", json!({})));
    change.commit_all(event.into_iter().collect()).await.map(|()| removed.rows_affected() > 0)
}

impl SignOn {
    fn trusts_addresses(&self) -> bool {
        self.trust_addresses == Some(true)
    }

    /// No refusal: a provider need not list every scope, and some ignore one that they do not know.
    fn scope_warnings(&self, provider: &Metadata) -> Vec<String> {
        let Some(listed) = &provider.scopes_supported else { return Vec::new() };
        let unlisted = self.scopes.iter().filter(|scope| !listed.contains(scope));
        unlisted
            .map(|scope| format!("The provider does not list the scope {scope}, and may refuse every sign-in for it."))
            .collect()
    }

    /// `load` leaves the client secret encrypted, so that all else works without its key.
    fn decrypted(self, registry: &Registry) -> Result<Self> {
        let decrypt = |stored: &str| registry.keyring.decrypt(stored, "The client secret for single sign-on");
        Ok(Self { client_secret: self.client_secret.as_deref().map(decrypt).transpose()?, ..self })
    }

    fn checked(self) -> Result<Self> {
        let word = |field, raw: &str| input::label(field, raw, 500).map(String::from);
        let domain = |raw: &String| {
            let address = format!("a@{}", raw.trim().trim_start_matches('@')).parse::<Email>();
            let address = address.map_err(|_| Code::InvalidRequest.because("Write each domain as example.com."))?;
            Ok(address.as_str()["a@".len()..].to_owned())
        };
        let mapping = |(value, group): (&String, &String)| {
            Ok((word("group_map", value)?, group.parse::<GroupName>()?.to_string()))
        };
        if self.groups_claim.is_none() && !self.group_map.is_empty() {
            return Err(Code::InvalidRequest.because("Name the groups claim too."));
        }
        Ok(Self {
            issuer: word("issuer", &self.issuer)?,
            client_id: word("client_id", &self.client_id)?,
            client_secret: self.client_secret.map(|secret| word("client_secret", &secret)).transpose()?,
            scopes: self.scopes.iter().map(|scope| word("scopes", scope)).collect::<Result<_>>()?,
            domains: self.domains.iter().map(domain).collect::<Result<_>>()?,
            groups_claim: self.groups_claim.map(|claim| word("groups_claim", &claim)).transpose()?,
            group_map: self.group_map.iter().map(mapping).collect::<Result<_>>()?,
            passwords: self.passwords.or(Some(true)),
            trust_addresses: self.trust_addresses,
        })
    }
}

async fn load(db: impl PgExecutor<'_>, snapshot: &Snapshot) -> Result<Option<SignOn>> {
    let row = sqlx::query!(
        r#"select issuer, client_id, client_secret, scopes, domains, groups_claim, allows_passwords,
               trusts_addresses, group_map as "group_map: Json<BTreeMap<String, String>>"
           from sign_on
           where workspace_id = $1"#,
        snapshot.workspace.id.0
    );
    Ok(row.fetch_optional(db).await?.map(|row| SignOn {
        issuer: row.issuer,
        client_id: row.client_id,
        client_secret: row.client_secret,
        scopes: row.scopes,
        domains: row.domains,
        groups_claim: row.groups_claim,
        group_map: row.group_map.0,
        passwords: Some(row.allows_passwords),
        trust_addresses: Some(row.trusts_addresses),
    }))
}

/// The sessions that a password began end, and so do the links that admins have made.
async fn switch_passwords_off(change: &mut Change<'_>, issuer: &str) -> Result<()> {
    let snapshot = change.snapshot();
    allowed_issuer::check(change.db(), &snapshot, issuer).await?;
    let linked_admin = sqlx::query!(
        "select
         from identities i
         join members m on m.id = member_id
         where i.workspace_id = $1 and issuer = $2 and role = 'admin' and deactivated_revision is null
         limit 1",
        snapshot.workspace.id.0,
        issuer
    );
    if linked_admin.fetch_optional(change.db()).await?.is_none() {
        return Err(Code::LastAdmin
            .because("No admin has signed in through this provider yet. Keep passwords on until one has."));
    }
    if sign_in_methods(change.db(), &snapshot).await?.passwords {
        sqlx::query!(
            "with links as (delete from one_time_codes where workspace_id = $1 and purpose = 'password')
             delete from sessions
             where not is_from_provider and member_id in (select id from members where workspace_id = $1)",
            snapshot.workspace.id.0
        )
        .execute(change.db())
        .await?;
    }
    Ok(())
}

/// A group that a map leaves out is emptied: its members were there on the word of a claim that no longer counts.
async fn manage_only(
    change: &mut Change<'_>,
    names: impl IntoIterator<Item = &String>,
    events: &mut Vec<Event>,
) -> Result<()> {
    let names = names.into_iter().map(|name| name.parse()).collect::<Result<Vec<_>>>()?;
    let has_map = !names.is_empty();
    let managed = admission::managed_groups(change, names, events).await?;
    let snapshot = change.snapshot();
    for (&id, &manager) in &snapshot.managed_groups {
        if manager == Manager::Sso && !managed.contains_key(&id) {
            events.extend(groups::write_manager(change, id, None).await?);
            for member in snapshot.members.values().filter(|member| has_map && !member.is_service_account()) {
                events.extend(groups::write_membership(change, id, member, false).await?);
            }
        }
    }
    Ok(())
}
