//! A private Postgres cluster with the schema and no rows. Making one takes a fifth of a usual test's time, so most
//! tests get a copy.

use std::{fs, os::unix::fs::DirBuilderExt, path::Path, sync::LazyLock};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::{Installation, wait_until};

const REMOVE_ALL_ROWS: &str = "
    do $$ begin
        execute (
            select format('truncate %s restart identity', string_agg(quote_ident(tablename), ', '))
            from pg_tables
            where schemaname = 'public' and tablename not in ('_sqlx_migrations', '_plugyard_objects')
        );
    end $$";

/// As a tar, which leaves no folder behind.
static EMPTY: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut server = Installation::new().serve("127.0.0.1:0", &[], "");
    // Its Postgres goes on, with nobody writing.
    server.stop(Signal::SIGKILL);
    server.sql(REMOVE_ALL_ROWS);

    let folder = server.data_dir().join("postgres");
    let pid_file = folder.join("data/postmaster.pid");
    let postmaster = fs::read_to_string(&pid_file).unwrap().lines().next().unwrap().parse().unwrap();
    kill(Pid::from_raw(postmaster), Signal::SIGINT).unwrap();
    wait_until("Postgres has stopped", || !pid_file.exists());

    let mut tar = tar::Builder::new(Vec::new());
    tar.append_dir_all("data", folder.join("data")).unwrap();
    tar.into_inner().unwrap()
});

pub fn copy_into(data_dir: &Path) {
    let folder = data_dir.join("postgres");
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).unwrap();
    tar::Archive::new(&EMPTY[..]).unpack(folder).unwrap();
}
