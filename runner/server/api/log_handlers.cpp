// A job's logs: from its worker's files while it runs, and from the store once its attempt is recorded.
#include <fcntl.h>

#include "runner/protocol/frames.hpp"
#include "runner/server/api/handlers.hpp"
#include "runner/server/api/record_json.hpp"
#include "store/spool.hpp"

namespace cordon::api {
namespace {

constexpr std::array<std::string_view, 2> stream_names{"stdout", "stderr"};
constexpr Duration waiting_report_interval = 1s;

// What the store has about one attempt, or the last one if none is asked for.
struct StoredLogs {
  std::int64_t attempt = 0;
  store::Progress progress;
  // A failure of the job's next or running attempt would be retried.
  bool has_retries_left = false;
  // Set once the attempt has ended.
  std::optional<store::Ending> ending;
  std::array<Content, 2> logs;
  std::array<Fd, 2> files;
  // Set once the job has ended.
  std::string record;
};

StoredLogs read_stored_logs(store::Database& db, const store::StatePaths& paths, store::JobRow job,
                            std::int64_t attempt) {
  StoredLogs stored{.attempt = attempt != 0 ? attempt : std::max<std::int64_t>(job.progress.attempts, 1),
                    .progress = job.progress,
                    .has_retries_left = job.progress.failures < job.terms.retries};
  for (const auto& ending : store::read_attempts(db, job)) {
    if (ending.attempt != stored.attempt) continue;
    stored.ending = ending;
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
    // This log is sent only for an attempt that is expected to be the job's last.
    std::optional<std::size_t> held_stream;
    bool report_waiting = false;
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
    for (;;) {
      const auto live = supervisor.live_logs(id_);
      const auto is_live = [&] { return live && live->attempt == attempt_ && attempt_ <= progress_.attempts; };
      // An attempt's output is sent only once its start is on disk. Else a crash could give its number to another run,
      // which a client would resume in the middle. The first look at the store also checks that the job is the
      // caller's.
      Step step = Step::wait;
      if (!is_live()) step = co_await send_stored();
      if (is_live() && step == Step::wait) step = co_await send_live(*live);
      if (step == Step::done || (step == Step::wait && !options_.follow)) break;
      co_await connection_.flush();
      if (step == Step::wait) co_await await_change();
    }
    co_await connection_.end();
  }

 private:
  enum class Step { wait, again, done };

  Task<> await_change() {
    const bool reports = options_.report_waiting && progress_.state == State::queued;
    options_.just_written = co_await request_.wait(reports ? steady_now() + waiting_report_interval : Instant::max());
    if (options_.just_written) co_return;
    // An answer that is cut off tells the client to ask again.
    if (request_.supervisor.exiting()) throw Disconnected();
    const auto cause = co_await read_waiting_for(request_, id_);
    connection_.write_frame("waiting", cause);
  }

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
    progress_ = stored.progress;
    const bool finished = is_finished(progress_.state);
    if (!connection_.answer_begun()) {
      if (!options_.follow && attempt_ > progress_.attempts + (!finished || progress_.attempts == 0 ? 1 : 0)) {
        throw error(Code::not_found, "job {} has no attempt {}", number(id_), attempt_);
      }
      connection_.begin(options_.only_stream ? bytes_type : frames_media_type, std::nullopt);
      if (connection_.head().head_only) co_return Step::done;
    }
    const bool followed = attempt_ < progress_.attempts || (stored.ending && !finished);
    // An HTTP/1.0 client cannot tell an answer that is cut off from a whole one, so it gets no live bytes of a held
    // log.
    holding_ = stored.ending ? followed : stored.has_retries_left || !connection_.head().takes_chunks;
    if (attempt_ <= progress_.attempts) announce(started_, "attempt", std::to_string(attempt_));
    if (stored.ending) {
      for (std::size_t stream = 0; stream < 2; ++stream)
        co_await send(stream, stored.logs[stream], stored.files[stream]);
      if (!options_.later_attempts) co_return Step::done;
      if (followed) announce(retried_, "retry", attempt_json(*stored.ending).text);
    }
    if (options_.later_attempts && attempt_ < progress_.attempts) {
      // Without frames nothing could mark where the next attempt's bytes begin.
      if (options_.only_stream && sent_.at(*options_.only_stream) > Bytes{}) throw Disconnected();
      ++attempt_;
      sent_ = {};
      // The next look must be at the store again, which has yet to announce that attempt.
      progress_ = {};
      co_return Step::again;
    }
    if (!finished) co_return Step::wait;
    if (!options_.only_stream) connection_.write_frame("record", stored.record);
    co_return Step::done;
  }

  // Writes a frame once for each attempt. `last` is the attempt that had the latest frame of the kind.
  void announce(std::int64_t& last, std::string_view kind, std::string_view bytes) {
    if (!options_.only_stream && std::exchange(last, attempt_) != attempt_) connection_.write_frame(kind, bytes);
  }

  Task<Step> send_live(LiveLogs live) {
    Storage& storage = request_.storage;
    for (std::size_t stream = 0; stream < 2; ++stream) {
      const Content log{.size = live.sizes[stream]};
      if (!wants(stream, log)) continue;
      const auto path = storage.paths().staging() / wire::live_log_name(live.ticket, wire::Stream(stream));
      Fd file;
      co_await storage.files().run([&](store::Database&) { file.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC)); });
      // If the file is gone, the attempt has ended, and the store has the log or soon will.
      if (!file) co_return request_.supervisor.live_logs(id_) ? Step::wait : Step::again;
      co_await send(stream, log, file);
    }
    co_return Step::wait;
  }

  [[nodiscard]] bool wants(std::size_t stream, const Content& log) const {
    if (holding_ && options_.held_stream == stream) return false;
    return options_.only_stream.value_or(stream) == stream && log.size > sent_.at(stream);
  }

  Task<> send(std::size_t stream, const Content& log, const Fd& file) {
    if (!wants(stream, log)) co_return;
    const Bytes from = std::exchange(sent_.at(stream), log.size);
    if (!options_.only_stream) {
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
  // The job as of the last look at the store.
  store::Progress progress_;
  bool holding_ = false;
  std::int64_t started_ = 0;
  std::int64_t retried_ = 0;
};

LogSender::Options frame_options(const Query& query) {
  LogSender::Options options{
      .follow = true, .first_attempt = 1, .later_attempts = true, .report_waiting = query.flag("waiting")};
  if (const auto log = query.text("hold")) {
    options.held_stream = std::ranges::find(stream_names, *log) - stream_names.begin();
    if (options.held_stream == stream_names.size())
      throw error(Code::usage, "hold: {} is neither stdout nor stderr", quoted(*log));
  }
  return options;
}

}  // namespace

Task<> get_log(Request& request) {
  const bool follow = request.query().flag("follow");
  const auto attempt = request.query().count("attempt");
  const Bytes offset{request.query().count("offset")};
  const std::size_t stream = request.connection.head().path.back() == stream_names[0] ? 0 : 1;
  const bool to_last_attempt = follow && attempt == 0;
  LogSender sender(request, request.job_id(),
                   {.only_stream = stream,
                    .follow = follow,
                    .first_attempt = attempt,
                    .later_attempts = to_last_attempt,
                    .offsets = {offset, offset},
                    .held_stream = only_if(to_last_attempt, stream)});
  co_await sender.run();
}

Task<> stream_job(Request& request) {
  const Query& query = request.query();
  auto options = frame_options(query);
  options.first_attempt = std::max<std::int64_t>(query.count("attempt"), 1);
  options.offsets = {Bytes{query.count("stdout")}, Bytes{query.count("stderr")}};
  LogSender sender(request, request.job_id(), options);
  co_await sender.run();
}

void check_stream_parameters(const Query& query) { frame_options(query); }

Task<> stream_submitted(Request& request, Admitted job) {
  auto options = frame_options(request.query());
  options.just_written = job.status == Admission::created;
  LogSender sender(request, job.id, options);
  co_await sender.run();
}

}  // namespace cordon::api
