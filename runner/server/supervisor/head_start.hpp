// Lets an idle worker start a new job while its admission is still being committed, which takes that sync off the job's
// time. Only for a job that can leave no trace outside its sandbox: if it is not admitted, it is as if it never ran.
// Its result follows its admission through the writer, so nobody can see one without the other.
#pragma once

#include "runner/server/supervisor/supervisor.hpp"
#include "store/admission.hpp"

namespace cordon {

// Make it just before the write that admits the job, and keep it until after. It may give the job its id.
class HeadStart {
 public:
  HeadStart(Supervisor& supervisor, const store::Submitter& submitter, store::NewJob& job);
  HeadStart(const HeadStart&) = delete;
  ~HeadStart();

  // On the writer's thread, when the write has created the job.
  void created();

 private:
  void start();

  Supervisor& supervisor_;
  const std::string& tenant_;
  const store::NewJob& job_;
  bool awaits_creation_ = false;
  bool started_ = false;
};

}  // namespace cordon
