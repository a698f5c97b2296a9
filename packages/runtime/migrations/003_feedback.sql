-- What became of mail after it was accepted.

-- Neutral, address-free facts, which outlive their events' payloads. Append-only. Feedback can beat the send's own
-- reply, so a fact is never attached to an operation: `ref` is joined to the operation's id or provider id.
create table oncepost.feedback (
  event_id uuid not null,
  operation_id uuid,
  -- A digest of the recipient. The nil UUID where the provider names none.
  address_hash uuid not null,
  occurred_at timestamptz not null,
  nth integer not null,
  -- Whose source said it. Empty for a shared source, whose word counts for every tenant's mail.
  tenant text collate "C" not null,
  message_id text collate "C",
  ref text collate "C" generated always as (coalesce(operation_id::text, message_id)) stored,
  kind text not null,
  bounce text,
  category text,
  primary key (event_id, nth)
);
create index feedback_ref on oncepost.feedback (ref);

-- The fold of the facts that have this key.
create table oncepost.projections (
  address_hash uuid not null,
  -- Of the fold that made it.
  version integer not null,
  ref text collate "C" not null,
  tenant text collate "C" not null,
  state jsonb not null,
  primary key (ref, tenant, address_hash)
) with (fillfactor = 70);

-- Feedback events that matched no operation when they came.
create table oncepost.unmatched (
  event_id uuid primary key,
  noted_at timestamptz not null default now(),
  -- When to look again. Null once no operation can turn up.
  check_at timestamptz,
  tenant text collate "C" not null
);
create index unmatched_check on oncepost.unmatched (check_at) where check_at is not null;
create index unmatched_noted on oncepost.unmatched (noted_at, event_id);

-- The mail that a fact is about, if the fact's source may speak of it.
create function oncepost.mail_of(fact oncepost.feedback) returns setof oncepost.operations language sql stable as $$
  select * from (
    select * from oncepost.operations where id = fact.operation_id
    union all
    select * from oncepost.operations where fact.operation_id is null and provider_id = fact.message_id
  ) as o
  where o.kind = 'email' and o.renders > 0 and fact.tenant in (o.tenant, '')
  limit 1
$$;

-- What a rule may know of a feedback event. In PL/pgSQL, so that statements about other events do not pay to plan it.
create function oncepost.about(event uuid) returns json language plpgsql stable as $$
begin
  return (
    select json_build_object(
      'kind', f.kind, 'bounce', f.bounce, 'category', f.category, 'operationId', o.id, 'rule', o.rule, 'step', o.step,
      'key', o.key, 'recipient', o.recipient, 'recordId', o.record_id,
      'reaction', (select is_feedback from oncepost.events where id = o.event_id) is true)
    from oncepost.feedback f, oncepost.mail_of(f) as o
    where f.event_id = event and f.address_hash in (o.address_hash, '00000000-0000-0000-0000-000000000000')
    order by f.nth limit 1
  );
end $$;

-- Reconciliation passes over accepted mail once, in order, and notes what has had no final feedback.
create index operations_accepted on oncepost.operations (accepted_at, id) where kind = 'email' and accepted_at is not null;
create table oncepost.reconciled (
  only_row boolean primary key default true check (only_row),
  accepted_at timestamptz not null default '-infinity',
  operation_id uuid not null default '00000000-0000-0000-0000-000000000000'
);
insert into oncepost.reconciled default values;

-- Accepted mail to ask its provider about.
create table oncepost.inquiries (
  operation_id uuid primary key,
  accepted_at timestamptz not null,
  due_at timestamptz not null default now(),
  tenant text collate "C" not null,
  rule text collate "C" not null,
  step text collate "C" not null
);
create index inquiries_lane on oncepost.inquiries (tenant, rule, step, due_at);
create index inquiries_accepted on oncepost.inquiries (accepted_at);
