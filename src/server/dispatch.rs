//! Hands a request to the router or, if it is a plain one of git's, straight to its handler.

use std::net::SocketAddr;

use axum::{
    Router,
    extract::{ConnectInfo, Request},
    middleware::from_fn_with_state,
    response::Response,
};
use futures::FutureExt;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;

use super::middleware;
use crate::{
    api::{self, git},
    http::App,
    web,
};

pub fn router(app: &App) -> Router {
    let routes = web::add_pages(api::routes(), app);
    routes.layer(from_fn_with_state(app.clone(), middleware::around_route)).with_state(app.clone())
}

pub fn answer(
    app: &App,
    router: &Router,
    mut request: Request,
    peer: SocketAddr,
) -> impl Future<Output = Response> + use<> {
    if git::is_plain(&request) {
        let app = app.clone();
        let direct = async move {
            middleware::around_request(&app, peer, request, |request| git::answer_plain(app.clone(), request)).await
        };
        return direct.left_future();
    }
    request.extensions_mut().insert(ConnectInfo(peer));
    TowerToHyperService::new(router.clone()).call(request).map(|Ok(response)| response).right_future()
}
