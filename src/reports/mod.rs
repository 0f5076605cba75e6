//! Who has what. The server knows what it sent, so reports say "fetched". They say "confirmed" only on the word of
//! `plugyard sync`.

pub mod adoption;
pub mod budget;
pub mod exposure;
pub mod inventory;
pub mod machines;
pub mod sync;
pub mod uses;
