// The database's format. schema/N.sql turns version N - 1 into version N, and a new database is made by running them
// all, so it cannot differ from a migrated one. A file never changes once its version is released.
#pragma once

#include "store/database.hpp"
#include "store/state_folder.hpp"

namespace cordon::store {

inline constexpr std::int64_t schema_version = 2;

enum class Check { header, quick, full };
// Returns the database's version, which may be newer than ours. Throws if the file is damaged or another program's.
std::int64_t check_database(Database& db, Check check);

// Readies the writing connection, and migrates the database in one transaction. If it throws, nothing has changed.
// Returns whether this is the first start on a restored backup.
bool open_schema(Database& db, const StatePaths& paths);

}  // namespace cordon::store
