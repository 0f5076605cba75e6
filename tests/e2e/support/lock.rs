//! Holds the server's queries up, so that a test can act while they wait.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Stdio},
};

use super::Server;

/// A `psql` in the middle of a transaction, until it is dropped.
pub struct Lock(Child);

impl Lock {
    pub fn hold(server: &Server, statement: &str) -> Self {
        let mut psql = server.psql().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        writeln!(psql.stdin.as_ref().unwrap(), "begin; {statement}; select 'held';").unwrap();
        assert!(BufReader::new(psql.stdout.as_mut().unwrap()).lines().any(|line| line.unwrap() == "held"));
        Self(psql)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}
