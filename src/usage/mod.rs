//! Who has what. The server knows what it sent, never what is installed, so every report says "fetched".

pub mod adoption;
pub mod budget;
pub mod deliveries;
pub mod exposure;
pub mod fleet;
