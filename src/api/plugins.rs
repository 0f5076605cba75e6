//! Publishing, and reading the catalog.

use axum::{
    Json,
    body::Body,
    extract::{Path, Query, State, rejection::QueryRejection},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::preview::{Answer, Changed, Preview, PreviewCaller, answer};
use crate::{
    access::Caller,
    catalog::{
        browse::{self, PluginSummary, PluginView, VersionView},
        deletion::{self, Deletion},
        diff::{self, Diff, DiffOptions},
        lifecycle::Decision,
        publish::{Outcome, Publication, PublishOptions},
        quota::{self, StorageUsage},
        stored::{self, Archive},
        upload,
    },
    http::{
        App,
        extract::{JsonBody, Upload},
    },
    platform::{
        error::{Code, Error, Result},
        paging::{Page, Paging},
    },
    search::plugins::CatalogQuery,
    sharing::{
        listings::{self, ListedPlugin, PluginSettings, PluginUpdate},
        maintainers::{self, Unmaintained},
    },
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_plugins, publish_version))
        .routes(routes!(show_plugin, update_plugin, delete_plugin))
        .routes(routes!(list_unmaintained))
        .routes(routes!(show_version, delete_version))
        .routes(routes!(show_storage))
        .routes(routes!(show_diff))
        .routes(routes!(download_archive))
}

/// Publish a version
///
/// The body is a .tar.gz, .tar or .zip, whatever its Content-Type.
#[utoipa::path(post, path = "/plugins", tag = "plugins", params(PublishOptions),
    request_body(content_type = "application/octet-stream"),
    responses(
        (status = CREATED, body = Publication),
        (status = OK, description = "The same content as before, or a dry run", body = Publication),
    ))]
async fn publish_version(
    State(app): State<App>,
    caller: Result<Caller>,
    options: Result<Query<PublishOptions>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Publication>)> {
    let mut upload = Upload::new(&headers, body);
    let received = async {
        let caller = caller?;
        let Query(options) = options.map_err(|rejection| Code::InvalidRequest.because(rejection.body_text()))?;
        let file = upload::receive(&app.registry, &caller, upload.announced_size, upload.chunks()).await?;
        Ok((caller, options, file))
    };
    let (caller, options, file) = received.await.inspect_err(|_: &Error| upload.linger())?;
    let publication = app.search.publish(caller, options, file).await?;
    let status = if publication.outcome == Outcome::Published { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, Json(publication)))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CatalogPage {
    pub items: Vec<PluginSummary>,
    /// The `cursor` of the next page, if there is one.
    pub next: Option<String>,
    /// On the first page: the listed plugins that the caller does not get, and can ask for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listed: Vec<ListedPlugin>,
}

/// List or search the plugins that the caller may see
#[utoipa::path(get, path = "/plugins", tag = "plugins", params(CatalogQuery, Paging),
    responses((status = OK, body = CatalogPage)))]
async fn list_plugins(
    State(app): State<App>,
    caller: Caller,
    Query(search): Query<CatalogQuery>,
    Query(paging): Query<Paging>,
) -> Result<Json<CatalogPage>> {
    let Page { items, next } = app.search.plugin_page(&caller, &search, &paging).await?;
    let listed = if paging.cursor.is_none() { app.search.listed(&caller, &search).await? } else { Vec::new() };
    Ok(Json(CatalogPage { items, next, listed }))
}

/// A plugin, with its versions and channels
#[utoipa::path(get, path = "/plugins/{name}", tag = "plugins", responses((status = OK, body = PluginView)))]
async fn show_plugin(
    State(app): State<App>,
    caller: Caller,
    Path((_, name)): Path<(String, String)>,
) -> Result<Json<PluginView>> {
    if caller.plugin(&name).is_err() {
        let ListedPlugin { name, .. } = listings::named(&app.registry.db, &caller, &name).await?;
        return Err(Code::NotFound.because(format!(
            "{name} is not shared with you. It is listed, so you can ask for it: plugyard ask {name} --reason WHY"
        )));
    }
    browse::plugin(&app.registry.db, &caller, &name).await.map(Json)
}

/// List a plugin, or say where its faults are reported
#[utoipa::path(patch, path = "/plugins/{name}", tag = "plugins", request_body = PluginUpdate,
    responses((status = OK, body = PluginSettings)))]
async fn update_plugin(
    State(app): State<App>,
    caller: Caller,
    Path((_, name)): Path<(String, String)>,
    JsonBody(update): JsonBody<PluginUpdate>,
) -> Result<Json<PluginSettings>> {
    listings::update(&app.registry.snapshots, &caller, &name, update).await.map(Json)
}

/// The plugins that no active member maintains
#[utoipa::path(get, path = "/unmaintained", tag = "plugins", responses((status = OK, body = Page<Unmaintained>)))]
async fn list_unmaintained(State(app): State<App>, caller: Caller) -> Result<Json<Page<Unmaintained>>> {
    maintainers::unmaintained(&app.registry.db, &caller).await.map(Page::whole).map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Comparison {
    /// Another version, to compare powers with.
    since: Option<String>,
}

/// A version, with its report
#[utoipa::path(get, path = "/plugins/{name}/versions/{version}", tag = "plugins", params(Comparison),
    responses((status = OK, body = VersionView)))]
async fn show_version(
    State(app): State<App>,
    caller: Caller,
    Path((_, name, version)): Path<(String, String, String)>,
    Query(comparison): Query<Comparison>,
) -> Result<Json<VersionView>> {
    browse::version(&app.registry, &caller, &name, &version, comparison.since.as_deref()).await.map(Json)
}

/// How a version differs from another, in powers and line by line
#[utoipa::path(get, path = "/plugins/{name}/versions/{version}/diff", tag = "plugins", params(DiffOptions),
    responses((status = OK, body = Diff)))]
async fn show_diff(
    State(app): State<App>,
    caller: Caller,
    Path((_, name, version)): Path<(String, String, String)>,
    Query(options): Query<DiffOptions>,
) -> Result<Json<Diff>> {
    diff::between(&app.registry, &caller, &name, &version, &options).await.map(Json)
}

/// The author's files, as a .tar.gz
#[utoipa::path(get, path = "/plugins/{name}/versions/{version}/archive", tag = "plugins",
    responses((status = OK, content_type = "application/gzip")))]
async fn download_archive(
    State(app): State<App>,
    caller: Caller,
    Path((_, name, version)): Path<(String, String, String)>,
) -> Result<Archive> {
    stored::archive(&app.registry, &caller, &name, &version).await
}

/// Delete every version of a plugin for good, and its grants
#[utoipa::path(delete, path = "/plugins/{name}", tag = "plugins", params(Preview),
    request_body = Option<Decision>, responses((status = OK, body = Changed<Deletion>)))]
async fn delete_plugin(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, name)): Path<(String, String)>,
    JsonBody(decision): JsonBody<Decision>,
) -> Answer<Deletion> {
    answer(&caller, deletion::delete(&app.registry, &caller, &name, None, decision).await?).await
}

/// Delete one version for good
#[utoipa::path(delete, path = "/plugins/{name}/versions/{version}", tag = "plugins", params(Preview),
    request_body = Option<Decision>, responses((status = OK, body = Changed<Deletion>)))]
async fn delete_version(
    State(app): State<App>,
    PreviewCaller(caller): PreviewCaller,
    Path((_, name, version)): Path<(String, String, String)>,
    JsonBody(decision): JsonBody<Decision>,
) -> Answer<Deletion> {
    answer(&caller, deletion::delete(&app.registry, &caller, &name, Some(&version), decision).await?).await
}

/// How much the workspace stores, and may store
#[utoipa::path(get, path = "/storage", tag = "plugins", responses((status = OK, body = StorageUsage)))]
async fn show_storage(State(app): State<App>, caller: Caller) -> Result<Json<StorageUsage>> {
    quota::show(&app.registry.db, &caller).await.map(Json)
}

impl IntoResponse for Archive {
    fn into_response(self) -> Response {
        let headers = [
            (header::CONTENT_TYPE, "application/gzip".to_owned()),
            (header::CONTENT_LENGTH, self.size.to_string()),
            (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{}\"", self.file_name)),
            (header::ETAG, format!("\"{}\"", self.sha256)),
        ];
        (headers, Body::from_stream(self.content)).into_response()
    }
}
