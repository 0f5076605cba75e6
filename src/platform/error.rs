//! Every way in which a request can fail. Programs match the code, so the wording is free to improve.

use std::{borrow::Cow, io, iter};

use axum::http::StatusCode;
use sqlx::postgres::{PgDatabaseError, PgSeverity};

macro_rules! codes {
    ($($variant:ident $code:literal $status:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $($variant,)* }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            fn definition(self) -> (&'static str, StatusCode) {
                match self { $(Self::$variant => ($code, StatusCode::$status),)* }
            }
        }
    };
}

codes! {
    InvalidRequest "invalid_request" BAD_REQUEST,
    AuthorizationPending "authorization_pending" BAD_REQUEST,
    Unauthenticated "unauthenticated" UNAUTHORIZED,
    TokenExpired "token_expired" FORBIDDEN,
    TokenRevoked "token_revoked" FORBIDDEN,
    MemberDeactivated "member_deactivated" FORBIDDEN,
    Forbidden "forbidden" FORBIDDEN,
    InsufficientScope "insufficient_scope" FORBIDDEN,
    NameTaken "name_taken" FORBIDDEN,
    UntrustedJob "untrusted_job" FORBIDDEN,
    BadIdentityToken "bad_identity_token" FORBIDDEN,
    TrustRequired "trust_required" FORBIDDEN,
    OwnVersion "own_version" FORBIDDEN,
    PublicSharingOff "public_sharing_off" FORBIDDEN,
    NotFound "not_found" NOT_FOUND,
    MethodNotAllowed "method_not_allowed" METHOD_NOT_ALLOWED,
    AlreadyExists "already_exists" CONFLICT,
    VersionConflict "version_conflict" CONFLICT,
    OriginDiffers "origin_differs" CONFLICT,
    VersionUnavailable "version_unavailable" CONFLICT,
    PreviewOutdated "preview_outdated" CONFLICT,
    ManagedGroup "managed_group" CONFLICT,
    LastAdmin "last_admin" CONFLICT,
    LastMaintainer "last_maintainer" CONFLICT,
    RequestTooLarge "request_too_large" PAYLOAD_TOO_LARGE,
    QuotaExceeded "quota_exceeded" PAYLOAD_TOO_LARGE,
    RequestClosed "request_closed" CONFLICT,
    RequestNeeded "request_needed" FORBIDDEN,
    InvalidFile "invalid_file" UNPROCESSABLE_ENTITY,
    TargetRefused "target_refused" UNPROCESSABLE_ENTITY,
    TargetFailed "target_failed" FAILED_DEPENDENCY,
    TooManyAttempts "too_many_attempts" TOO_MANY_REQUESTS,
    RateLimited "rate_limited" TOO_MANY_REQUESTS,
    Internal "internal" INTERNAL_SERVER_ERROR,
    DamagedObject "damaged_object" INTERNAL_SERVER_ERROR,
    Unavailable "unavailable" SERVICE_UNAVAILABLE,
}

impl Code {
    pub fn as_str(self) -> &'static str {
        self.definition().0
    }

    pub fn because(self, message: impl Into<String>) -> Error {
        let (code, status) = self.definition();
        Error { status, code: code.into(), message: message.into(), findings: None }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub status: StatusCode,
    pub code: Cow<'static, str>,
    /// Names the cause and says what to do.
    pub message: String,
    /// Of a refused plugin.
    pub findings: Option<Box<serde_json::Value>>,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn is(&self, code: Code) -> bool {
        self.code == code.as_str()
    }

    /// The cause goes to the log alone: it can name paths and queries.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!(cause = cause.to_string(), "request failed");
        Code::Internal.because("The server failed. Try again; its log has the cause.")
    }

    pub fn unavailable(peer: &str, cause: impl std::fmt::Display) -> Self {
        tracing::error!(peer, cause = cause.to_string(), "a peer is unavailable");
        Code::Unavailable.because(format!("The server cannot reach its {peer}. Try again in a moment."))
    }

    /// For what the object store reports, however deep it has wrapped a full disk.
    pub fn of_storage(error: &(dyn std::error::Error + 'static)) -> Self {
        let mut causes = iter::successors(Some(error), |cause| cause.source());
        if causes.any(|cause| cause.downcast_ref().is_some_and(is_disk_full)) {
            return Self::disk_full("disk", error);
        }
        // The library gives an S3 server's status only as text.
        if error.to_string().contains("507 Insufficient Storage") {
            return Self::disk_full("storage", error);
        }
        Self::unavailable("storage", error)
    }

    fn disk_full(place: &str, cause: impl std::fmt::Display) -> Self {
        tracing::error!(place, cause = cause.to_string(), "the disk is full");
        Code::Unavailable.because(format!("The server's {place} is full, so nothing was changed. Tell its operator."))
    }
}

fn is_disk_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Tls};
        if matches!(error, Io(_) | Tls(_) | PoolTimedOut | PoolClosed) {
            return Self::unavailable("database", error);
        }
        let reported = error.as_database_error().and_then(|reported| reported.try_downcast_ref::<PgDatabaseError>());
        let Some(reported) = reported else { return Self::internal(error) };
        // A new connection meets a full disk in this file, for which Postgres may give no code.
        if reported.code() == "53100" || reported.message().starts_with("could not write init file") {
            return Self::disk_full("database's disk", error);
        }
        // A wait for a lock, or a statement, has passed its time limit.
        if matches!(reported.code(), "55P03" | "57014") {
            tracing::error!(cause = error.to_string(), "the database is busy");
            return Code::Unavailable.because("The database did not answer in time. Try again in a moment.");
        }
        let ends_connection = matches!(reported.severity(), PgSeverity::Fatal | PgSeverity::Panic);
        // A lost connection, exhausted resources, a shutdown, and a failing disk.
        let is_outage = ["08", "53", "57", "58"].iter().any(|class| reported.code().starts_with(class));
        if ends_connection || is_outage { Self::unavailable("database", error) } else { Self::internal(error) }
    }
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        Self::of_storage(&error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if is_disk_full(&error) { Self::disk_full("disk", error) } else { Self::internal(error) }
    }
}

macro_rules! internal_errors {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::internal(error)
            }
        }
    )*};
}

internal_errors!(serde_json::Error, tokio::task::JoinError);
