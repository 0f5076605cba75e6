//! Workspaces, and the members, groups and tokens in them.

pub mod groups;
pub mod members;
pub mod names;
pub mod tokens;
pub mod workspaces;
