alter table workspaces
    add review             text not null default 'off' check (review in ('off', 'new-powers', 'all')),
    add skill_budget_basis text not null default 'window' check (skill_budget_basis in ('window', 'characters', 'tokens')),
    add skill_budget_size  integer not null default 272000;

alter table plugins
    add deprecation     text,
    add successor_id    bigint references plugins,
    -- While it is set, this version and all that were published before it are given to nobody.
    add withdrawn_up_to bigint references versions;

alter table versions
    -- A digest of each part that is not prose, by path: what a review compares.
    add active_parts     jsonb not null default '{}',
    add held_because     text[] not null default '{}',
    add asked_channel    text,
    -- Of its approval, rejection, yanking or recall.
    add decided_at       timestamptz,
    add reason           text,
    add list_tokens      integer not null default 0,
    add list_tokens_bare integer not null default 0,
    add dependencies     text[] not null default '{}';

create table collections (
    id           bigint generated always as identity primary key,
    workspace_id bigint not null references workspaces,
    name         text not null,
    unique (workspace_id, name)
);

create table collection_plugins (
    collection_id bigint not null references collections on delete cascade,
    plugin_id     bigint not null references plugins,
    primary key (collection_id, plugin_id)
);

create table collection_grants (
    id            bigint generated always as identity primary key,
    collection_id bigint not null references collections on delete cascade,
    audience      text not null check (audience in ('public', 'everyone', 'group', 'member')),
    group_id      bigint references groups on delete cascade,
    member_id     bigint references members,
    channel       text not null,
    is_default    boolean not null,
    expires_at    timestamptz,
    check ((audience = 'group') = (group_id is not null)),
    check ((audience = 'member') = (member_id is not null)),
    constraint one_collection_grant_per_audience unique nulls not distinct (collection_id, audience, group_id, member_id)
);

-- The versions in one feed or download. Members with equal views share a row.
create table parcels (
    sha256      bytea primary key,
    version_ids bigint[] not null
);
create index parcels_by_version on parcels using gin (version_ids);

create table deliveries (
    parcel    bytea not null references parcels,
    member_id bigint not null references members,
    -- Null for a download in a browser.
    token_id  bigint references tokens,
    is_feed   boolean not null,
    first_at  timestamptz not null default now(),
    last_at   timestamptz not null default now(),
    constraint one_delivery unique nulls not distinct (parcel, member_id, token_id, is_feed)
);

alter table tokens
    -- When it last asked whether its feed has changed.
    add synced_at  timestamptz,
    -- The feed that it last fetched, and when.
    add parcel     bytea references parcels,
    add fetched_at timestamptz;
