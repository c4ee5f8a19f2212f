// The jobs of one `submit` that have no result yet, by their index. Each result goes to the report as it is found.
#pragma once

#include <map>
#include <unordered_map>

#include "base/text.hpp"
#include "runner/nats/feed.hpp"
#include "runner/nats/sender.hpp"
#include "runner/nats/subjects.hpp"

namespace cordon::nats {

inline Error key_reused(const JobMessage& job) {
  return error(Code::key_reused, "the key {} belongs to a different job; use another key", quoted(job.key));
}

class AwaitedResults {
 public:
  // Several lines can have one key.
  struct Awaited {
    std::string subject;
    JobMessage job;
  };

  AwaitedResults(Broker& broker, const batch::JobSource& source, const std::string& tenant, Report& report)
      : broker_(broker), source_(source), tenant_(tenant), token_(to_token(tenant)), report_(report) {}

  void add(const JobMessage& job) {
    auto subject = fmt::format("{}{}.{}", done_prefix, token_, to_token(job.key));
    by_subject_.emplace(subject, job.index);
    awaited_[job.index] = {std::move(subject), job};
    awaited_bytes_ += size_of(job.json);
  }

  // Returns whether the job was awaited.
  bool remove(std::size_t index) {
    const auto job = awaited_.extract(index);
    if (!job) return false;
    awaited_bytes_ -= size_of(job.mapped().job.json);
    const auto [first, last] = by_subject_.equal_range(job.mapped().subject);
    by_subject_.erase(std::find_if(first, last, [&](const auto& each) { return each.second == index; }));
    return true;
  }

  Result<FleetResult> check_result(const Message& message, const JobMessage& job) const {
    try {
      auto result = read_result(message, tenant_, job.key);
      // A host gives no digest for a job that it could not read.
      if (result.digest == job.digest || result.digest.empty()) return result;
      throw key_reused(job);
    } catch (const Error& failure) {
      return std::unexpected(failure.within(source_.place(job.line)));
    }
  }

  void report_loss(std::size_t index, const Error& loss) {
    report_.note_loss(loss);
    report_.printer.skip(index);
  }

  void take_announcement(const Message& message) {
    std::vector<std::size_t> indexes;
    for (auto [each, end] = by_subject_.equal_range(message.subject); each != end; ++each)
      indexes.push_back(each->second);
    for (const auto index : indexes) deliver(index, message);
  }

  // A result that there is no room for stays awaited, and a lookup finds it again.
  bool deliver(std::size_t index, const Message& message) {
    const auto found = awaited_.find(index);
    if (found == awaited_.end() || !report_.printer.has_room_for(index)) return false;
    if (auto result = check_result(message, found->second.job)) {
      add_result(report_, index, found->second.job.line, std::move(*result));
    } else {
      report_loss(index, result.error());
    }
    has_new_result_ = true;
    return remove(index);
  }

  // Goes round the awaited jobs. Losses come in runs, so each find looks further.
  void look_up_results(int lookups) {
    if (!awaited_.empty() && !report_.printer.has_room_for(next_lookup_)) next_lookup_ = 0;
    auto each = awaited_.lower_bound(next_lookup_);
    for (; each != awaited_.end() && lookups > 0 && lookups_ < max_lookups; ++each, --lookups, ++lookups_) {
      broker_.request({lookup_subject(result_subject(token_, each->second.job.key))},
                      [this, index = each->first](const Message& answer) {
                        --lookups_;
                        if (answer.status == Status::ok && deliver(index, answer)) look_up_results(2);
                      });
    }
    next_lookup_ = each == awaited_.end() ? 0 : each->first;
  }

  [[nodiscard]] const std::map<std::size_t, Awaited>& jobs() const { return awaited_; }
  // One run takes no more of the stream than keeps the hosts busy.
  [[nodiscard]] bool has_room() const { return awaited_.size() < 50'000 && awaited_bytes_ < 64_MiB; }
  // Whether a result has come since the last call.
  bool has_new_result() { return std::exchange(has_new_result_, false); }

 private:
  static constexpr std::size_t max_lookups = 256;

  Broker& broker_;
  const batch::JobSource& source_;
  std::string tenant_;
  std::string token_;
  Report& report_;
  std::map<std::size_t, Awaited> awaited_;
  std::unordered_multimap<std::string, std::size_t> by_subject_;
  Bytes awaited_bytes_;
  bool has_new_result_ = false;
  std::size_t next_lookup_ = 0;
  std::size_t lookups_ = 0;
};

}  // namespace cordon::nats
