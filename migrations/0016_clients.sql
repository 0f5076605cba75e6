-- The clients whose marketplace files a workspace's feeds hold. One more changes every commit, at which Codex
-- reinstalls everything, so an existing workspace keeps those that it had.
alter table workspaces add clients text[] not null default '{codex,claude}';

-- Copilot CLI reads the files that were made for Claude Code. It cannot sign in to the companion's server.
update builds set offered_to = array_append(offered_to, 'copilot')
where 'claude' = any(offered_to) and plugin_id not in (select id from plugins where name = 'plugyard');

-- This stands until the job that follows an upgrade has inspected the build again.
update inspections
set report = jsonb_set(report, '{verdicts,copilot}', jsonb_build_object(
    'status', report #> '{verdicts,claude,status}',
    'left_out', '[]'::jsonb,
    'notes', jsonb_build_array('It is not inspected for Copilot CLI yet, so this is the verdict of Claude Code.')
))
where build_id in (select id from builds where 'copilot' = any(offered_to)) and report #> '{verdicts,claude}' is not null;
