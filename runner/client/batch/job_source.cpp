#include "runner/client/batch/job_source.hpp"

#include <filesystem>

#include "base/text.hpp"

namespace cordon::batch {

std::int64_t for_each_job(JobSource& source, const std::function<void(const SourceJob&)>& visit) {
  std::int64_t count = 0;
  for (; const auto* job = source.next(); ++count) {
    if (client::caught_signal() != 0) throw client::Stopped();
    try {
      visit(*job);
    } catch (const Error& failure) {
      throw failure.line != 0 ? failure : failure.within(source.place(job->line));
    }
  }
  return count;
}

void set_stdin_of_item(client::JobDraft& job, const std::string& path) {
  std::error_code absent;
  if (path == "-" || (path != "/dev/null" && std::filesystem::is_other(path, absent))) {
    throw error(Code::invalid, "the stdin of one job in a batch must be a regular file, which {} is not", quoted(path));
  }
  job.set_stdin(path, nullptr);
}

}  // namespace cordon::batch
