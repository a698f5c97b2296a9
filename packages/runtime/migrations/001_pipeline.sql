-- From a stored event to an accepted send. Times are by the database's clock unless a provider gave them.

create table oncepost.installation (
  only_row boolean primary key default true check (only_row),
  -- Part of every operation id and idempotency key, so that two installations can share a provider account.
  id uuid not null default gen_random_uuid()
);
insert into oncepost.installation default values;

-- Every step that a config has ever had, to notice a rename.
create table oncepost.steps (
  rule text not null,
  step text not null,
  -- Whether the config that started last has it.
  present boolean not null,
  primary key (rule, step)
);

-- How far each partition has been applied. It moves in the transaction that applies the records.
create table oncepost.offsets (
  topic text not null,
  partition integer not null,
  next_offset bigint not null default 0,
  primary key (topic, partition)
);

-- Something happened to Kafka or Postgres that breaks a promise unless an operator acts.
create table oncepost.incidents (
  id uuid primary key default gen_random_uuid(),
  -- While a `restored` incident is open, nothing is sent.
  kind text not null check (kind in ('restored', 'expired', 'recreated')),
  detail text not null,
  -- For `restored`: where each partition ended when it was detected, as [{topic, partition, offset}].
  ends jsonb not null default '[]',
  detected_at timestamptz not null default now(),
  resolved_at timestamptz
);
create unique index incidents_one_restore on oncepost.incidents (kind) where kind = 'restored' and resolved_at is null;

-- The first layer of deduplication: the id is a digest of tenant, source and the provider's event id.
create table oncepost.events (
  id uuid primary key,
  -- Where the provider signs no id: a digest of what it does sign.
  fingerprint uuid,
  occurred_at timestamptz not null,
  received_at timestamptz not null,
  late boolean not null,
  is_feedback boolean not null,
  -- Empty for feedback from a shared account that matched no operation.
  tenant text collate "C" not null,
  source text collate "C" not null,
  provider_id text collate "C" not null,
  type text collate "C" not null,
  resource text collate "C" not null,
  version text,
  -- The first delivery, and the name of the secret that verified it. Later ones are in `duplicates`.
  delivery_id text not null,
  secret text,
  origin text not null check (origin in ('webhook', 'backfill', 'reconciliation', 'unsubscribe')),
  -- The W3C traceparent under which its decisions and attempts go. Null unless an OpenTelemetry SDK is loaded.
  trace text,
  -- JSON, as bytes because jsonb refuses or alters some of what JSON can spell. Null once purged.
  payload bytea compression lz4,
  -- The delivery's own bytes, where they differ from the payload. Kept on its first event.
  original bytea compression lz4
);
create unique index events_fingerprint on oncepost.events (fingerprint) where fingerprint is not null;
create index events_resource on oncepost.events (resource, occurred_at);
create index events_provider_id on oncepost.events (provider_id);
create index events_received on oncepost.events (received_at);

-- Each further delivery of a stored event.
create table oncepost.duplicates (
  event_id uuid not null,
  received_at timestamptz not null,
  delivery_id text not null,
  secret text,
  origin text not null,
  primary key (event_id, delivery_id)
);

-- What one rule made of one event. Append-only.
create table oncepost.decisions (
  id bigint generated always as identity primary key,
  event_id uuid not null,
  decided_at timestamptz not null default now(),
  tenant text collate "C" not null,
  -- Null when no rule listens to the event.
  rule text collate "C",
  outcome text not null check (outcome in ('admitted', 'duplicate', 'skipped')),
  reason text not null,
  mode text not null check (mode in ('live', 'shadow', 'replay')),
  record_id text collate "C",
  key text collate "C",
  -- The operations that it admitted, or that already stood for the fact.
  operation_ids uuid[] not null
);
create index decisions_event on oncepost.decisions (event_id);
create index decisions_record on oncepost.decisions (record_id, decided_at) where record_id is not null;
-- Most keys are the record's id, which the index above finds.
create index decisions_key on oncepost.decisions (key, decided_at)
  where key is distinct from record_id and key is not null;

-- A resource with parked events, and when to try the first of them again. Its row lock orders parking and release.
create table oncepost.parked_resources (
  tenant text collate "C" not null,
  resource text collate "C" not null,
  retry_at timestamptz not null,
  primary key (resource, tenant)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
-- Partial only so that the planner cannot take it for a look-up by resource while it thinks the table empty.
create index parked_resources_due on oncepost.parked_resources (tenant, retry_at) where retry_at > '-infinity';

-- Events that are not decided yet, in order of position within their resource.
create table oncepost.parked (
  event_id uuid primary key,
  position bigint generated always as identity,
  tenant text collate "C" not null,
  resource text collate "C" not null,
  -- The rules that have yet to decide. Null means all that listen.
  rules text[],
  mode text not null check (mode in ('live', 'replay')),
  reason text not null,
  record_id text collate "C",
  parked_at timestamptz not null default now(),
  -- When it was first parked: its rules' grace periods run from here.
  waiting_since timestamptz,
  tries integer not null default 0,
  -- Tries that failed through the event's or the rule's fault. Enough of them make a dead letter.
  failures integer not null default 0
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
create index parked_record on oncepost.parked (record_id) where record_id is not null;
create index parked_line on oncepost.parked (tenant, resource, position);

-- An event that a rule kept failing on, or bytes that could not be read as an event at all.
create table oncepost.dead_letters (
  id uuid primary key,
  tenant text collate "C" not null,
  source text collate "C" not null,
  event_id uuid,
  rule text collate "C",
  record_id text collate "C",
  cause text not null,
  delivery_id text,
  body bytea compression lz4,
  created_at timestamptz not null default now(),
  -- Set when the rule has decided the event after all, or an operator dismissed it.
  resolved_at timestamptz,
  check ((event_id is null) = (rule is null))
);
create index dead_letters_open on oncepost.dead_letters (created_at) where resolved_at is null;
create index dead_letters_record on oncepost.dead_letters (record_id) where record_id is not null;
create index dead_letters_event on oncepost.dead_letters (event_id) where event_id is not null;

-- The second layer of deduplication: the id is a digest of tenant, rule, key, step, recipient and copy.
create table oncepost.operations (
  id uuid primary key,
  -- The event that admitted it. Null for a key imported as already sent.
  event_id uuid,
  -- The operation that must be accepted first.
  parent_id uuid,
  -- The attempt that holds the frozen request, while that request is or may be with the provider.
  request_id uuid,
  -- A digest of the normalised address. It outlives the address, for suppression after erasure.
  address_hash uuid,
  -- Only where the step has a cap: a digest of the address without its +tag, since a stranger can vary that at will.
  mailbox_hash uuid,
  created_at timestamptz not null default now(),
  admitted_at timestamptz not null default now(),
  updated_at timestamptz not null default now(),
  -- The earliest time to send. Retries are scheduled in `queue`.
  due_at timestamptz not null,
  expires_at timestamptz,
  -- Where a function of the record gave `due_at`: a digest of that record.
  timed_by uuid,
  accepted_at timestamptz,
  copy integer not null default 0,
  -- How many requests were frozen for it. Part of the idempotency key, and the fence against stale workers.
  renders integer not null default 0,
  -- Attempts spent since it last became pending.
  failures integer not null default 0,
  -- The most operations it may share a request with, after a batch was refused.
  batch_limit integer,
  tenant text collate "C" not null,
  rule text collate "C" not null,
  key text collate "C" not null,
  step text collate "C" not null,
  recipient text collate "C" not null,
  kind text not null check (kind in ('email', 'http')),
  state text not null check (
    state in ('pending', 'sending', 'retrying', 'accepted', 'failed', 'unknown', 'skipped', 'canceled')
  ),
  reason text,
  record_id text collate "C",
  address text,
  mailer text,
  template text,
  template_version text,
  provider_id text collate "C",
  attempt_ids uuid[] not null default '{}',
  -- JSON: what the provider answered, for later steps.
  result text,
  -- For the work lists. No index names `state` itself, so a claim can update the row within its page and touch none.
  trouble text generated always as (case when state in ('retrying', 'failed', 'unknown') then state end) stored,
  troubled_at timestamptz generated always as (
    case when state in ('retrying', 'failed', 'unknown') then updated_at end
  ) stored,
  constraint accepted_has_a_time check ((state = 'accepted') = (accepted_at is not null)),
  constraint in_flight_has_a_request check (state not in ('sending', 'unknown') or request_id is not null),
  constraint trouble_has_a_reason check (state in ('pending', 'sending', 'accepted') or reason is not null)
) with (fillfactor = 45, autovacuum_vacuum_scale_factor = 0.05);
create index operations_address on oncepost.operations (address_hash, created_at) where address_hash is not null;
create index operations_mailbox on oncepost.operations (mailbox_hash, created_at) where mailbox_hash is not null;
create index operations_provider_id on oncepost.operations (provider_id) where provider_id is not null;
create index operations_parent on oncepost.operations (parent_id) where parent_id is not null;
create index operations_created on oncepost.operations (created_at);
create index operations_trouble on oncepost.operations (trouble, troubled_at) where trouble is not null;

-- A row for each pending or retrying operation whose parent, if any, was accepted. A row for any other is dropped
-- when it comes up. It stands apart so that it stays small and quick to vacuum, however long the history grows.
create table oncepost.queue (
  operation_id uuid primary key,
  due_at timestamptz not null,
  -- A dispatcher is preparing it. This saves work; the claim is what decides.
  reserved_until timestamptz not null default '-infinity',
  -- When its rule first said to wait at dispatch.
  waiting_since timestamptz,
  tenant text collate "C" not null,
  rule text collate "C" not null,
  step text collate "C" not null
) with (fillfactor = 50, autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 5000);
create index queue_lane on oncepost.queue (tenant, rule, step, due_at);

-- One call to a provider, committed before it is made.
create table oncepost.attempts (
  id uuid primary key,
  -- The attempt whose frozen request it sends: its own id, or an earlier one's when it repeats that.
  request_id uuid not null,
  started_at timestamptz not null default now(),
  finished_at timestamptz,
  -- While open, the end of its lease. After an unknown outcome, when to try to settle it.
  check_at timestamptz,
  checks integer not null default 0,
  tenant text collate "C" not null,
  provider text not null,
  account text not null,
  idempotency_key text not null,
  operation_ids uuid[] not null,
  outcome text check (outcome in ('accepted', 'retry', 'fail', 'pause', 'unknown')),
  reason text,
  answer text,
  format text not null,
  -- The frozen request. Null on a repeat, and once purged.
  body text compression lz4,
  constraint finished_has_an_outcome check ((finished_at is null) = (outcome is null)),
  constraint open_has_a_lease check (finished_at is not null or check_at is not null)
) with (autovacuum_vacuum_scale_factor = 0.05);
create index attempts_check on oncepost.attempts (check_at) where check_at is not null;

-- Kafka messages that were committed with their cause and are not acknowledged yet, many to a row.
create table oncepost.outbox (
  id bigint generated always as identity primary key,
  created_at timestamptz not null default now(),
  messages bytea not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);

-- A rule or mailer whose operations wait.
create table oncepost.pauses (
  kind text not null check (kind in ('rule', 'mailer')),
  -- Empty for every tenant.
  tenant text collate "C" not null,
  -- A rule, a mailer, or `rule/step` for the endpoint of an HTTP step.
  name text collate "C" not null,
  -- The dispatcher's own pauses end by themselves, and never replace an operator's.
  automatic boolean not null,
  reason text not null,
  paused_at timestamptz not null default now(),
  until timestamptz,
  primary key (kind, tenant, name, automatic),
  check (automatic = (until is not null))
);

-- An address is suppressed while its newest cause is later than its newest removal.
create table oncepost.suppressions (
  -- Only for paging.
  id uuid not null default gen_random_uuid(),
  tenant text collate "C" not null,
  address_hash uuid not null,
  -- Empty for all mail, `*` for every optional category, else one category.
  category text collate "C" not null,
  address text,
  cause text,
  caused_at timestamptz,
  removed_at timestamptz,
  active boolean not null generated always as (
    caused_at is not null and (removed_at is null or caused_at > removed_at)
  ) stored,
  primary key (tenant, address_hash, category)
);
create index suppressions_caused on oncepost.suppressions (caused_at, id) where active;
