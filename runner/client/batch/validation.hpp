// Reads a file of jobs to its end before any is submitted, so that a bad one submits nothing.
#pragma once

#include "runner/client/batch/job_source.hpp"

namespace cordon::batch {

struct SourceFacts {
  std::int64_t jobs = 0;
  bool has_keys = false;
};

// Throws for the first bad job, and else rewinds the source. Without a supervisor, its configuration is not checked.
SourceFacts validate_source(JobSource& source, client::Client* supervisor,
                            const std::function<void(const SourceJob&)>& visit = {});

}  // namespace cordon::batch
