-- Schema version 1. Times are microseconds since 1970 and durations microseconds; 0 means none.
-- The numbers of states, reasons and file kinds are those of the enums in base/.

-- One row. The counters never go back, so an id is never used twice.
CREATE TABLE service (
  paused INTEGER NOT NULL,
  draining INTEGER NOT NULL,
  last_job INTEGER NOT NULL,
  last_ending INTEGER NOT NULL,
  last_file INTEGER NOT NULL
) STRICT;
INSERT INTO service VALUES (0, 0, 0, 0, 0);

-- The counts here, in pools and in batches change in the transaction that changes the rows they count.
CREATE TABLE tenants (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  queued INTEGER NOT NULL DEFAULT 0,
  running INTEGER NOT NULL DEFAULT 0,
  succeeded INTEGER NOT NULL DEFAULT 0,
  failed INTEGER NOT NULL DEFAULT 0,
  cancelled INTEGER NOT NULL DEFAULT 0,
  input_bytes INTEGER NOT NULL DEFAULT 0,
  result_bytes INTEGER NOT NULL DEFAULT 0,
  row_count INTEGER NOT NULL DEFAULT 0,   -- its rows in jobs, batches and files
  rate_clock INTEGER NOT NULL DEFAULT 0,  -- when its submissions so far will have been paid for at submit_rate
  cpu_window INTEGER NOT NULL DEFAULT 0,  -- when its current cpu_budget period began
  cpu_used INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE pools (
  name TEXT PRIMARY KEY,
  queued INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE batches (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  tenant INTEGER NOT NULL,
  name TEXT NOT NULL,
  queued INTEGER NOT NULL DEFAULT 0,
  running INTEGER NOT NULL DEFAULT 0,
  succeeded INTEGER NOT NULL DEFAULT 0,
  failed INTEGER NOT NULL DEFAULT 0,
  cancelled INTEGER NOT NULL DEFAULT 0,
  open INTEGER NOT NULL DEFAULT 0,
  called_off INTEGER NOT NULL DEFAULT 0,    -- cancelled whole, and not opened since
  max_running INTEGER NOT NULL DEFAULT 0,
  max_failures INTEGER NOT NULL DEFAULT 0,
  failures INTEGER NOT NULL DEFAULT 0,      -- since it was opened
  opened_at INTEGER NOT NULL DEFAULT 0,
  opened_after INTEGER NOT NULL DEFAULT 0,  -- service.last_ending at that time
  UNIQUE (tenant, name)
) STRICT;

CREATE TABLE jobs (
  id INTEGER PRIMARY KEY,
  tenant INTEGER NOT NULL,
  batch INTEGER NOT NULL,
  pool TEXT NOT NULL,
  plugin TEXT NOT NULL,
  priority INTEGER NOT NULL,
  memory INTEGER NOT NULL,
  at_most_once INTEGER NOT NULL,
  retries INTEGER NOT NULL,
  backoff INTEGER NOT NULL,
  deadline_span INTEGER NOT NULL,    -- for a deadline given as a duration, which starts anew on `retry`
  charge INTEGER NOT NULL,           -- what its spec counts towards the tenant's storage
  submitted_at INTEGER NOT NULL,
  state INTEGER NOT NULL,
  turn INTEGER NOT NULL,             -- grows whenever it leaves a run or the queue, which makes late reports void
  not_before INTEGER NOT NULL,
  deadline INTEGER NOT NULL,
  blockers INTEGER NOT NULL,         -- its dependencies that are not met
  broken INTEGER NOT NULL,           -- those of them whose job has failed
  attempts INTEGER NOT NULL,
  failures INTEGER NOT NULL,
  interruptions INTEGER NOT NULL,
  cancelling INTEGER NOT NULL,
  has_files INTEGER NOT NULL,
  running_since INTEGER NOT NULL,
  ending INTEGER NOT NULL,           -- its latest row in endings
  removed INTEGER NOT NULL DEFAULT 0,  -- a removed job keeps its key until retention deletes the row
  key TEXT,
  request_id TEXT,
  fingerprint BLOB,                  -- SHA-256 of the whole job, if it has a key or a request id
  item TEXT,
  replace_name TEXT,
  command TEXT NOT NULL,             -- these four are JSON; only the first three appear in records
  params TEXT NOT NULL,
  labels TEXT NOT NULL,
  spec TEXT NOT NULL
) STRICT;
CREATE INDEX jobs_by_state ON jobs (tenant, state) WHERE removed = 0;
CREATE INDEX jobs_by_batch ON jobs (batch) WHERE batch != 0;
CREATE UNIQUE INDEX jobs_by_key ON jobs (tenant, key) WHERE key IS NOT NULL;
CREATE UNIQUE INDEX jobs_by_request ON jobs (tenant, request_id) WHERE request_id IS NOT NULL;
CREATE UNIQUE INDEX jobs_by_item ON jobs (batch, item) WHERE item IS NOT NULL;
CREATE INDEX jobs_by_replace_name ON jobs (tenant, replace_name) WHERE replace_name IS NOT NULL;

CREATE TABLE labels (
  tenant INTEGER NOT NULL,
  pair TEXT NOT NULL,  -- NAME=VALUE
  job INTEGER NOT NULL,
  PRIMARY KEY (tenant, pair, job)
) STRICT, WITHOUT ROWID;

-- A row for each attempt that ended, and for each job that ended without one. The id is the order of ending, which
-- serves as a batch's cursor and as the order of retention.
CREATE TABLE endings (
  id INTEGER PRIMARY KEY,
  job INTEGER NOT NULL,
  batch INTEGER NOT NULL,
  previous INTEGER NOT NULL,  -- the job's ending before this one
  attempt INTEGER NOT NULL,   -- 0 if nothing ran
  started_at INTEGER NOT NULL,
  finished_at INTEGER NOT NULL,
  plugin_version TEXT NOT NULL,
  reason INTEGER NOT NULL,
  message TEXT NOT NULL,
  exit_code INTEGER,
  signal INTEGER,
  syscall TEXT NOT NULL,
  run_time INTEGER NOT NULL,
  cpu_time INTEGER NOT NULL,
  peak_memory INTEGER NOT NULL,
  limits_hit INTEGER NOT NULL,
  files_left TEXT NOT NULL,
  stdout_size INTEGER NOT NULL,
  stdout_file INTEGER NOT NULL,  -- 0 if the bytes are in this row
  stderr_size INTEGER NOT NULL,
  stderr_file INTEGER NOT NULL,
  stdout BLOB NOT NULL,
  stderr BLOB NOT NULL
) STRICT;
CREATE INDEX endings_by_batch ON endings (batch) WHERE batch != 0;

-- A job's inputs include the outputs of the parents whose success it needs. Its rows here go when it succeeds, and until
-- then those outputs stay in job_files, even if their job is removed.
CREATE TABLE dependencies (
  parent INTEGER NOT NULL,  -- a job's id, or minus a batch's
  child INTEGER NOT NULL,
  needs_success INTEGER NOT NULL,
  state INTEGER NOT NULL,   -- 0 waiting, 1 met, 2 broken
  PRIMARY KEY (parent, child)
) STRICT, WITHOUT ROWID;
CREATE INDEX dependencies_by_child ON dependencies (child);

-- A file's bytes are in contents, or else in spool/(id / 4096)/(id).
CREATE TABLE files (
  id INTEGER PRIMARY KEY,
  tenant INTEGER NOT NULL,
  digest TEXT,  -- of an upload; a job's result has none
  size INTEGER NOT NULL,
  spooled INTEGER NOT NULL,
  users INTEGER NOT NULL,
  held_until INTEGER NOT NULL,
  held_once INTEGER NOT NULL,
  unclaimed INTEGER NOT NULL  -- no job has named it since its last upload
) STRICT;
CREATE UNIQUE INDEX files_by_digest ON files (tenant, digest) WHERE digest IS NOT NULL;
CREATE INDEX large_uploads ON files (tenant, size) WHERE digest IS NOT NULL AND spooled = 1;
CREATE INDEX unused_files ON files (held_until) WHERE users = 0;

CREATE TABLE contents (
  file INTEGER PRIMARY KEY,
  bytes BLOB NOT NULL
) STRICT;

CREATE TABLE job_files (
  job INTEGER NOT NULL,
  role INTEGER NOT NULL,    -- 0 output, 1 stdin, 2 input
  name TEXT NOT NULL,
  kind INTEGER NOT NULL,
  file INTEGER NOT NULL,    -- 0 for an empty folder
  PRIMARY KEY (job, role, name)
) STRICT, WITHOUT ROWID;

-- Spool files that nothing refers to any more. A row goes once its file has.
CREATE TABLE garbage (file INTEGER PRIMARY KEY) STRICT;
