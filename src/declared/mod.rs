//! A workspace's configuration as one TOML file.
//!
//! `file` is its shape. `current` reads the workspace into that shape, and `text` writes it. Both sides are taken apart
//! into `items`, which `plan` compares and `references` checks. `apply` then makes each step by the operation that the
//! API has for it, all in one change.

pub mod apply;
mod current;
pub mod file;
mod items;
pub mod mistakes;
pub mod plan;
mod references;
mod steps;
pub mod text;
