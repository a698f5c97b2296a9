-- What operators use: tokens, the audit trail, long jobs, and figures for the overview.

create table oncepost.tokens (
  name text primary key,
  -- SHA-256 of the secret.
  hash text not null unique,
  role text not null check (role in ('viewer', 'operator')),
  -- Null for every tenant.
  tenant text collate "C" check (tenant <> ''),
  created_at timestamptz not null default now(),
  created_by text not null,
  revoked_at timestamptz
);

-- Every change that an operator made, and every look at content.
create table oncepost.audit (
  id uuid primary key default gen_random_uuid(),
  at timestamptz not null default now(),
  actor text not null,
  -- Null when it concerned every tenant.
  tenant text collate "C",
  action text not null,
  reason text,
  detail jsonb not null
);
create index audit_at on oncepost.audit (at, id);

-- The events and operations that an audited action, or the job that it started, touched. For their timelines.
create table oncepost.touches (
  subject_id uuid not null,
  at timestamptz not null default now(),
  action text not null,
  audit_id uuid,
  job_id uuid,
  check ((audit_id is null) <> (job_id is null))
);
create index touches_subject on oncepost.touches (subject_id);

-- Long work, which a processor leases and does a page at a time. A scheduled kind has one row, which runs again.
create table oncepost.jobs (
  id uuid primary key default gen_random_uuid(),
  kind text not null,
  -- Null for every tenant.
  tenant text collate "C",
  params jsonb not null default '{}',
  -- What the job needs but nobody may see, such as the address to erase. It goes when the job ends.
  secret text,
  preview boolean not null default false,
  -- The preview that it carries out.
  confirms uuid unique,
  -- When it, or its preview, was asked for. It touches nothing newer.
  as_of timestamptz not null default now(),
  state text not null default 'queued' check (state in ('queued', 'running', 'done', 'failed', 'canceled')),
  -- When a processor may take it: at once, at the end of a lease, or at its next scheduled run.
  run_at timestamptz default now(),
  -- Counts its leases, and so fences a processor that has lost one.
  lease integer not null default 0,
  failures integer not null default 0,
  cursor jsonb,
  done bigint not null default 0,
  total bigint,
  tally jsonb not null default '[]',
  error text,
  -- Null when it is scheduled.
  created_by text,
  reason text,
  created_at timestamptz not null default now(),
  finished_at timestamptz,
  constraint ended_has_a_time check ((state in ('queued', 'running')) = (finished_at is null)),
  constraint ended_has_no_secret check (finished_at is null or secret is null)
);
create index jobs_due on oncepost.jobs (run_at) where run_at is not null;
create index jobs_created on oncepost.jobs (created_at, id);

-- Events past their retention that unfinished work still needs.
create table oncepost.retained (event_id uuid primary key);

-- Deliveries that the ingress refused, by the minute.
create table oncepost.rejections (
  minute timestamptz not null,
  tenant text collate "C" not null,
  source text collate "C" not null,
  cause text collate "C" not null,
  count bigint not null,
  last_at timestamptz not null,
  samples jsonb not null,
  -- The records counted here, since Kafka may hold one twice.
  ids uuid[] not null,
  primary key (tenant, source, cause, minute)
);

-- Each minute's events and operations, counted in the background so that the overview reads no history.
create table oncepost.figures (
  -- `*` for all together, which has a row for every minute.
  tenant text collate "C" not null,
  minute timestamptz not null,
  -- On the row for all: when to count again, while the minute has unfinished work.
  check_at timestamptz,
  -- In the order of FIGURES in figures.ts, then the latency buckets. Empty when nothing happened.
  counts integer[] not null,
  primary key (tenant, minute)
);
create index figures_check on oncepost.figures (check_at) where check_at is not null;

-- Keys imported as already sent. No other operation enters these indexes.
create index operations_imported on oncepost.operations (id) where event_id is null;
create index operations_imported_key on oncepost.operations (key) where event_id is null;
