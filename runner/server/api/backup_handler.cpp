// A copy of the database as of one moment, and the spool files that it names, as a tar archive.
#include <fcntl.h>
#include <tar.h>

#include <numeric>

#include <boost/scope_exit.hpp>

#include "runner/server/api/handlers.hpp"
#include "store/backup.hpp"
#include "store/spool.hpp"

namespace cordon::api {
namespace {

constexpr std::size_t tar_block = 512;
constexpr std::string_view tar_type = "application/x-tar";

// A folder's name ends in a slash.
std::string tar_header(const std::string& name, Bytes size) {
  const bool folder = name.ends_with('/');
  std::string header(tar_block, '\0');
  const auto put = [&](std::size_t offset, std::string_view text) { header.replace(offset, text.size(), text); };
  put(0, name);
  put(100, folder ? "0000700" : "0000600");
  put(108, "0000000");
  put(116, "0000000");
  if (size < 8_GiB) {
    put(124, fmt::format("{:011o}", size.count));
  } else {
    // Too large for octal: a marked big-endian number, as GNU tar writes it.
    header[124] = '\x80';
    for (std::size_t i = 0; i < 8; ++i) header[135 - i] = static_cast<char>(size.size() >> (8 * i));
  }
  put(136, fmt::format("{:011o}", wall_now().time_since_epoch() / 1s));
  put(148, "        ");
  header[156] = folder ? DIRTYPE : REGTYPE;
  put(257, TMAGIC);
  put(263, TVERSION);
  const auto add = [](unsigned sum, char byte) { return sum + static_cast<unsigned char>(byte); };
  put(148, fmt::format("{:06o}", std::accumulate(header.begin(), header.end(), 0U, add)) + '\0');
  return header;
}

Task<> send_member(Request& request, const std::filesystem::path& path, const std::string& name) {
  HelperThreads& threads = request.storage.files();
  Fd file;
  Bytes size;
  co_await threads.run([&](store::Database&) {
    file = open_file(path, O_RDONLY);
    size = {status_of(file).st_size};
  });
  request.connection.write(tar_header(name, size));
  co_await request.connection.write_file(threads, file, {}, size);
  request.connection.write(std::string((tar_block - size.size() % tar_block) % tar_block, '\0'));
}

}  // namespace

Task<> get_backup(Request& request) {
  request.require_admin();
  if (!request.caller.sees_all)
    throw Error(Code::usage, "a backup holds every tenant, so it cannot go with a named one");
  if (request.connection.head().head_only) {
    request.connection.begin(tar_type, std::nullopt);
    co_return co_await request.connection.end();
  }
  Storage& storage = request.storage;
  const auto files_kept = request.supervisor.keep_files();
  const std::filesystem::path copy = storage.stage("backup");
  BOOST_SCOPE_EXIT_ALL(&) { storage.discard(copy); };
  std::vector<store::FileId> files;
  co_await storage.files().run([&](store::Database& db) { files = store::copy_database(db, copy); });

  const store::StatePaths names;
  request.connection.begin(tar_type, std::nullopt);
  const std::string database = names.database();
  co_await send_member(request, copy, database);
  std::filesystem::path folder = names.spool();
  request.connection.write(tar_header(folder / "", {}));
  for (const auto file : files) {
    const auto name = store::spool_path(names.spool(), file);
    if (std::exchange(folder, name.parent_path()) != name.parent_path())
      request.connection.write(tar_header(folder / "", {}));
    const auto path = storage.paths().root / name;
    co_await send_member(request, path, name.native());
  }
  request.connection.write(std::string(2 * tar_block, '\0'));
  co_await request.connection.end();
}

}  // namespace cordon::api
