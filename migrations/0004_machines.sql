-- A `plugyard login` that waits for its member's word.
create table device_logins (
    sha256       bytea primary key,
    workspace_id bigint not null references workspaces,
    user_code    text not null unique,
    token_name   text not null,
    scope        text not null check (scope in ('install', 'publish', 'admin')),
    -- Both are null until someone decides.
    member_id    bigint references members,
    is_approved  boolean,
    expires_at   timestamptz not null
);

-- What `plugyard sync` last said of the machine. All are null until it has.
alter table tokens
    add confirmed_at     timestamptz,
    add installed_ids    bigint[],
    -- Those, and the versions whose files merely lie in a client's cache.
    add on_disk_ids      bigint[],
    -- The token that took its place on the machine, and speaks for it since.
    add successor_id     bigint references tokens,
    -- The feed that the token had then.
    add confirmed_parcel bytea references parcels;
