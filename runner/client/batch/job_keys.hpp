// The keys of the jobs in one reading of a source.
#pragma once

#include "base/error.hpp"
#include "base/text.hpp"
#include "runner/client/digest_map.hpp"

namespace cordon::batch {

class JobKeys {
 public:
  // Throws if an earlier line gave the user's key to another job.
  void claim(std::string_view key, std::string_view job) {
    const auto mark = client::fingerprint(job);
    if (claimed_.claim(client::fingerprint(key), mark) == mark) return;
    throw error(Code::key_reused, "an earlier line gives the key {} to a different job", quoted(key));
  }

  // The job's digest and its occurrence among equal jobs, which a later run finds again whatever the other lines are.
  // Stored batches and results hold these keys, so each caller's form is fixed.
  std::string resumable_key(std::string_view job, std::size_t hex_digits, char separator) {
    const auto digest = sha256(job);
    return fmt::format("{:.{}}{}{}", to_hex(digest), hex_digits, separator,
                       occurrences_.increment(client::fingerprint(digest)));
  }

 private:
  client::DigestMap claimed_;
  client::DigestMap occurrences_;
};

}  // namespace cordon::batch
