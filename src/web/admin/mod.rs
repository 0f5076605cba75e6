//! The admin console.

pub mod audit;
pub mod builds;
pub mod collections;
pub mod groups;
pub mod machines;
pub mod managed;
pub mod matrix;
pub mod members;
pub mod mirrors;
pub mod overview;
pub mod review;
pub mod rules;
pub mod settings;
pub mod sign_on;
pub mod skills;
pub mod tokens;
pub mod unmaintained;
pub mod webhooks;
