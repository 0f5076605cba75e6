-- What a version names or has: what the inventory lists, and what rules match. It is read from the files, so a newer
-- translator replaces it.
create table facts (
    version_id bigint not null references versions,
    kind text not null check (kind in ('host', 'package', 'image', 'finding', 'power', 'license')),
    value text not null,
    -- A rule or a query matches the keys that start with its own (src/policy/facts.rs).
    key text collate "C" not null,
    path text,
    line integer
);
create index facts_by_key on facts (key);
create index facts_by_version on facts (version_id);

create table rules (
    id bigint generated always as identity primary key,
    workspace_id bigint not null references workspaces,
    name text not null,
    action text not null check (action in ('warn', 'hold', 'block')),
    reason text not null,
    condition jsonb not null,
    unique (workspace_id, name)
);

-- The first fact by which a rule matches a version.
create table rule_matches (
    rule_id bigint not null references rules on delete cascade,
    plugin_id bigint not null references plugins,
    version_id bigint not null references versions,
    value text not null,
    path text,
    line integer,
    -- A reviewer has let the version through. That ends a hold, and never a block.
    is_approved boolean not null default false,
    primary key (rule_id, version_id)
);
create index rule_matches_by_plugin on rule_matches (plugin_id);
create index rule_matches_by_version on rule_matches (version_id);

-- A job removes each at its end.
create table rule_exceptions (
    id bigint generated always as identity primary key,
    rule_id bigint not null references rules on delete cascade,
    plugin_id bigint not null references plugins,
    reason text not null,
    expires_at timestamptz not null,
    unique (rule_id, plugin_id)
);

create trigger stamp after insert or delete or update on rule_matches for each row execute function stamp_plugin();
create trigger stamp after insert or delete or update on rule_exceptions for each row execute function stamp_plugin();

-- Those who review, or read everything, without being admins.
create table duties (
    workspace_id bigint not null references workspaces,
    duty text not null check (duty in ('reviewer', 'auditor')),
    group_id bigint references groups on delete cascade,
    member_id bigint references members,
    check (num_nonnulls(member_id, group_id) = 1),
    unique nulls not distinct (workspace_id, duty, group_id, member_id)
);

alter table versions
    drop constraint versions_state_check,
    add check (state in ('released', 'held', 'rejected', 'superseded', 'yanked', 'recalled')),
    -- The mirror that took it, by the name that it had.
    add mirror text,
    -- Upstream's commits since the version before, newest first.
    add upstream_commits jsonb not null default '[]';

-- The address that they had then.
alter table builds add approved_by text;
update builds b
set approved_by = a.actor
from versions v
join plugins p on p.id = v.plugin_id
join audit_entries a on a.workspace_id = p.workspace_id and a.subject = p.name and a.action = 'version.approve'
where v.id = b.version_id and b.number = coalesce(a.details->>'build', a.details->>'version');

-- From a withdrawal until a reviewer approves a version.
alter table plugins add holds_imports boolean not null default false;
update plugins set holds_imports = true where withdrawn_up_to is not null;

create table mirrors (
    id bigint generated always as identity primary key,
    workspace_id bigint not null references workspaces,
    name text not null,
    url text not null,
    ref text,
    -- Null for all that upstream offers.
    chosen text[],
    every_seconds bigint not null,
    cooldown_seconds bigint not null,
    -- Null for the workspace's.
    review text check (review in ('off', 'new-powers', 'all')),
    collection_id bigint references collections on delete set null,
    -- Encrypted.
    credential text,
    -- When its settings were last saved. What upstream offers after that is new.
    saved_at timestamptz not null default clock_timestamp(),
    -- Of the last run, and of the last that read upstream.
    ran_at timestamptz,
    error text,
    read_at timestamptz,
    read_commit text,
    unique (workspace_id, name)
);

-- One plugin of a mirror's upstream.
create table mirror_offers (
    mirror_id bigint not null references mirrors on delete cascade,
    name text not null,
    -- Null for those of the first run.
    appeared_at timestamptz,
    -- Of the entry and its commit. While it stays the same, the plugin is not fetched again.
    stamp text,
    -- What inspection last said of it.
    summary jsonb,
    error text,
    -- The version here that has upstream's latest content.
    taken_as text,
    -- Since when upstream has had something that members were not given.
    ahead_since timestamptz,
    removed_at timestamptz,
    renamed_to text,
    primary key (mirror_id, name)
);

-- Upstream's releases that wait out a cooldown. Their archives are loose objects.
create table cooling_releases (
    id bigint generated always as identity primary key,
    mirror_id bigint not null references mirrors on delete cascade,
    name text not null,
    seen_at timestamptz not null default clock_timestamp(),
    release jsonb not null
);
create index cooling_releases_by_plugin on cooling_releases (mirror_id, name);

-- The public halves. A private key is derived from its salt and the secret key, which no table holds.
create table signing_keys (
    id bigint generated always as identity primary key,
    salt text not null,
    public_key text not null unique,
    created_at timestamptz not null default clock_timestamp()
);
