-- The category under which a marketplace lists an imported plugin. It stands in where the manifest names none.
alter table versions add listed_category text;
