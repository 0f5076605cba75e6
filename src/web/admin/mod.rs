//! The admin console.

pub mod audit;
pub mod groups;
pub mod matrix;
pub mod members;
pub mod settings;
