//! A signed statement in a DSSE envelope (https://github.com/secure-systems-lab/dsse), and the keys that verify one.

use anyhow::{Context, Result, ensure};
use aws_lc_rs::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_ASN1, EcdsaKeyPair, UnparsedPublicKey},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const PEM_BEGIN: &str = "-----BEGIN PUBLIC KEY-----";
const PEM_END: &str = "-----END PUBLIC KEY-----";

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    pub payload_type: String,
    /// An in-toto statement, in Base64.
    pub payload: String,
    pub signatures: Vec<Signature>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Signature {
    /// ECDSA on P-256 with SHA-256, in Base64.
    pub sig: String,
}

/// As X.509 encodes one.
pub struct PublicKey(pub Vec<u8>);

impl Envelope {
    pub fn sign(statement: &[u8], key: &EcdsaKeyPair) -> Result<Self> {
        let signature = key.sign(&SystemRandom::new(), &signed_bytes(statement))?;
        Ok(Self {
            payload_type: PAYLOAD_TYPE.into(),
            payload: BASE64_STANDARD.encode(statement),
            signatures: vec![Signature { sig: BASE64_STANDARD.encode(signature) }],
        })
    }

    /// The statement, if one of the keys has signed it.
    pub fn open(&self, keys: &[PublicKey]) -> Result<Vec<u8>> {
        ensure!(self.payload_type == PAYLOAD_TYPE, "it holds no in-toto statement");
        let statement = BASE64_STANDARD.decode(&self.payload).context("its statement is damaged")?;
        let signed = signed_bytes(&statement);
        let mut signatures = self.signatures.iter().filter_map(|signature| BASE64_STANDARD.decode(&signature.sig).ok());
        let is_valid = |signature: Vec<u8>| {
            keys.iter()
                .any(|key| UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, &key.0).verify(&signed, &signature).is_ok())
        };
        ensure!(signatures.any(is_valid), "none of the keys has signed this statement");
        Ok(statement)
    }
}

/// DSSE's pre-authentication encoding.
fn signed_bytes(statement: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), statement.len()).as_bytes(), statement].concat()
}

impl PublicKey {
    pub fn to_pem(&self) -> String {
        let encoded = BASE64_STANDARD.encode(&self.0);
        let (first, second) = encoded.split_at(64.min(encoded.len()));
        format!("{PEM_BEGIN}\n{first}\n{second}\n{PEM_END}\n")
    }

    pub fn all_in(pem: &str) -> Result<Vec<Self>> {
        let bodies = pem.split(PEM_BEGIN).skip(1).filter_map(|block| block.split(PEM_END).next());
        let keys = bodies.map(|body| BASE64_STANDARD.decode(String::from_iter(body.split_whitespace())).map(Self));
        let keys: Vec<Self> = keys.collect::<Result<_, _>>().context("a key in it is damaged")?;
        ensure!(!keys.is_empty(), "it holds no public key in PEM");
        Ok(keys)
    }
}
