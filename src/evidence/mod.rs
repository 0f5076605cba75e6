//! What a version is made of and where it came from, in formats that other tools read.

pub mod attestation;
pub mod envelope;
pub mod keys;
pub mod sbom;
