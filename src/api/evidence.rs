//! Bills of materials, signed statements, and the keys that verify them.

use axum::{
    Json,
    extract::{Path, State},
    http::header,
    response::IntoResponse,
};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    access::Caller,
    evidence::{
        attestation,
        envelope::Envelope,
        keys::{self, SigningKey},
        sbom,
    },
    http::App,
    platform::{error::Result, paging::Page},
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(show_sbom)).routes(routes!(show_attestation)).routes(routes!(list_signing_keys))
}

/// A version's bill of materials, in CycloneDX 1.6
#[utoipa::path(get, path = "/plugins/{name}/versions/{version}/sbom", tag = "evidence",
    responses((status = OK, body = Object, content_type = "application/vnd.cyclonedx+json")))]
async fn show_sbom(
    State(app): State<App>,
    caller: Caller,
    Path((_, name, version)): Path<(String, String, String)>,
) -> Result<impl IntoResponse> {
    Ok(([(header::CONTENT_TYPE, sbom::MEDIA_TYPE)], Json(sbom::of(&app.registry, &caller, &name, &version).await?)))
}

/// A signed in-toto statement about the build that is served
///
/// A later build's own number also names that build.
#[utoipa::path(get, path = "/plugins/{name}/versions/{version}/attestation", tag = "evidence",
    responses((status = OK, body = Envelope)))]
async fn show_attestation(
    State(app): State<App>,
    caller: Caller,
    Path((_, name, version)): Path<(String, String, String)>,
) -> Result<Json<Envelope>> {
    attestation::of(&app.registry, &caller, &name, &version).await.map(Json)
}

/// The public keys that verify statements, the current one first
#[utoipa::path(get, path = "/signing-keys", tag = "evidence", responses((status = OK, body = Page<SigningKey>)))]
async fn list_signing_keys(State(app): State<App>, caller: Caller) -> Result<Json<Page<SigningKey>>> {
    caller.needs_no_limit()?;
    keys::list(&app.registry.db, &app.registry.keyring).await.map(Page::whole).map(Json)
}
