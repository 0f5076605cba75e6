//! Tests of the real program: each starts `plugyard serve` with its own Postgres, and uses real clients and git.
//! `scripts/test` installs what they need.

mod support;

mod access_matrix;
mod archives;
mod cli;
mod clients;
mod feeds;
mod git;
mod identity;
mod import;
mod inspection;
mod portability;
mod publishing;
mod server;
mod sharing;
