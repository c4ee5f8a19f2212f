#include "runner/client/batch/preparer.hpp"

namespace cordon::batch {

PreparedJob Preparer::prepare(const SourceJob& job) {
  PreparedJob ready{
      .index = job.index, .line = job.line, .files = job.draft.files()};
  for (const auto& file : ready.files) ready.new_bytes += identify(*file);
  ready.json = job.draft.to_json();
  auto item =
      options_.resumable ? items_.resumable_key(ready.json, 24, '.') : fmt::format("{:010}", prepared_++);
  client::append_field(ready.json, "item", item);
  if (options_.resumable) {
    client::append_field(ready.json, "slot", slots_.resumable_key(options_.folder + '\0' + job.identity, 16, '.'));
    if (options_.numbers_lines) client::append_field(ready.json, "line", std::to_string(job.index + 1));
  }
  if (!ready.files.empty()) ready.item = std::move(item);
  return ready;
}

// Returns the number of bytes that had to be read.
Bytes Preparer::identify(client::LocalFile& file) {
  constexpr std::size_t most_remembered_files = 50'000;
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

}  // namespace cordon::batch
