#include "runner/client/follower.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "runner/client/console.hpp"
#include "runner/protocol/frames.hpp"

namespace cordon::client {

JobFollower::JobFollower(JobId id, Logs logs) : id_(id), logs_(logs), terminal_width_(console::width(STDERR_FILENO)) {
  // A character device is a terminal or /dev/null, where no program takes the bytes for the job's result.
  struct stat status{};
  if (logs.to_stdout && (::fstat(STDOUT_FILENO, &status) < 0 || !S_ISCHR(status.st_mode))) printer_.emplace();
}

JobFollower::~JobFollower() {
  try {
    show_waiting("");
  } catch (const std::exception&) {
    // ignored: the terminal is gone
  }
}

void JobFollower::submit(Client& client, const JobDraft& job, WhenFull when_full,
                         const std::function<void(const Record&)>& submitted) {
  submitted_ = [&](const Record& record) {
    submitted(record);
    id_ = record.id;
    client.allow_stop();
  };
  std::exception_ptr no_refusal;
  upload_and_submit(client, job, when_full, [&](Request post) {
    post.target += "?stream=true" + stream_parameters();
    const auto next = [&] {
      auto rest = request_rest();
      return id_ == JobId{} ? post : rest;
    };
    try {
      client.stream(next, [&](std::string_view bytes) { feed(bytes); });
    } catch (const Error&) {
      if (id_ == JobId{}) throw;
      no_refusal = std::current_exception();
    }
  });
  if (no_refusal) std::rethrow_exception(no_refusal);
}

Record JobFollower::follow(Client& client) {
  while (!record_) {
    client.stream([&] { return request_rest(); }, [&](std::string_view bytes) { feed(bytes); });
    // A supervisor that shuts down ends its streams.
    if (!record_) sleep_for(50ms, client.options().stop);
  }
  return *record_;
}

std::optional<Error> JobFollower::stdout_failure() const {
  if (!printer_ || printer_->matches()) return std::nullopt;
  return error(
      Code::internal,
      "the output is incomplete: it is from an interrupted attempt of job {0}, and attempt {1} wrote something "
      "else; `cordon logs {0}{2}` prints that",
      number(id_), attempt_, logs_.to_stdout == Log::err ? " --stderr" : "");
}

std::string JobFollower::stream_parameters() const {
  return (printer_ ? fmt::format("&hold={}", log_name(*logs_.to_stdout)) : "") +
         (terminal_width_ > 0 ? "&waiting=true" : "");
}

Request JobFollower::request_rest() {
  kind_.clear();
  partial_.clear();
  return {.target = fmt::format("/v1/jobs/{}/stream?attempt={}&stdout={}&stderr={}{}", number(id_),
                                std::max<std::int64_t>(attempt_, 1), received_[0], received_[1], stream_parameters())};
}

void JobFollower::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    if (kind_.empty()) {
      const auto line = bytes.substr(0, std::min(bytes.find('\n'), bytes.size() - 1) + 1);
      bytes.remove_prefix(line.size());
      std::string_view text = partial_ += line;
      const auto head = take_frame_head(text);
      if (!head) return;
      kind_ = head->kind;
      missing_ = head->size;
      partial_.clear();
    }
    const auto piece = bytes.substr(0, missing_);
    bytes.remove_prefix(piece.size());
    missing_ -= piece.size();
    if (const auto* log = std::ranges::find(both_logs, kind_, log_name); log != both_logs.end()) {
      print(*log, piece);
    } else {
      partial_ += piece;
    }
    if (missing_ == 0) on_frame(std::exchange(kind_, {}), std::exchange(partial_, {}));
  }
}

void JobFollower::print(Log log, std::string_view bytes) {
  received_.at(log == Log::out ? 0 : 1) += bytes.size();
  if (log == logs_.to_stderr) console::err(bytes);
  if (log != logs_.to_stdout) return;
  printer_ ? printer_->print(bytes) : console::out(bytes);
  console::flush();
}

void JobFollower::on_frame(std::string_view kind, std::string_view bytes) {
  if (kind == "submitted") {
    std::exchange(submitted_, {})(parse_record(bytes));
  } else if (kind == "waiting") {
    show_waiting(bytes);
  } else if (kind == "attempt" && parse_integer(bytes) != attempt_) {
    show_waiting("");
    attempt_ = parse_integer(bytes);
    received_ = {};
    if (printer_) printer_->begin_attempt();
  } else if (kind == "retry" && std::exchange(last_retried_, attempt_) != attempt_) {
    const auto ended = parse_json(bytes).as_object();
    console::notice("job {} starts again, as attempt {}; attempt {} failed ({}): {}", number(id_), attempt_ + 1,
                    attempt_, text_of(ended, "reason"), text_of(ended, "message"));
  } else if (kind == "record") {
    show_waiting("");
    record_ = parse_record(bytes);
  }
}

void JobFollower::show_waiting(std::string_view cause) const {
  if (terminal_width_ == 0) return;
  auto line = cause.empty() ? "" : printable(fmt::format("cordon: job {} is waiting for {}", number(id_), cause));
  // A line that wraps could not be erased.
  if (line.size() >= terminal_width_) line.resize(terminal_width_ - 1);
  while (!is_utf8(line)) line.pop_back();
  console::status_line(line);
}

}  // namespace cordon::client
