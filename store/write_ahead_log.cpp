#include "store/write_ahead_log.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <thread>

#include "base/fd.hpp"

namespace cordon::store {
namespace {

constexpr int pages_before_checkpoint = 1000;
constexpr int pages_between_tries = 250;
constexpr Bytes long_log = 32_MiB;

// A process may have ended between a commit and its sync, or after that sync failed. SQLite shows such a commit and
// appends to it, so a hole there would lose every later commit too.
void write_again(const std::filesystem::path& path) {
  const Fd file = open_file(path, O_RDWR);
  std::string bytes((1_MiB).size(), '\0');
  const auto step = "cannot write " + path.string();
  for (off_t offset = 0;;) {
    const auto count = checked(::pread(file.get(), bytes.data(), bytes.size(), offset), step);
    if (count == 0) break;
    offset += checked(::pwrite(file.get(), bytes.data(), static_cast<std::size_t>(count), offset), step);
  }
  checked(::fsync(file.get()), "cannot sync " + path.string());
}

struct ReaderWait {
  sqlite3* connection;
  Instant until;
};

// Left alone, SQLite would copy the pages that no reader needs and count them as done without a sync. If a later sync
// failed, it would never copy them again. The interrupt makes a checkpoint copy all pages or none.
int wait_for_readers(void* argument, int /*tries*/) {
  const auto& wait = *static_cast<const ReaderWait*>(argument);
  if (steady_now() >= wait.until) {
    sqlite3_interrupt(wait.connection);
    return 0;
  }
  std::this_thread::sleep_for(200us);
  return 1;
}

int note_log_pages(void* pages, sqlite3* /*connection*/, const char* /*database*/, int count) {
  *static_cast<int*>(pages) = count;
  return SQLITE_OK;
}

}  // namespace

WriteAheadLog::WriteAheadLog(Database& db, std::filesystem::path file) : db_(db), file_(std::move(file)) {
  if (size() > Bytes{}) write_again(file_);
  // The hook replaces the one that makes SQLite's automatic checkpoints.
  sqlite3_wal_hook(db_.handle(), note_log_pages, &pages_);
}

WriteAheadLog::~WriteAheadLog() { sqlite3_wal_hook(db_.handle(), nullptr, nullptr); }

std::string WriteAheadLog::after_commit(Space space) {
  if (pages_ < pages_at_last_try_) pages_at_last_try_ = 0;
  // SQLite starts its log afresh only at a moment when nobody reads it, which steady readers may never leave.
  if (steady_now() >= size_checked_ + 250ms) {
    size_checked_ = steady_now();
    if (truncation_pending_ || space == Space::none || size() >= long_log) truncate();
  }
  if (pages_ >= std::max(pages_before_checkpoint, pages_at_last_try_ + pages_between_tries))
    checkpoint(Checkpoint::copy);
  return std::exchange(trouble_, {});
}

void WriteAheadLog::truncate_soon() {
  truncation_pending_ = true;
  size_checked_ = {};
}

bool WriteAheadLog::checkpoint(Checkpoint kind) {
  const bool truncating = kind == Checkpoint::truncate;
  // The next commit waits meanwhile.
  ReaderWait wait{db_.handle(), steady_now() + (truncating ? 50ms : 2ms)};
  sqlite3_busy_handler(db_.handle(), wait_for_readers, &wait);
  const int result = sqlite3_wal_checkpoint_v2(
      db_.handle(), "main", truncating ? SQLITE_CHECKPOINT_TRUNCATE : SQLITE_CHECKPOINT_FULL, nullptr, nullptr);
  sqlite3_busy_timeout(db_.handle(), 50);
  pages_at_last_try_ = pages_;
  if (result == SQLITE_OK) {
    truncation_pending_ = truncation_pending_ && !truncating;
  } else if (result != SQLITE_BUSY && result != SQLITE_INTERRUPT) {
    trouble_ =
        fmt::format("cannot copy {} into the database, and will try again: {}", file_.string(), sqlite3_errstr(result));
  }
  return result == SQLITE_OK;
}

Bytes WriteAheadLog::size() const {
  std::error_code missing;
  const auto bytes = std::filesystem::file_size(file_, missing);
  return {missing ? 0 : static_cast<std::int64_t>(bytes)};
}

}  // namespace cordon::store
