-- A later step has no row in `queue` until its parent is accepted, so lists of pending operations find it here.
-- A column, since an index that named `state` would keep a claim from updating its row in place.
alter table oncepost.operations
  add follows boolean generated always as (parent_id is not null and state = 'pending') stored;
create index operations_following on oncepost.operations (id) where follows;
