//! Every stored secret: encrypting those that are not under the current key, and naming those that no key opens.

use sqlx::{AssertSqlSafe, PgPool};

use crate::platform::{error::Result, secrets::Keyring};

/// A table, with a `workspace_id`, that holds what `Keyring::encrypt` returns.
struct Holder {
    table: &'static str,
    columns: &'static [&'static str],
    /// SQL that names a row's secrets to the operator.
    name: &'static str,
    remedy: &'static str,
}

const HOLDERS: [Holder; 3] = [
    Holder {
        table: "mirrors",
        columns: &["credential"],
        name: "format('the credential of the mirror %s', held.name)",
        remedy: "enter it again on the mirror's page",
    },
    Holder {
        table: "sign_on",
        columns: &["client_secret"],
        name: "'the client secret for single sign-on'",
        remedy: "enter it again with `plugyard sso set`",
    },
    Holder {
        table: "webhooks",
        columns: &["url", "secret"],
        name: "format('the URL and secret of webhook %s (%s)', held.id, target)",
        remedy: "remove the webhook and add it again",
    },
];

/// For a server's start and a restore. Returns a warning for each secret that cannot be decrypted. Those stay as they
/// are, so that the right key still brings them back.
pub async fn encrypt_all(db: &PgPool, keyring: &Keyring) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for holder in &HOLDERS {
        for column in holder.columns {
            for name in holder.encrypt_column(db, keyring, column).await? {
                let warning = format!(
                    "cannot decrypt {name}; give the server the key that it was stored with as --secret-key, or {}",
                    holder.remedy
                );
                if !warnings.contains(&warning) {
                    warnings.push(warning);
                }
            }
        }
    }
    Ok(warnings)
}

/// Whether there are secrets, and the keyring opens none of them.
pub async fn opens_none(db: &PgPool, keyring: &Keyring) -> Result<bool> {
    let mut stored: Vec<String> = Vec::new();
    for Holder { table, columns, .. } in &HOLDERS {
        for column in *columns {
            let select = format!("select {column} from {table} where {column} is not null");
            stored.extend(sqlx::query_scalar::<_, String>(AssertSqlSafe(select)).fetch_all(db).await?);
        }
    }
    Ok(!stored.is_empty() && stored.iter().all(|secret| keyring.decrypt(secret, "A secret").is_err()))
}

impl Holder {
    /// Returns the names of the rows that it cannot decrypt.
    async fn encrypt_column(&self, db: &PgPool, keyring: &Keyring, column: &str) -> Result<Vec<String>> {
        let Self { table, name, .. } = self;
        let select = format!(
            "select held.{column}, {name} || ' in ' || w.name
             from {table} held
             join workspaces w on w.id = workspace_id
             where held.{column} is not null
             order by 2"
        );
        let rows: Vec<(String, String)> = sqlx::query_as(AssertSqlSafe(select)).fetch_all(db).await?;
        let mut unreadable = Vec::new();
        let mut has_rewritten = false;
        for (stored, name) in rows {
            if keyring.is_current(&stored) {
                continue;
            }
            let Ok(secret) = keyring.decrypt(&stored, &name) else {
                unreadable.push(name);
                continue;
            };
            // By its value, so that one which another server has replaced meanwhile stands.
            let update = format!("update {table} set {column} = $2 where {column} = $1");
            sqlx::query(AssertSqlSafe(update)).bind(&stored).bind(keyring.encrypt(&secret)?).execute(db).await?;
            has_rewritten = true;
        }
        // An update leaves the old value in the table's file. If another server holds the table, that one's vacuum will do.
        if has_rewritten
            && let Err(error) = sqlx::raw_sql(AssertSqlSafe(format!("vacuum full {table}"))).execute(db).await
        {
            tracing::warn!(table, cause = error.to_string(), "cannot clear former secrets from the table's file");
        }
        Ok(unreadable)
    }
}
