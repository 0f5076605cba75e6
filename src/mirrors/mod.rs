//! Upstream repositories that the server follows by itself.
//!
//! `settings` are an admin's. A `run` has `reader` fetch upstream, notes what it `offers`, and has `intake` publish the
//! chosen plugins once their `cooldown` is over. `status` is what people are shown.

mod cooldown;
mod intake;
pub mod offers;
mod reader;
pub mod run;
pub mod settings;
pub mod status;

fn subject(mirror: &str) -> String {
    format!("mirror:{mirror}")
}
