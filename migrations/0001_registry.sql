create table workspaces (
    id             bigint generated always as identity primary key,
    name           text not null unique,
    display_name   text not null,
    is_default     boolean not null default false,
    public_sharing boolean not null default true,
    force_remove   boolean not null default false,
    -- Raised by every change to access or versions, in that change's transaction.
    revision       bigint not null default 1,
    created_at     timestamptz not null default now()
);
create unique index one_default_workspace on workspaces (is_default) where is_default;

create table members (
    id                   bigint generated always as identity primary key,
    workspace_id         bigint not null references workspaces,
    -- In lowercase. A service account has a bare name here.
    email                text not null,
    role                 text not null check (role in ('guest', 'member', 'publisher', 'admin')),
    deactivated_revision bigint,
    created_at           timestamptz not null default now(),
    unique (workspace_id, email)
);

create table groups (
    id           bigint generated always as identity primary key,
    workspace_id bigint not null references workspaces,
    name         text not null,
    unique (workspace_id, name)
);

create table group_members (
    group_id  bigint not null references groups on delete cascade,
    member_id bigint not null references members,
    primary key (group_id, member_id)
);

-- A revoked token keeps its row: it still opens a feed of tombstones.
create table tokens (
    id               bigint generated always as identity primary key,
    member_id        bigint not null references members,
    name             text not null,
    scope            text not null check (scope in ('install', 'publish', 'admin')),
    sha256           bytea not null unique,
    created_at       timestamptz not null default now(),
    expires_at       timestamptz,
    revoked_at       timestamptz,
    revoked_revision bigint,
    check ((revoked_at is null) = (revoked_revision is null))
);
create index tokens_by_member on tokens (member_id);

create table plugins (
    id           bigint generated always as identity primary key,
    workspace_id bigint not null references workspaces,
    name         text not null,
    -- Nobody knows who fetched a public plugin, so everyone is owed its tombstone.
    was_public   boolean not null default false,
    unique (workspace_id, name)
);

create table maintainers (
    plugin_id bigint not null references plugins,
    member_id bigint references members,
    group_id  bigint references groups on delete cascade,
    check (num_nonnulls(member_id, group_id) = 1),
    unique nulls not distinct (plugin_id, member_id, group_id)
);

create table versions (
    id                bigint generated always as identity primary key,
    plugin_id         bigint not null references plugins,
    number            text not null,
    -- The number as Claude Code's cache spells it.
    number_key        text not null,
    state             text not null check (state in ('released', 'held', 'rejected', 'yanked', 'recalled')),
    -- How the keys of its objects in storage begin.
    storage_key       text not null unique,
    content_sha256    text not null,
    archive_sha256    text not null,
    archive_size      bigint not null,
    objects_sha256    text not null,
    objects_size      bigint not null,
    tree_id           text not null,
    commit_id         text not null,
    -- What a feed needs in order to place the version.
    served_files      bigint not null,
    served_bytes      bigint not null,
    can_inline        boolean not null,
    offered_to_codex  boolean not null,
    offered_to_claude boolean not null,
    -- Parts of the report, apart, so that lists and feeds need not read all of it.
    about             jsonb not null,
    mcp_servers       text[] not null,
    icon              text,
    skill_count       integer not null,
    -- In lowercase.
    category          text,
    runs_code         boolean not null,
    search            tsvector not null default '',
    report            jsonb not null,
    origin            text,
    origin_commit     text,
    published_by      bigint not null references members,
    published_at      timestamptz not null default now(),
    unique (plugin_id, number_key),
    unique (plugin_id, id)
);

create index versions_by_word on versions using gin (search);

-- Every word in `versions.search`, for finding the one that a typo meant.
create table search_words (
    workspace_id bigint not null references workspaces,
    word         text not null,
    primary key (workspace_id, word)
);
create extension if not exists pg_trgm;
create index search_words_by_trigram on search_words using gin (word gin_trgm_ops);

-- A channel is its history; the last move is where it points.
create table channel_moves (
    id         bigint generated always as identity primary key,
    plugin_id  bigint not null references plugins,
    channel    text not null,
    version_id bigint not null,
    moved_at   timestamptz not null default now(),
    foreign key (plugin_id, version_id) references versions (plugin_id, id)
);
create index channel_moves_by_plugin on channel_moves (plugin_id);

create table grants (
    id            bigint generated always as identity primary key,
    plugin_id     bigint not null references plugins,
    audience      text not null check (audience in ('public', 'everyone', 'group', 'member')),
    group_id      bigint references groups on delete cascade,
    member_id     bigint references members,
    channel       text,
    version_id    bigint,
    is_default    boolean not null,
    expires_at    timestamptz,
    made_by_admin boolean not null,
    check ((audience = 'group') = (group_id is not null)),
    check ((audience = 'member') = (member_id is not null)),
    check (num_nonnulls(channel, version_id) = 1),
    foreign key (plugin_id, version_id) references versions (plugin_id, id),
    constraint one_grant_per_audience unique nulls not distinct (plugin_id, audience, group_id, member_id)
);

-- What a member's Codex feed has ever offered, and so may have to withdraw.
create table sent_plugins (
    member_id  bigint not null references members,
    -- Those that were sent for the first time at this revision of the workspace.
    plugin_ids bigint[] not null,
    revision   bigint not null
);
create index sent_plugins_by_member on sent_plugins (member_id, revision);

-- How to build a feed's commit again, for a fetch that arrives after the feed has moved on.
create table feed_recipes (
    workspace_id bigint not null references workspaces,
    commit_id    text not null,
    recipe       text not null,
    stored_at    timestamptz not null default now(),
    primary key (workspace_id, commit_id)
);

create table audit_entries (
    id           bigint generated always as identity primary key,
    workspace_id bigint not null references workspaces,
    at           timestamptz not null default clock_timestamp(),
    -- Null for the operator. `actor` keeps the address as it was then.
    actor_id     bigint references members,
    actor        text not null,
    token_id     bigint references tokens,
    action       text not null,
    subject      text not null,
    details      jsonb not null
);
create index audit_entries_by_workspace on audit_entries (workspace_id, id);
