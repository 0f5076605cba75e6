alter table workspaces add member_publishing boolean not null default false;

alter table plugins
    -- Members who do not get it can find it, and ask for it.
    add is_listed boolean not null default false,
    add issues_url text,
    -- A plain member created it, so it is shared widely only on request.
    add is_personal boolean not null default false;
-- Every catalog asks for them.
create index listed_plugins on plugins (workspace_id, name) where is_listed;

alter table versions add notes text;

-- A job can be trusted with every plugin whose name starts so, as in `acme-*`.
alter table trusted_jobs
    add pattern text,
    drop constraint trusted_jobs_check,
    add check (num_nonnulls(plugin_id, member_id, pattern) = 1);

-- For a plugin, or for a repository that is not here yet.
create table requests (
    id bigint generated always as identity primary key,
    workspace_id bigint not null references workspaces,
    member_id bigint not null references members,
    plugin_id bigint references plugins,
    -- Whom the plugin is to be shared with. Null for the asker.
    audience text,
    url text,
    -- The repository's plugins. Null for all.
    chosen text[],
    reason text not null,
    asked_at timestamptz not null default clock_timestamp(),
    state text not null default 'open' check (state in ('open', 'approved', 'declined', 'withdrawn')),
    -- The address that they had then.
    answered_by text,
    answered_at timestamptz,
    answer text,
    is_answer_unseen boolean not null default false,
    check (num_nonnulls(plugin_id, url) = 1)
);
create index requests_by_workspace on requests (workspace_id, id);
create index requests_that_count on requests (workspace_id) where state = 'open' or is_answer_unseen;
