-- From version 1 to version 2. A store may hold millions of jobs, so prefer statements that do not rewrite `jobs` or
-- `endings`: a new column with a default costs nothing, and an UPDATE of every row does.

-- Grows whenever the job leaves the queue or an attempt ends. A report about an earlier generation is ignored.
ALTER TABLE jobs RENAME COLUMN turn TO generation;

-- The runs that have yet to send their last job. Ids are never used twice, and give the order of runs.
CREATE TABLE batch_runs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  batch INTEGER NOT NULL,
  name TEXT NOT NULL,
  source TEXT NOT NULL,
  UNIQUE (batch, name)
) STRICT;

-- A row for each job that was submitted with a slot. Any other job of a batch is current.
CREATE TABLE batch_lines (
  job INTEGER PRIMARY KEY,
  batch INTEGER NOT NULL,
  slot TEXT NOT NULL,
  file TEXT NOT NULL,          -- the source of last_run, or '' if the job has no line
  line INTEGER NOT NULL,
  first_run INTEGER NOT NULL,  -- since this run, the job or an earlier one in its slot has been current
  last_run INTEGER NOT NULL,   -- the last run that gave the job
  superseded INTEGER NOT NULL
) STRICT;
CREATE INDEX current_lines_by_slot ON batch_lines (batch, slot) WHERE NOT superseded;
CREATE INDEX current_lines_by_file ON batch_lines (batch, file, last_run, line) WHERE NOT superseded;
CREATE INDEX superseded_lines ON batch_lines (batch) WHERE superseded;
