#include "runner/nats/feed.hpp"

#include <utility>

#include "base/text.hpp"
#include "runner/client/digest_map.hpp"
#include "runner/nats/fleet_job.hpp"

namespace cordon::nats {
namespace {

constexpr Bytes most_ready_bytes = 256_KiB;

[[noreturn]] void refuse_size(Bytes size, Bytes limit) {
  throw error(Code::too_large, "the job takes {}, over the message limit of {}; put large data in a named mount",
              to_string(size), to_string(limit));
}

std::string portable_json(const client::JobDraft& draft, Bytes limit) {
  check_portable(draft.spec);
  if (!draft.inputs.empty()) refuse_local_file("inputs");
  if (!draft.stdin_file) return canonical_json(draft.spec);
  if (draft.stdin_file->size() > limit) refuse_size(draft.stdin_file->size(), limit);
  auto spec = draft.spec;
  spec.stdin_text = draft.stdin_file->read_whole();
  if (is_utf8(spec.stdin_text)) return canonical_json(spec);
  throw error(Code::invalid, "stdin_file: {} is not UTF-8 text, which is all that a message holds; use a named mount",
              quoted(draft.stdin_file->path()));
}

// The source's advice is for `cordon batch`.
const batch::SourceJob* next_job(batch::JobSource& source) {
  try {
    return source.next();
  } catch (const Error& failure) {
    const std::string_view text = failure.what();
    if (!text.ends_with("--each-line")) throw;
    throw error(failure.code, "{} of `cordon batch --dry-run --json`, which turns it into jobs", text);
  }
}

// Gives the jobs of one reading their keys.
class Namer {
 public:
  explicit Namer(const Feed::Options& options) : options_(options) {}

  JobMessage message_for(const batch::SourceJob& job) {
    JobMessage message{.index = job.index,
                       .line = job.line,
                       .key = job.draft.spec.key,
                       .body = portable_json(job.draft, options_.max_body)};
    message.digest = job_digest(message.body);
    if (message.key.empty() && !options_.name.empty()) message.key = lasting_key(message.digest);
    message.may_have_result = !message.key.empty();
    if (message.may_have_result) {
      const auto mark = client::fingerprint(message.digest);
      if (digests_.claim(client::fingerprint(message.key), mark) != mark) {
        throw error(Code::key_reused, "an earlier line has the key {} for a different job", quoted(message.key));
      }
      client::append_field(message.body, "key", message.key);
      // All tenants' ids meet in one window, so this one is hard to hit without knowing the whole job.
      message.message_id = job_digest(options_.tenant + '\n' + message.body);
    } else {
      message.key = message.message_id = std::string(new_key_prefix) + client::unique_id();
    }
    if (size_of(message.body) > options_.max_body) refuse_size(size_of(message.body), options_.max_body);
    return message;
  }

 private:
  // It survives an edit of the other lines. Equal jobs are told apart by their order.
  std::string lasting_key(const std::string& digest) {
    return fmt::format("{}:{}:{}", options_.name, digest, repeats_.increment(client::fingerprint(digest)));
  }

  const Feed::Options& options_;
  client::DigestMap digests_;
  client::DigestMap repeats_;
};

}  // namespace

void JobMessage::change_message_id() {
  if (!std::exchange(may_have_result, true)) client::append_field(body, "key", key);
  message_id = job_digest(message_id);
}

Feed::Feed(batch::JobSource& source, client::StopFlag& stop, Options options)
    : source_(source), stop_(stop), options_(std::move(options)) {
  if (source.can_rewind()) {
    total_ = 0;
    read_all([&](const JobMessage&) { ++*total_; });
    source.rewind();
  }
  reader_ = std::jthread([this](const std::stop_token& closing) { run(closing); });
}

Feed::~Feed() { stop_.raise(); }

void Feed::read_all(const std::function<void(JobMessage)>& use) {
  Namer namer(options_);
  while (const auto* job = next_job(source_)) {
    stop_.check();
    try {
      use(namer.message_for(*job));
    } catch (const Error& failure) {
      throw failure.within(source_.place(job->line));
    }
  }
}

void Feed::run(const std::stop_token& closing) {
  std::exception_ptr fault;
  try {
    read_all([&](JobMessage message) {
      std::unique_lock lock(mutex_);
      if (!taken_.wait(lock, closing, [&] { return ready_bytes_ < most_ready_bytes; })) throw client::Stopped();
      ready_bytes_ += size_of(message.body);
      ready_.push_back(std::move(message));
      if (ready_.size() == 1) options_.wake();
    });
  } catch (...) {
    fault = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  fault_ = fault;
  read_to_end_ = true;
  options_.wake();
}

std::optional<JobMessage> Feed::take() {
  const std::lock_guard lock(mutex_);
  if (ready_.empty()) return std::nullopt;
  auto message = std::move(ready_.front());
  ready_.pop_front();
  ready_bytes_ -= size_of(message.body);
  if (ready_bytes_.count < most_ready_bytes.count / 2) taken_.notify_one();
  return message;
}

bool Feed::has_ended() {
  const std::lock_guard lock(mutex_);
  return read_to_end_ && ready_.empty();
}

std::exception_ptr Feed::fault() {
  const std::lock_guard lock(mutex_);
  return fault_;
}

}  // namespace cordon::nats
