-- Each plugin, member and token bears the workspace's revision at which it last changed, so that a server reloads
-- only those. Triggers set it, so that no operation can forget to. A change raises the revision as its last step.
alter table plugins add revision bigint not null default 1;
alter table members add revision bigint not null default 1;
alter table tokens add revision bigint not null default 1;
create index plugins_by_revision on plugins (workspace_id, revision);
create index members_by_revision on members (workspace_id, revision);
create index tokens_by_revision on tokens (revision);
create index group_members_by_member on group_members (member_id);

create function next_revision(workspace bigint) returns bigint language sql stable
as 'select revision + 1 from workspaces where id = workspace';

create function stamp_itself() returns trigger language plpgsql as $$
begin
    new.revision = next_revision(new.workspace_id);
    return new;
end $$;

create function stamp_token() returns trigger language plpgsql as $$
begin
    new.revision = (select next_revision(workspace_id) from members where id = new.member_id);
    return new;
end $$;

create function stamp_plugin() returns trigger language plpgsql as $$
begin
    update plugins set revision = next_revision(workspace_id)
    where id = coalesce(new.plugin_id, old.plugin_id) and revision <> next_revision(workspace_id);
    return null;
end $$;

create function stamp_collected_plugins() returns trigger language plpgsql as $$
begin
    update plugins set revision = next_revision(workspace_id)
    where id in (select plugin_id from collection_plugins where collection_id = coalesce(new.collection_id, old.collection_id));
    return null;
end $$;

create function stamp_member() returns trigger language plpgsql as $$
begin
    update members set revision = next_revision(workspace_id)
    where id = coalesce(new.member_id, old.member_id) and revision <> next_revision(workspace_id);
    return null;
end $$;

create trigger stamp before insert or update on plugins for each row execute function stamp_itself();
create trigger stamp before insert or update of email, role, deactivated_revision on members
    for each row execute function stamp_itself();
create trigger stamp before insert or update of scope, expires_at, revoked_revision on tokens
    for each row execute function stamp_token();
create trigger stamp after insert or delete or update of state on versions for each row execute function stamp_plugin();
create trigger stamp after insert or delete or update on channel_moves for each row execute function stamp_plugin();
create trigger stamp after insert or delete or update on grants for each row execute function stamp_plugin();
create trigger stamp after insert or delete or update on maintainers for each row execute function stamp_plugin();
create trigger stamp after insert or delete on collection_plugins for each row execute function stamp_plugin();
create trigger stamp after insert or delete or update on collection_grants
    for each row execute function stamp_collected_plugins();
create trigger stamp after insert or delete on group_members for each row execute function stamp_member();
create trigger stamp after insert on sent_plugins for each row execute function stamp_member();
