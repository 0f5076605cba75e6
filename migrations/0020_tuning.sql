-- The triggers call it for every row. PL/pgSQL keeps its plan, which a function in SQL makes anew for each statement.
create or replace function next_revision(workspace bigint) returns bigint language plpgsql stable as $$
begin
    return (select revision + 1 from workspaces where id = workspace);
end $$;

-- A publish to everyone stores a recipe for each view. One that fits a page is not worth compressing.
alter table feed_recipes set (toast_tuple_target = 8160);

-- The snapshot knows which plugins are listed.
drop index listed_plugins;
