// Lets an idle worker start a new job while its admission is still being synced, which takes that sync off the job's
// time. Only for a job that can leave no trace outside its sandbox: if the commit fails, it is as if it never ran.
// Its result follows its admission through the writer, so nobody can see one without the other.
#pragma once

#include "runner/supervisor/supervisor.hpp"
#include "store/admission.hpp"

namespace cordon {

// Lives from before the write that admits the job until after it.
class HeadStart {
 public:
  HeadStart(Supervisor& supervisor, const std::string& tenant, const store::NewJob& job);
  HeadStart(const HeadStart&) = delete;
  ~HeadStart() { withdraw_unless_committed(); }

  // On the writer's thread, each time that the write has created the job.
  void offer(store::Transaction& tx, const store::JobRow& row);

 private:
  void withdraw_unless_committed();

  Supervisor& supervisor_;
  const std::string& tenant_;
  const store::NewJob& job_;
  bool wanted_;
  JobId offered_{};
};

}  // namespace cordon
