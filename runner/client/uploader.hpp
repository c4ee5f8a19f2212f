// Sends files to the supervisor, small ones many at a time. They stay there until the jobs that name them succeed.
#pragma once

#include <span>
#include <string>
#include <unordered_set>

#include "runner/client/client.hpp"
#include "runner/client/local_file.hpp"

namespace cordon::client {

// A stored file is deleted when another job that uses it succeeds, so an upload may have to be repeated.
inline constexpr int most_upload_repeats = 10;

class Uploader {
 public:
  // Sends, in order, the files that were not sent before, and gives each its id.
  void upload(Client& client, std::span<const LocalFilePtr> files);
  // Notes that the supervisor no longer has these files.
  void forget(std::span<const LocalFilePtr> files);

 private:
  void send_small(Client& client, std::span<LocalFile* const> files, std::string_view frames);
  void send_large(Client& client, LocalFile& file);

  std::unordered_set<std::string> sent_;
};

}  // namespace cordon::client
