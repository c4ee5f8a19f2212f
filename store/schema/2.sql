-- From version 1 to version 2. A store may hold millions of jobs, so prefer statements that do not rewrite `jobs` or
-- `endings`: a new column with a default costs nothing, and an UPDATE of every row does.

-- Grows whenever the job leaves the queue or an attempt ends. A report about an earlier generation is ignored.
ALTER TABLE jobs RENAME COLUMN turn TO generation;
