#include "runner/client/uploader.hpp"

#include <vector>

#include "runner/client/record.hpp"
#include "runner/protocol/api_limits.hpp"
#include "runner/protocol/frames.hpp"

namespace cordon::client {
namespace {

// Forgetting costs no more than a second upload.
constexpr std::size_t most_remembered_uploads = 50'000;

}  // namespace

void Uploader::upload(Client& client, std::span<const LocalFilePtr> files) {
  if (sent_.size() > most_remembered_uploads) sent_.clear();
  std::vector<LocalFile*> gathered;
  std::unordered_set<std::string_view> gathered_ids;
  std::string frames;
  const auto send_gathered = [&] {
    if (!gathered.empty()) send_small(client, gathered, frames);
    gathered.clear();
    frames.clear();
  };
  for (const auto& file : files) {
    if (sent_.contains(file->id())) continue;
    if (file->size() > inline_file_limit) {
      send_gathered();
      send_large(client, *file);
    } else if (file->id().empty() || gathered_ids.insert(file->id()).second) {
      append_frame(frames, "file", file->read_whole());
      gathered.push_back(file.get());
      if (gathered.size() == max_bulk_lines || frames.size() > max_job_size.size() / 2) send_gathered();
    }
  }
  send_gathered();
}

void Uploader::forget(std::span<const LocalFilePtr> files) {
  for (const auto& file : files) sent_.erase(file->id());
}

void Uploader::send_small(Client& client, std::span<LocalFile* const> files, std::string_view frames) {
  const auto answer = client.call_json({.method = "POST", .target = "/v1/files/bulk?once=true", .body = frames});
  const auto& ids = answer.at("files").as_array();
  for (std::size_t i = 0; i < files.size(); ++i) {
    files[i]->set_id(ids.at(i).as_string());
    sent_.insert(files[i]->id());
  }
}

void Uploader::send_large(Client& client, LocalFile& file) {
  json::object answer;
  file.read_with([&](FileRange range) {
    const Request post{.method = "POST", .target = "/v1/files?once=true", .file = range};
    answer = in_context("cannot upload " + quoted(file.path()), [&] { return client.call_json(post); });
  });
  file.set_id(text_of(answer, "file"));
  sent_.insert(file.id());
}

}  // namespace cordon::client
