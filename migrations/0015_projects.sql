-- Every version that `plugyard sync` has ever found in a project on the machine. Such a download is one that a later
-- sync can vouch for.
alter table tokens add project_ids bigint[];

-- Every public URL that the server has had, so that machines can follow it from one to the next.
create table public_urls (
    url text primary key
);
