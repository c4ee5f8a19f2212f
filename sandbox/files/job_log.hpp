// One of a job's two output streams. It stays in memory while it is small and nobody can be following it.
#pragma once

#include <string>
#include <string_view>

#include "base/content.hpp"
#include "sandbox/files/staging.hpp"

namespace cordon::sandbox {

class JobLog {
 public:
  JobLog(std::string_view name, Staging& staging, Bytes limit) : name_(name), staging_(staging), limit_(limit) {}

  // Keeps what fits below the limit.
  void append(std::string_view bytes);
  // Writes the whole log so far to its staging file, for those who follow the job.
  void publish();
  Content finish();

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] Bytes size() const { return size_; }
  [[nodiscard]] Bytes published() const { return written_; }
  [[nodiscard]] bool overflowed() const { return overflowed_; }
  // Whether the log's last 4 KiB hold this text, in upper or lower case.
  [[nodiscard]] bool tail_contains(std::string_view text) const;

 private:
  void write(std::string_view bytes);

  std::string_view name_;
  Staging& staging_;
  Bytes limit_;
  Bytes size_;
  bool overflowed_ = false;
  // The whole log while it is small, and then its end.
  std::string memory_;
  Staging::File file_;
  Bytes written_;
  LongWrite writing_;
};

}  // namespace cordon::sandbox
