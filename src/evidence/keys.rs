//! The installation's signing key.
//!
//! It is derived from the secret key and a salt whenever it is needed, and is never stored. So the database and its
//! backups cannot sign, every replica can, and a new salt or a new secret key gives a new one.

use aws_lc_rs::{
    encoding::AsDer,
    signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair},
};
use chrono::{DateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::Sha256;
use sqlx::{PgConnection, PgPool};
use utoipa::ToSchema;

use super::envelope::PublicKey;
use crate::platform::{
    error::{Error, Result},
    random_hex,
    secrets::Keyring,
};

/// What RFC 5915 puts around a private key on P-256.
const DER_HEAD: &[u8] = b"\x30\x31\x02\x01\x01\x04\x20";
const DER_TAIL: &[u8] = b"\xa0\x0a\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SigningKey {
    /// In PEM.
    pub public_key: String,
    pub created_at: DateTime<Utc>,
    /// Whether it signs now. The others verify what they signed before.
    pub current: bool,
}

pub async fn current(db: &PgPool, keyring: &Keyring) -> Result<EcdsaKeyPair> {
    let salt = sqlx::query_scalar!("select salt from signing_keys order by id desc limit 1");
    // The first is the same on every server, so that two which start together agree.
    let salt = salt.fetch_optional(db).await?.unwrap_or_default();
    register(&mut *db.acquire().await?, keyring, &salt).await
}

/// The current one first.
pub async fn list(db: &PgPool, keyring: &Keyring) -> Result<Vec<SigningKey>> {
    let current = public_half(&current(db, keyring).await?)?;
    let keys = sqlx::query_as!(
        SigningKey,
        r#"select public_key, created_at, public_key = $1 as "current!" from signing_keys order by 3 desc, id desc"#,
        current
    );
    Ok(keys.fetch_all(db).await?)
}

/// For the operator. With `revoke`, the former keys are no longer listed, so what they signed stops verifying.
pub async fn rotate(db: &PgPool, keyring: &Keyring, revoke: bool) -> Result<()> {
    let mut transaction = db.begin().await?;
    if revoke {
        sqlx::query!("delete from signing_keys").execute(&mut *transaction).await?;
    }
    register(&mut transaction, keyring, &random_hex(16)?).await?;
    sqlx::query!(
        "insert into audit_entries (workspace_id, actor, action, subject, details)
         select id, 'operator', 'workspace.rotate_signing_key', name, $1
         from workspaces",
        json!({ "revoked": revoke })
    )
    .execute(&mut *transaction)
    .await?;
    Ok(transaction.commit().await?)
}

async fn register(db: &mut PgConnection, keyring: &Keyring, salt: &str) -> Result<EcdsaKeyPair> {
    let mac = Hmac::<Sha256>::new_from_slice(keyring.current_key().as_bytes()).expect("it takes a key of any length");
    let scalar = mac.chain_update("plugyard signing key ").chain_update(salt).finalize().into_bytes();
    let der = [DER_HEAD, &scalar[..], DER_TAIL].concat();
    let key = EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_ASN1_SIGNING, &der).map_err(Error::internal)?;
    sqlx::query!(
        "insert into signing_keys (salt, public_key)
         select $1, $2
         where not exists (select from signing_keys where public_key = $2)
         on conflict do nothing",
        salt,
        public_half(&key)?
    )
    .execute(db)
    .await?;
    Ok(key)
}

fn public_half(key: &EcdsaKeyPair) -> Result<String> {
    Ok(PublicKey(key.public_key().as_der().map_err(Error::internal)?.as_ref().into()).to_pem())
}
