-- Objects that no version names: those of a publish under way or cut off, and those of deleted versions.
create table loose_objects (
    storage_key   text primary key,
    collect_after timestamptz not null
);

-- Its objects and all that was read from them are gone. The row keeps its number from being used again.
alter table versions add is_deleted boolean not null default false,
    add check (state = 'recalled' or not is_deleted);

-- In bytes. Null for none.
alter table workspaces add storage_quota bigint;

-- At most one row. Its storage holds an object of this name, by which the two are known to belong together.
create table installation (id uuid not null default gen_random_uuid(), is_only boolean primary key default true check (is_only));
