#include "store/rows.hpp"

#include "base/text.hpp"
#include "store/database.hpp"

namespace cordon::store {

std::optional<JobRow> find_job(Database& db, JobId id) {
  return db.one<JobRow>("SELECT " CORDON_JOB_COLUMNS " FROM jobs WHERE id = ?", id);
}

std::optional<Ending> find_ending(Database& db, EndingId id) {
  if (!is_set(id)) return std::nullopt;
  return db.one<Ending>(
      "SELECT id, job, batch, previous, attempt, started_at, finished_at, plugin_version, reason, message, exit_code,"
      " signal, syscall, run_time, cpu_time, peak_memory, limits_hit, files_left, stdout_size, stdout_file,"
      " stderr_size, stderr_file FROM endings WHERE id = ?",
      id);
}

std::optional<Account> find_account(Database& db, const std::string& name) {
  return db.one<Account>("SELECT * FROM tenants WHERE name = ?", name);
}

std::optional<Batch> find_batch(Database& db, TenantId tenant, const std::string& name) {
  return db.one<Batch>("SELECT * FROM batches WHERE tenant = ? AND name = ?", tenant, name);
}

Account load_account(Database& db, TenantId id) {
  return db.one<Account>("SELECT * FROM tenants WHERE id = ?", id).value();
}

Batch load_batch(Database& db, BatchId id) { return db.one<Batch>("SELECT * FROM batches WHERE id = ?", id).value(); }

ServiceRow load_service(Database& db) { return db.one<ServiceRow>("SELECT * FROM service").value(); }

Error no_such_job(JobId id) { return error(Code::not_found, "there is no job {}", number(id)); }

JobRow require_job(Database& db, std::optional<TenantId> owner, JobId id) {
  auto job = find_job(db, id);
  if (!job || job->tenant != owner.value_or(job->tenant)) throw no_such_job(id);
  if (job->removed) throw error(Code::removed, "job {} was removed", number(id));
  return std::move(*job);
}

JobId job_with_key(Database& db, TenantId tenant, const std::string& key) {
  if (const auto id = db.one<JobId>("SELECT id FROM jobs WHERE tenant = ? AND key = ?", tenant, key)) return *id;
  throw error(Code::not_found, "there is no job with the key {}", quoted(key));
}

}  // namespace cordon::store
