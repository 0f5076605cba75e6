alter table members add password_hash text, add signed_in_at timestamptz;
alter table tokens add used_at timestamptz;

create table sessions (
    sha256     bytea primary key,
    member_id  bigint not null references members,
    expires_at timestamptz not null,
    -- Whose pages an admin is looking at.
    viewing_as bigint references members,
    -- What the next page says about the last form.
    notice     jsonb
);
create index sessions_by_member on sessions (member_id);

-- Secrets that work once: to become the first admin, to choose a password, or to get a token.
create table one_time_codes (
    sha256       bytea primary key,
    workspace_id bigint not null references workspaces,
    purpose      text not null check (purpose in ('setup', 'password', 'connect')),
    member_id    bigint references members,
    -- Null for the operator.
    made_by      bigint references members,
    token_name   text,
    expires_at   timestamptz not null,
    check ((purpose = 'setup') = (member_id is null)),
    check ((purpose = 'connect') = (token_name is not null))
);

-- By a hash of what was typed as the address, which is sometimes a password.
create table sign_in_attempts (
    workspace_id bigint not null references workspaces,
    email_sha256 bytea not null,
    count        integer not null,
    expires_at   timestamptz not null,
    primary key (workspace_id, email_sha256)
);

-- Archives that wait in storage between a dry run and its confirmation.
create table staged_uploads (
    id         text primary key,
    member_id  bigint not null references members,
    size       bigint not null,
    expires_at timestamptz not null
);
