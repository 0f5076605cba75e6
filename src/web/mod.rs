//! The pages. A handler parses, calls the operation that the API calls, and fills a template of `templates/`.
//!
//! `context` stands before every page, `form` before every change, and `render` makes HTML of users' text.

mod account;
mod admin;
mod assets;
mod audiences;
mod budget;
mod catalog;
mod connect;
mod context;
mod day_chart;
mod device;
mod export;
mod filters;
mod form;
mod frame;
mod inventory;
mod pager;
mod plugin;
mod publish;
mod reference;
mod render;
mod requests;
mod routes;
mod sign_in;
mod tokens;
mod trust;
mod uses;

pub use self::routes::add_pages;
