create table sign_on (
    workspace_id     bigint primary key references workspaces,
    issuer           text not null,
    client_id        text not null,
    client_secret    text,
    scopes           text[] not null,
    domains          text[] not null,
    groups_claim     text,
    -- From the claim's values to groups' names.
    group_map        jsonb not null,
    allows_passwords boolean not null
);

create table identities (
    workspace_id bigint not null references workspaces,
    issuer       text not null,
    subject      text not null,
    member_id    bigint not null references members,
    primary key (workspace_id, issuer, subject),
    unique (member_id, issuer)
);

alter table sessions add is_from_provider boolean not null default false;

alter table workspaces add scim_token_sha256 bytea unique;

alter table members
    -- The attributes that SCIM last gave. Null for a member whom it has never written.
    add scim       jsonb,
    -- SCIM has deleted them, and so no longer sees them.
    add is_removed boolean not null default false;
create index members_by_user_name on members (workspace_id, lower(coalesce(scim->>'userName', email)));

alter table groups add managed_by text check (managed_by in ('sso', 'scim')), add scim jsonb;

-- A CI job whose identity token has these claims may publish the plugin, or install as the service account.
create table trusted_jobs (
    id           bigint generated always as identity primary key,
    workspace_id bigint not null references workspaces,
    plugin_id    bigint references plugins,
    member_id    bigint references members,
    issuer       text not null,
    claims       jsonb not null,
    check (num_nonnulls(plugin_id, member_id) = 1)
);
create index trusted_jobs_by_issuer on trusted_jobs (workspace_id, issuer);

create table spent_identity_tokens (
    sha256     bytea primary key,
    expires_at timestamptz not null
);

alter table tokens
    -- The only plugins that it reads and changes. Null for no such limit.
    add plugins    text[],
    -- Of the job whose identity token it was exchanged for.
    add provenance jsonb;
alter table versions add provenance jsonb;
alter table plugins add requires_trust boolean not null default false;

create table webhooks (
    id           bigint generated always as identity primary key,
    workspace_id bigint not null references workspaces,
    url          text not null,
    secret       bytea not null,
    format       text not null check (format in ('standard', 'slack')),
    topics       text[] not null
);

-- Both the queue and the log.
create table webhook_deliveries (
    id         bigint generated always as identity primary key,
    webhook_id bigint not null references webhooks on delete cascade,
    entry_id   bigint not null references audit_entries,
    topic      text not null,
    message_id uuid not null default gen_random_uuid(),
    attempts   integer not null default 0,
    -- Null once it has arrived, or is given up.
    due_at     timestamptz default now(),
    has_arrived boolean not null default false,
    tried_at   timestamptz,
    outcome    text
);
create index webhook_deliveries_by_time on webhook_deliveries (due_at) where due_at is not null;
create index webhook_deliveries_by_webhook on webhook_deliveries (webhook_id, id);
