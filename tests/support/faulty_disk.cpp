#include "tests/support/faulty_disk.hpp"

#include <cstdlib>

namespace cordon::test {
namespace {

Args faulty_disk(Args variables) { return preloading(built("tests/libfaulty_disk.so"), std::move(variables)); }

}  // namespace

Args preloading(const std::filesystem::path& library, Args variables) {
  // The loader would only warn.
  if (!std::filesystem::exists(library)) throw error(Code::not_found, "{} is missing", library.string());
  const char* sanitizer = std::getenv("ASAN_OPTIONS");
  variables.push_back(fmt::format("ASAN_OPTIONS={}:verify_asan_link_order=0", sanitizer == nullptr ? "" : sanitizer));
  variables.push_back("LD_PRELOAD=" + library.string());
  return variables;
}

Args slow_syncs(std::chrono::milliseconds delay) {
  return faulty_disk({fmt::format("CORDON_TEST_SYNC_DELAY_MS={}", delay.count())});
}

Args kill_at_disk_call(int number) { return faulty_disk({fmt::format("CORDON_TEST_KILL_AT_CALL={}", number)}); }

Args SyncFault::at_sync(int number) const {
  // The supervisor writes there too.
  for (const auto& shared : {folder_.path(), folder_.write("syncs", "")})
    std::filesystem::permissions(shared, std::filesystem::perms::all);
  return faulty_disk(
      {fmt::format("CORDON_TEST_FAIL_SYNC={}", number), "CORDON_TEST_FAULT_FOLDER=" + folder_.path().string()});
}

std::string SyncFault::failed_path() const {
  return std::filesystem::exists(folder_ / "failed") ? read_file(folder_ / "failed") : "";
}

void SyncFault::lose_writes() const {
  for (const auto& note : std::filesystem::directory_iterator(folder_.path())) {
    if (note.path().filename().string().contains('-')) {
      std::filesystem::remove_all(read_file(note));
    } else if (note.path().has_extension()) {
      const auto file = folder_.path() / note.path().stem();
      const auto offset = static_cast<std::size_t>(parse_integer(note.path().extension().string().substr(1)));
      auto bytes = read_file(file);
      if (offset >= bytes.size()) continue;
      const auto old = read_file(note).substr(0, bytes.size() - offset);
      write_file(file, bytes.replace(offset, old.size(), old));
    }
  }
}

}  // namespace cordon::test
