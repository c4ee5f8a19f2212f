#include "store/database.hpp"

namespace cordon::store {
namespace {

constexpr int busy_timeout_ms = 5000;

Code code_of(int result) {
  switch (result & 0xff) {
    case SQLITE_FULL:
      return Code::disk_full;
    case SQLITE_IOERR:
    case SQLITE_BUSY:
    case SQLITE_CANTOPEN:
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_NOMEM:
    case SQLITE_PROTOCOL:
    case SQLITE_READONLY:
      return Code::storage_error;
    default:
      return Code::internal;
  }
}

void require_ok(sqlite3* connection, int result) {
  if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return;
  throw DatabaseError(code_of(result), fmt::format("the database failed: {}", sqlite3_errmsg(connection)));
}

int configure_sqlite() {
  // SQLite's memory statistics put every allocation of every thread under one lock.
  sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  // Paths stay as they are given. The supervisor's are relative, since it may not pass the folders above its own.
  static sqlite3_vfs files = *sqlite3_vfs_find(nullptr);
  files.zName = "as-given";
  files.xFullPathname = [](sqlite3_vfs*, const char* path, int room, char* out) {
    return std::snprintf(out, static_cast<std::size_t>(room), "%s", path) < room ? SQLITE_OK : SQLITE_CANTOPEN;
  };
  return sqlite3_vfs_register(&files, 1);
}

}  // namespace

bool Query::step() {
  const int result = sqlite3_step(statement_);
  check(result);
  return result == SQLITE_ROW;
}

void Query::check(int result) { require_ok(sqlite3_db_handle(statement_), result); }

void Query::bind(const std::string& text) {
  check(sqlite3_bind_text64(statement_, ++bound_, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8));
}

void Query::bind(Blob blob) {
  // A null pointer would bind NULL.
  const void* bytes = blob.bytes.empty() ? "" : blob.bytes.begin();
  check(sqlite3_bind_blob64(statement_, ++bound_, bytes, blob.bytes.size(), SQLITE_STATIC));
}

void Query::get(int& column, std::string& text) {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  text = std::string_view(bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column++)));
}

Database::Database(const std::filesystem::path& file, Access access) : connection_(nullptr, sqlite3_close) {
  [[maybe_unused]] static const int configured = configure_sqlite();
  const int flags = access == Access::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  sqlite3* opened = nullptr;
  const int result = sqlite3_open_v2(file.c_str(), &opened, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(opened);
  require_ok(opened, result);
  sqlite3_busy_timeout(opened, busy_timeout_ms);
  checkpoint_on_close(false);
  execute(access == Access::read ? "PRAGMA cache_size = -512" : "PRAGMA cache_size = -6144");
  execute("PRAGMA temp_store = MEMORY");
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
}

void Database::execute(const std::string& sql) {
  require_ok(connection_.get(), sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::roll_back() noexcept {
  if (sqlite3_get_autocommit(connection_.get()) == 0)
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

void Database::checkpoint_on_close(bool enabled) {
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, enabled ? 0 : 1, nullptr);
}

sqlite3_stmt* Database::prepare(const char* sql) {
  auto& statement = statements_[sql];
  if (statement == nullptr)
    require_ok(connection_.get(), sqlite3_prepare_v2(connection_.get(), sql, -1, &statement, nullptr));
  return statement;
}

}  // namespace cordon::store
