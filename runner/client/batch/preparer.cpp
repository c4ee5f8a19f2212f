#include "runner/client/batch/preparer.hpp"

#include <utility>

#include "runner/protocol/api_limits.hpp"

namespace cordon::batch {
namespace {

// Jobs start once their group's files are uploaded.
constexpr Bytes most_file_bytes_in_group = 64_MiB;
constexpr std::size_t most_remembered_files = 50'000;

}  // namespace

Preparer::Preparer(JobSource& source, Options options)
    : source_(source), options_(options), thread_([this] { work(); }) {}

Preparer::~Preparer() {
  const std::lock_guard lock(mutex_);
  abandoned_ = true;
  changed_.notify_all();
}

Group Preparer::take(Duration limit) {
  std::unique_lock lock(mutex_);
  const auto is_ready = [&] { return ended_ || (options_.gather ? next_.is_full : !next_.jobs.empty()); };
  if (!changed_.wait_for(lock, limit, is_ready)) return {};
  if (next_.jobs.empty() && failure_) std::rethrow_exception(failure_);
  changed_.notify_all();
  return {std::exchange(next_, {}).jobs, ended_ && !failure_};
}

bool Preparer::offer(PreparedJob job) {
  const auto size = size_of(job.json) + Bytes{1};
  std::unique_lock lock(mutex_);
  if (next_.jobs.size() == max_bulk_lines || next_.json + size > max_job_size ||
      next_.files > most_file_bytes_in_group) {
    next_.is_full = true;
    changed_.notify_all();
    changed_.wait(lock, [&] { return next_.jobs.empty() || abandoned_; });
  }
  next_.json += size;
  next_.files += job.new_bytes;
  next_.jobs.push_back(std::move(job));
  if (next_.jobs.size() == 1) changed_.notify_all();
  return !abandoned_;
}

void Preparer::work() {
  std::exception_ptr failure;
  try {
    while (const auto* job = source_.next()) {
      if (!offer(prepare(*job))) break;
    }
  } catch (...) {
    failure = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  ended_ = true;
  failure_ = failure;
  changed_.notify_all();
}

PreparedJob Preparer::prepare(const SourceJob& job) {
  PreparedJob ready{
      .index = job.index, .line = job.line, .files = job.draft.files(), .has_outputs = !job.draft.spec.outputs.empty()};
  try {
    for (const auto& file : ready.files) ready.new_bytes += identify(*file);
    ready.json = job.draft.to_json();
  } catch (const Error& failure) {
    throw failure.within(source_.place(job.line));
  }
  auto item = item_of(ready.json);
  client::append_field(ready.json, "item", item);
  if (!ready.files.empty()) ready.item = std::move(item);
  return ready;
}

// Returns the number of bytes that it had to read.
Bytes Preparer::identify(client::LocalFile& file) {
  if (!file.id().empty()) return {};
  if (ids_by_version_.size() == most_remembered_files) ids_by_version_.clear();
  auto& known = ids_by_version_[file.version()];
  if (!known.empty() && file.size() > 4_KiB) {
    file.set_id(known);
    return {};
  }
  file.identify();
  known = file.id();
  return file.size();
}

std::string Preparer::item_of(std::string_view json) {
  if (!options_.resumable) return fmt::format("{:010}", prepared_++);
  constexpr std::size_t hex_digits = 24;
  const auto digest = sha256(json);
  return fmt::format("{}.{}", to_hex(digest).substr(0, hex_digits),
                     occurrences_.increment(client::fingerprint(digest)));
}

}  // namespace cordon::batch
