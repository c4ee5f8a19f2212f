// One SQLite connection, for one thread. Values are only ever bound, never put into SQL text.
//
// A struct binds as its members in order and is read from as many columns, so a struct and its SQL must agree in order.
#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <boost/pfr/core.hpp>

#include "base/error.hpp"
#include "base/units.hpp"

namespace cordon::store {

// SQLite failed. The code is disk_full or storage_error where the disk is the cause, else internal.
class DatabaseError : public Error {
 public:
  using Error::Error;
};

// Binds as a BLOB, where a string binds as TEXT.
struct Blob {
  std::string_view bytes;
};

// Empty text binds as NULL, which keeps its row out of a partial index.
struct TextOrNull {
  const std::string* text;
};

// A cached statement in use, which the destructor resets. The same SQL cannot be in use twice at once.
class Query {
 public:
  explicit Query(sqlite3_stmt* statement) : statement_(statement) {}
  Query(Query&& other) noexcept : statement_(std::exchange(other.statement_, nullptr)) {}
  ~Query() { sqlite3_reset(statement_); }

  bool step();

  template <class T>
  T row() {
    T value{};
    int column = 0;
    get(column, value);
    return value;
  }

  // The value is not copied, so it must outlive the query.
  template <class T>
  void bind(const T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      check(sqlite3_bind_int64(statement_, ++bound_, static_cast<std::int64_t>(value)));
    } else if constexpr (std::is_same_v<T, Duration>) {
      bind(value.count());
    } else if constexpr (std::is_same_v<T, Timestamp>) {
      bind(value.time_since_epoch());
    } else if constexpr (requires { value.has_value(); }) {
      value ? bind(*value) : bind_null();
    } else if constexpr (requires { value.begin(); }) {
      for (const auto& each : value) bind(each);
    } else {
      boost::pfr::for_each_field(value, [this](const auto& member) { this->bind(member); });
    }
  }
  void bind(const std::string& text);
  void bind(Blob blob);
  void bind(TextOrNull text) { text.text->empty() ? bind_null() : bind(*text.text); }

 private:
  template <class T>
  void get(int& column, T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      value = static_cast<T>(sqlite3_column_int64(statement_, column++));
    } else if constexpr (std::is_same_v<T, Duration> || std::is_same_v<T, Timestamp>) {
      value = T(Duration(sqlite3_column_int64(statement_, column++)));
    } else if constexpr (requires { value.has_value(); }) {
      sqlite3_column_type(statement_, column) == SQLITE_NULL ? void(++column) : get(column, value.emplace());
    } else if constexpr (requires { value.begin(); }) {
      for (auto& each : value) get(column, each);
    } else {
      boost::pfr::for_each_field(value, [&](auto& member) { get(column, member); });
    }
  }
  void get(int& column, std::string& text);

  void check(int result);
  void bind_null() { check(sqlite3_bind_null(statement_, ++bound_)); }

  sqlite3_stmt* statement_;
  int bound_ = 0;
};

enum class Access { read, write };

// SQL is cached by its address, so it must be a literal or live as long as the connection.
class Database {
 public:
  Database(const std::filesystem::path& file, Access access);
  ~Database();

  template <class... Args>
  Query query(const char* sql, const Args&... args) {
    Query statement(prepare(sql));
    (statement.bind(args), ...);
    return statement;
  }

  // Returns the number of rows changed.
  template <class... Args>
  std::int64_t run(const char* sql, const Args&... args) {
    for (auto statement = query(sql, args...); statement.step();) continue;
    return sqlite3_changes64(handle());
  }

  template <class T, class... Args>
  std::optional<T> one(const char* sql, const Args&... args) {
    auto statement = query(sql, args...);
    if (!statement.step()) return std::nullopt;
    return statement.template row<T>();
  }

  template <class T, class... Args>
  std::vector<T> all(const char* sql, const Args&... args) {
    std::vector<T> rows;
    for (auto statement = query(sql, args...); statement.step();) rows.push_back(statement.template row<T>());
    return rows;
  }

  template <class... Args>
  bool exists(const char* sql, const Args&... args) {
    return query(sql, args...).step();
  }

  sqlite3* handle() { return connection_.get(); }
  std::int64_t total_changes() { return sqlite3_total_changes64(handle()); }
  // Runs one or more statements, without caching them.
  void execute(const std::string& sql);
  // Does nothing if SQLite has already ended the transaction.
  void roll_back() noexcept;
  // Whether closing folds the write-ahead log into the database. Off at first, so that a file we refuse is untouched.
  void checkpoint_on_close(bool enabled);

 private:
  sqlite3_stmt* prepare(const char* sql);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::unordered_map<const char*, sqlite3_stmt*> statements_;
};

// A read transaction: all queries see one state of the database.
class Snapshot {
 public:
  explicit Snapshot(Database& db) : db_(db) { db.run("BEGIN"); }
  Snapshot(const Snapshot&) = delete;
  ~Snapshot() { db_.roll_back(); }

 private:
  Database& db_;
};

}  // namespace cordon::store
