//! Just enough git to serve one-commit repositories: objects, packs and the upload-pack protocol.
//! Nothing here touches the database or the network.

pub mod object;
pub mod pack;
pub mod protocol;
pub mod request;
pub mod stored;
pub mod tree;

pub use gix_hash::ObjectId;

pub const HASH: gix_hash::Kind = gix_hash::Kind::Sha1;

/// Switches off every conversion that a client's git settings could apply at checkout.
pub const ATTRIBUTES_PATH: &str = ".gitattributes";
pub const ATTRIBUTES: &[u8] = b"* -text -ident -filter -working-tree-encoding\n";
