// A job's logs: from its worker's files while it runs, and from the store once its attempt is recorded.
#include <fcntl.h>

#include "runner/protocol/frames.hpp"
#include "runner/server/api/handlers.hpp"
#include "runner/server/api/record_json.hpp"
#include "store/spool.hpp"

namespace cordon::api {
namespace {

constexpr std::array<std::string_view, 2> stream_names{"stdout", "stderr"};

// What the store has about one attempt, or the last one if none is asked for.
struct StoredLogs {
  std::int64_t attempt = 0;
  bool recorded = false;
  std::array<Content, 2> logs;
  std::array<Fd, 2> files;
  std::int64_t attempts = 0;
  // Set once the job has ended.
  std::string record;
};

StoredLogs read_stored_logs(store::Database& db, const store::StatePaths& paths, store::JobRow job,
                            std::int64_t attempt) {
  const auto attempts = job.progress.attempts;
  StoredLogs stored{.attempt = attempt != 0 ? attempt : std::max<std::int64_t>(attempts, 1), .attempts = attempts};
  for (const auto& ending : store::read_attempts(db, job)) {
    if (ending.attempt != stored.attempt) continue;
    stored.recorded = true;
    auto inline_logs = store::read_inline_logs(db, ending.id);
    stored.logs = {Content{"", std::move(inline_logs.out), ending.out.size},
                   Content{"", std::move(inline_logs.err), ending.err.size}};
    const auto open_log = [&](const store::Log& log) {
      return store::is_set(log.file) ? store::open_spooled(store::spool_path(paths.spool(), log.file)) : Fd();
    };
    stored.files = {open_log(ending.out), open_log(ending.err)};
  }
  if (is_finished(job.progress.state)) stored.record = record_json(store::RecordReader(db).read(std::move(job))).text;
  return stored;
}

class LogSender {
 public:
  struct Options {
    // Both logs as frames, or this one alone as it is.
    std::optional<std::size_t> only_stream;
    bool follow = false;
    // Zero for the latest.
    std::int64_t first_attempt = 0;
    bool later_attempts = false;
    std::array<Bytes, 2> offsets;
    // A commit has just written the job's row.
    bool just_written = false;
  };

  LogSender(Request& request, JobId id, const Options& options)
      : request_(request), connection_(request.connection), id_(id), options_(options), sent_(options.offsets) {}

  Task<> run() {
    Supervisor& supervisor = request_.supervisor;
    const auto ends = supervisor.watch(Topic::job_end, number(id_), connection_.wake_signal());
    const auto grows = supervisor.watch(Topic::job_output, number(id_), connection_.wake_signal());
    attempt_ = options_.first_attempt;
    if (const auto live = supervisor.live_logs(id_); live && attempt_ == 0) attempt_ = live->attempt;

    for (;;) {
      const auto live = supervisor.live_logs(id_);
      const bool running = live && live->attempt == attempt_;
      // The first look at the store also checks that the job is the caller's.
      Step step = Step::wait;
      if (!running || !connection_.answer_begun()) step = co_await send_stored();
      if (running && step == Step::wait) step = co_await send_live(*live);
      if (step == Step::done || (step == Step::wait && !options_.follow)) break;
      co_await connection_.flush();
      if (step == Step::again) continue;
      // An answer that is cut off tells the client to ask again.
      const bool serving = co_await request_.wait(Instant::max());
      if (!serving) throw Disconnected();
      options_.just_written = true;
    }
    co_await connection_.end();
  }

 private:
  enum class Step { wait, again, done };

  Task<Step> send_stored() {
    StoredLogs stored;
    const auto read = [&](store::Database& db) {
      stored = read_stored_logs(db, request_.storage.paths(), store::require_job(db, request_.scope(), id_), attempt_);
    };
    // Reading a few rows that are in memory takes less time than waking another thread.
    if (std::exchange(options_.just_written, false)) {
      request_.storage.read_here([&](store::Database& db) {
        if (const auto job = store::find_job(db, id_); job && !job->progress.has_files) read(db);
      });
    }
    if (stored.attempt == 0) co_await request_.read(read);
    attempt_ = stored.attempt;
    if (!connection_.answer_begun()) {
      if (!options_.follow && attempt_ > stored.attempts + (stored.record.empty() || stored.attempts == 0 ? 1 : 0)) {
        throw error(Code::not_found, "job {} has no attempt {}", number(id_), attempt_);
      }
      connection_.begin(options_.only_stream ? bytes_type : frames_media_type, std::nullopt);
    }
    if (stored.recorded) {
      for (std::size_t stream = 0; stream < 2; ++stream)
        co_await send(stream, stored.logs[stream], stored.files[stream]);
      if (!options_.later_attempts) co_return Step::done;
      if (attempt_ < stored.attempts || stored.record.empty()) {
        ++attempt_;
        sent_ = {};
        co_return Step::again;
      }
    }
    if (stored.record.empty()) co_return Step::wait;
    if (!options_.only_stream) connection_.write_frame("record", stored.record);
    co_return Step::done;
  }

  Task<Step> send_live(LiveLogs live) {
    Storage& storage = request_.storage;
    for (std::size_t stream = 0; stream < 2; ++stream) {
      const Content log{.size = live.sizes[stream]};
      if (!wants(stream, log)) continue;
      const auto path = wire::live_log_path(storage.paths().staging().native(), live.ticket, wire::Stream(stream));
      Fd file;
      co_await storage.files().run([&](store::Database&) { file.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC)); });
      // If it is gone, the attempt has ended, and the store has the log or soon will.
      if (!file) co_return request_.supervisor.live_logs(id_) ? Step::wait : Step::again;
      co_await send(stream, log, file);
    }
    co_return Step::wait;
  }

  [[nodiscard]] bool wants(std::size_t stream, const Content& log) const {
    return options_.only_stream.value_or(stream) == stream && log.size > sent_.at(stream);
  }

  Task<> send(std::size_t stream, const Content& log, const Fd& file) {
    if (!wants(stream, log)) co_return;
    const Bytes from = std::exchange(sent_.at(stream), log.size);
    if (!options_.only_stream) {
      if (std::exchange(announced_, attempt_) != attempt_) connection_.write_frame("attempt", std::to_string(attempt_));
      std::string head;
      append_frame_head(head, stream_names.at(stream), (log.size - from).size());
      connection_.write(head);
    }
    if (!file) co_return connection_.write(std::string_view(log.bytes).substr(from.size()));
    co_await connection_.write_file(request_.storage.files(), file, from, log.size - from);
  }

  Request& request_;
  Connection& connection_;
  JobId id_;
  Options options_;
  std::array<Bytes, 2> sent_;
  std::int64_t attempt_ = 0;
  std::int64_t announced_ = 0;
};

}  // namespace

Task<> get_log(Request& request) {
  const bool follow = request.query().flag("follow");
  const auto attempt = request.query().count("attempt");
  const Bytes offset{request.query().count("offset")};
  const std::size_t stream = request.connection.head().path.back() == stream_names[0] ? 0 : 1;
  LogSender sender(request, request.job_id(), {stream, follow, attempt, follow && attempt == 0, {offset, offset}});
  co_await sender.run();
}

Task<> stream_job(Request& request) {
  const std::array offsets{Bytes{request.query().count("stdout")}, Bytes{request.query().count("stderr")}};
  LogSender sender(request, request.job_id(),
                   {std::nullopt, true, std::max<std::int64_t>(request.query().count("attempt"), 1), true, offsets});
  co_await sender.run();
}

Task<> stream_submitted(Request& request, Admitted job) {
  LogSender sender(
      request, job.id,
      {.follow = true, .first_attempt = 1, .later_attempts = true, .just_written = job.status == Admission::created});
  co_await sender.run();
}

}  // namespace cordon::api
