//! A folder, a checkout or a marketplace becomes packages. It calls no API and prints nothing.
//!
//! `upstream` is the way in. `marketplace` and `discovery` find the plugins, `checkouts` gets the files that they are
//! in, `collector` gathers each one's, and `assemble` makes it stand alone.

mod assemble;
mod checkout;
mod checkouts;
pub mod collector;
pub mod confinement;
mod discovery;
mod download;
mod git;
pub mod lfs;
pub mod marketplace;
mod npm;
mod outside_parts;
pub mod packing;
mod source;
mod submodules;
pub mod upstream;
