-- By which a workspace's file knows it.
alter table webhooks add name text;
update webhooks set name = 'webhook-' || id;
alter table webhooks alter name set not null, add unique (workspace_id, name);
