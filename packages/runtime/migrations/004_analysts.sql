-- What the analysts' topics have yet to be told.

create table oncepost.analysts (
  only_row boolean primary key default true check (only_row),
  noting boolean not null default false,
  -- The one processor that publishes, so that a message's states reach Kafka in order.
  publisher uuid,
  leased_until timestamptz not null default '-infinity',
  revision bigint not null default 0
);
insert into oncepost.analysts default values;

-- The ids that one statement changed. Their state is read when they are published.
create table oncepost.changes (
  id bigint generated always as identity primary key,
  size integer not null,
  operation_ids uuid[],
  refs text[] collate "C",
  decision_ids bigint[]
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
-- Random ids do not compress.
alter table oncepost.changes alter operation_ids set storage external, alter refs set storage external,
  alter decision_ids set storage external;

-- A claim is not noted: its outcome follows at once.
create function oncepost.note_operations() returns trigger language plpgsql as $$
begin
  insert into oncepost.changes (size, operation_ids)
  select count(*), array_agg(id) from changed where kind = 'email' and state <> 'sending' having count(*) > 0;
  return null;
end $$;

create function oncepost.note_projections() returns trigger language plpgsql as $$
begin
  insert into oncepost.changes (size, refs) select count(*), array_agg(ref) from changed having count(*) > 0;
  return null;
end $$;

create function oncepost.note_decisions() returns trigger language plpgsql as $$
begin
  insert into oncepost.changes (size, decision_ids) select count(*), array_agg(id) from changed having count(*) > 0;
  return null;
end $$;

-- The triggers exist only while the topics are on, so that they cost nothing otherwise. It runs as the tables' owner.
create function oncepost.note_changes(wanted boolean) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  watched record;
begin
  for watched in
    values ('operations', 'insert'), ('operations', 'update'), ('decisions', 'insert'),
      ('projections', 'insert'), ('projections', 'update')
  loop
    execute format(
      case when wanted
        then 'create or replace trigger note_%2$s after %2$s on oncepost.%1$s referencing new table as changed
          for each statement execute function oncepost.note_%1$s()'
        else 'drop trigger if exists note_%2$s on oncepost.%1$s'
      end,
      watched.column1, watched.column2);
  end loop;
  update oncepost.analysts set noting = wanted;
  if not wanted then truncate oncepost.changes; end if;
end $$;
