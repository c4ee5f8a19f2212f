#include "sandbox/files/job_log.hpp"

#include <algorithm>

#include <boost/algorithm/string/predicate.hpp>

namespace cordon::sandbox {
namespace {

constexpr std::size_t tail_size = 4096;

std::string_view tail_of(std::string_view text) { return text.substr(text.size() - std::min(text.size(), tail_size)); }

}  // namespace

void JobLog::append(std::string_view bytes) {
  if (size_ + size_of(bytes) > limit_) overflowed_ = true;
  bytes = bytes.substr(0, (limit_ - size_).size());
  if (bytes.empty()) return;
  if (size_ + size_of(bytes) <= inline_file_limit) {
    memory_ += bytes;
  } else {
    publish();
    write(bytes);
    memory_ = std::string(tail_of(memory_)).append(tail_of(bytes));
  }
  size_ += size_of(bytes);
}

void JobLog::publish() {
  if (written_ < size_) write(std::string_view(memory_).substr(written_.size()));
}

void JobLog::write(std::string_view bytes) {
  if (!file_.fd) file_ = staging_.create(name_);
  writing_.append(file_.fd.get(), bytes, name_);
  written_ += size_of(bytes);
}

Content JobLog::finish() {
  if (size_ <= inline_file_limit) return {.bytes = memory_, .size = size_};
  staging_.keep(file_.path);
  return {.path = file_.path, .size = size_};
}

bool JobLog::tail_contains(std::string_view text) const { return boost::icontains(tail_of(memory_), text); }

}  // namespace cordon::sandbox
