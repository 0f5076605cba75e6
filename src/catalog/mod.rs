//! Plugins, their versions and their channels.

pub mod browse;
pub mod builds;
pub mod categories;
pub mod channels;
pub mod deletion;
pub mod deliveries;
pub mod diff;
pub mod files;
pub mod lifecycle;
pub mod lockable;
pub mod orphans;
pub mod prepare;
pub mod publish;
pub mod quota;
pub mod review;
pub mod skills;
pub mod staging;
pub mod stored;
pub mod upload;
pub mod visible;

use axum::http::StatusCode;

use crate::{
    package::refusal::{Failure, Refusal},
    platform::error::Error,
};

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let too_large = refusal.reason.is_about_size();
        Self {
            status: if too_large { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::UNPROCESSABLE_ENTITY },
            code: refusal.reason.code().into(),
            message: refusal.message,
            findings: (!refusal.findings.is_empty()).then(|| Box::new(serde_json::json!(refusal.findings))),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(refusal) => refusal.into(),
            Failure::Io(error) => error.into(),
        }
    }
}
