//! Keeps one member's machine in step. All of it is optional: the stock clients work without.

pub mod doctor;
mod expiry;
pub mod export;
pub mod git;
pub mod login;
pub mod logout;
pub mod managed_settings;
mod moving;
pub mod project;
pub mod schedule;
pub mod selection;
pub mod skills_dir;
pub mod status;
pub mod sync;
pub mod trial;
pub mod verify;
