//! Every page and form. The access-matrix test reads its list of them from this file.

use axum::{
    Router,
    extract::{DefaultBodyLimit, MatchedPath, Request, State},
    handler::Handler,
    http::{Method, header},
    middleware::{self, Next},
    response::Response,
    routing::{get, post},
};

use super::{
    account, admin, assets, audiences, budget, catalog, connect, context, device, inventory, plugin, publish,
    reference, requests, sign_in, tokens, trust, uses,
};
use crate::http::App;

#[rustfmt::skip]
fn pages() -> Router<App> {
    Router::new()
        .route("/{ws}/", get(catalog::page))
        .route("/{ws}/sign-in", get(sign_in::page).post(sign_in::submit))
        .route("/{ws}/sso", get(sign_in::to_provider))
        .route("/{ws}/sso/callback", get(sign_in::from_provider))
        .route("/{ws}/sign-out", post(sign_in::sign_out))
        .route("/{ws}/join", get(sign_in::join_page).post(sign_in::join))
        .route("/{ws}/account", get(account::page).post(account::change_password))
        .route("/{ws}/account/uses", get(uses::own))
        .route("/{ws}/view-as", post(account::view_as))
        .route("/{ws}/connect", get(connect::page).post(connect::paste))
        .route("/{ws}/device", get(device::page).post(device::decide))
        .route("/{ws}/members/{email}/tokens", post(tokens::create))
        .route("/{ws}/members/{email}/tokens/{id}/revoke", post(tokens::revoke))
        .route("/{ws}/budget/{subject}", get(budget::page))
        .route("/{ws}/api", get(reference::page))
        .route("/{ws}/requests", get(requests::page).post(requests::ask))
        .route("/{ws}/requests/{id}", post(requests::answer))
        .route("/{ws}/inventory", get(inventory::page))
        .route("/{ws}/suggestions", get(audiences::suggestions))
        // The operation counts the bytes, against the configured limit.
        .route("/{ws}/publish", get(publish::page).post(publish::upload).layer(DefaultBodyLimit::disable()))
        .route("/{ws}/publish/{id}", get(publish::report).post(publish::confirm))
        .route("/{ws}/plugins/{name}", get(plugin::overview::page))
        .route("/{ws}/plugins/{name}/versions", get(plugin::versions::page))
        .route("/{ws}/plugins/{name}/versions/{version}", get(plugin::overview::page))
        .route("/{ws}/plugins/{name}/versions/{version}/archive", get(plugin::files::archive))
        .route("/{ws}/plugins/{name}/versions/{version}/sbom", get(plugin::evidence::sbom))
        .route("/{ws}/plugins/{name}/versions/{version}/attestation", get(plugin::evidence::attestation))
        .route("/{ws}/plugins/{name}/versions/{version}/files", get(plugin::files::page))
        .route("/{ws}/plugins/{name}/versions/{version}/files/{*path}", get(plugin::files::page))
        .route("/{ws}/plugins/{name}/versions/{version}/raw/{*path}", get(plugin::files::raw))
        .route("/{ws}/plugins/{name}/skills/{*skill}", get(plugin::skill::page))
        .route("/{ws}/plugins/{name}/uses", get(uses::of_plugin))
        .route("/{ws}/plugins/{name}/diff", get(plugin::versions::diff))
        .route("/{ws}/plugins/{name}/versions/{version}/review", get(plugin::review::page).post(plugin::review::decide))
        .route("/{ws}/plugins/{name}/versions/{version}/recall", get(plugin::recall::page).post(plugin::recall::submit))
        .route("/{ws}/plugins/{name}/versions/{version}/recall.csv", get(plugin::recall::export))
        .route("/{ws}/plugins/{name}/versions/{version}/yank", post(plugin::rollout::yank))
        .route("/{ws}/plugins/{name}/channels", post(plugin::rollout::move_channel))
        .route("/{ws}/plugins/{name}/channels/delete", post(plugin::rollout::delete_channel))
        .route("/{ws}/plugins/{name}/rollback", post(plugin::rollout::roll_back))
        .route("/{ws}/plugins/{name}/restore", post(plugin::rollout::restore))
        .route("/{ws}/plugins/{name}/deprecation", post(plugin::rollout::deprecate))
        .route("/{ws}/plugins/{name}/delete", post(plugin::rollout::delete))
        .route("/{ws}/plugins/{name}/usage", get(plugin::usage::page))
        .route("/{ws}/plugins/{name}/usage.csv", get(plugin::usage::export))
        .route("/{ws}/plugins/{name}/share", get(plugin::share::page).post(plugin::share::grant))
        .route("/{ws}/plugins/{name}/unshare", post(plugin::share::take_back))
        .route("/{ws}/plugins/{name}/settings", post(plugin::share::save_settings))
        .route("/{ws}/plugins/{name}/maintainers", post(plugin::share::add_maintainer))
        .route("/{ws}/plugins/{name}/maintainers/remove", post(plugin::share::remove_maintainer))
        .route("/{ws}/trust/{holder}", get(trust::page).post(trust::add))
        .route("/{ws}/trust/{holder}/remove", post(trust::remove))
        .route("/{ws}/trust/{holder}/require", post(trust::require))
        .route("/{ws}/admin", get(admin::overview::page))
        .route("/{ws}/admin/members", get(admin::members::list))
        .route("/{ws}/admin/invite", post(admin::members::invite))
        .route("/{ws}/admin/service-accounts", post(admin::members::add_service_account))
        .route("/{ws}/admin/members/{email}", get(admin::members::page).post(admin::members::update))
        .route("/{ws}/admin/members/{email}/link", post(admin::members::link))
        .route("/{ws}/admin/groups", get(admin::groups::list).post(admin::groups::create))
        .route("/{ws}/admin/groups/{group}", get(admin::groups::page).post(admin::groups::rename))
        .route("/{ws}/admin/groups/{group}/add", post(admin::groups::add))
        .route("/{ws}/admin/groups/{group}/remove", post(admin::groups::remove))
        .route("/{ws}/admin/groups/{group}/delete", post(admin::groups::delete))
        .route("/{ws}/admin/collections", get(admin::collections::list).post(admin::collections::create))
        .route("/{ws}/admin/collections/{collection}", get(admin::collections::page).post(admin::collections::set_plugins))
        .route("/{ws}/admin/collections/{collection}/share", post(admin::collections::share))
        .route("/{ws}/admin/collections/{collection}/unshare", post(admin::collections::take_back))
        .route("/{ws}/admin/collections/{collection}/delete", post(admin::collections::delete))
        .route("/{ws}/admin/review", get(admin::review::page).post(admin::review::decide))
        .route("/{ws}/admin/duties", post(admin::review::set_duty))
        .route("/{ws}/admin/mirrors", get(admin::mirrors::list).post(admin::mirrors::create))
        .route("/{ws}/admin/mirrors/{mirror}", get(admin::mirrors::page).post(admin::mirrors::update))
        .route("/{ws}/admin/mirrors/{mirror}/plugins", post(admin::mirrors::choose))
        .route("/{ws}/admin/mirrors/{mirror}/run", post(admin::mirrors::run))
        .route("/{ws}/admin/mirrors/{mirror}/delete", post(admin::mirrors::delete))
        .route("/{ws}/admin/rules", get(admin::rules::list).post(admin::rules::create))
        .route("/{ws}/admin/rules/{rule}", get(admin::rules::page).post(admin::rules::update))
        .route("/{ws}/admin/rules/{rule}/delete", post(admin::rules::delete))
        .route("/{ws}/admin/rules/{rule}/exceptions", post(admin::rules::except))
        .route("/{ws}/admin/rules/{rule}/exceptions/remove", post(admin::rules::end_exception))
        .route("/{ws}/admin/skills", get(admin::skills::page))
        .route("/{ws}/admin/skills/companion", post(admin::skills::publish_companion))
        .route("/{ws}/admin/skills/default", post(admin::skills::stop_default))
        .route("/{ws}/admin/builds", get(admin::builds::page).post(admin::builds::rebuild))
        .route("/{ws}/admin/machines", get(admin::machines::page))
        .route("/{ws}/admin/tokens", get(admin::tokens::page))
        .route("/{ws}/admin/unmaintained", get(admin::unmaintained::page))
        .route("/{ws}/admin/machines.csv", get(admin::machines::export))
        .route("/{ws}/admin/machines/settings", get(admin::managed::page))
        .route("/{ws}/admin/access", get(admin::matrix::page).post(admin::matrix::save))
        .route("/{ws}/admin/settings", get(admin::settings::page).post(admin::settings::save))
        .route("/{ws}/admin/settings.toml", get(admin::settings::dump))
        .route("/{ws}/admin/sign-on", get(admin::sign_on::page).post(admin::sign_on::save))
        .route("/{ws}/admin/sign-on/allow", post(admin::sign_on::allow_issuer))
        .route("/{ws}/admin/sign-on/remove", post(admin::sign_on::remove))
        .route("/{ws}/admin/sign-on/scim", post(admin::sign_on::connect_directory))
        .route("/{ws}/admin/sign-on/scim/remove", post(admin::sign_on::disconnect_directory))
        .route("/{ws}/admin/webhooks", get(admin::webhooks::list).post(admin::webhooks::create))
        .route("/{ws}/admin/webhooks/{id}", get(admin::webhooks::page).post(admin::webhooks::test))
        .route("/{ws}/admin/webhooks/{id}/remove", post(admin::webhooks::remove))
        .route("/{ws}/admin/audit", get(admin::audit::page))
        .route("/{ws}/admin/audit.csv", get(admin::audit::export))
}

pub fn add_pages(api: Router<App>, app: &App) -> Router<App> {
    api.merge(pages().route_layer(middleware::from_fn_with_state(app.clone(), context::receive)))
        .route("/-/assets/{file}", get(assets::serve))
        .route("/-/downloads/{file}", get(assets::download))
        .layer(middleware::from_fn_with_state(app.clone(), in_a_browser))
}

/// A feed's URL shows the catalog in a browser, and a URL of nothing shows a page that says so.
async fn in_a_browser(State(app): State<App>, request: Request, next: Next) -> Response {
    let accepted = request.headers().get(header::ACCEPT).and_then(|kinds| kinds.to_str().ok());
    if request.method() != Method::GET || !accepted.is_some_and(|kinds| kinds.contains("text/html")) {
        return next.run(request).await;
    }
    let context = middleware::from_fn_with_state(app.clone(), context::receive);
    match request.extensions().get::<MatchedPath>().map(MatchedPath::as_str) {
        Some("/" | "/{ws}") => catalog::page.layer(context).call(request, app).await,
        None => context::no_such_page.layer(context).call(request, app).await,
        Some(_) => next.run(request).await,
    }
}
