// The connections on which the runs of batches have been seen. A client that dies loses its connections at once, so
// they tell its run from that of a client which is only slow.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "runner/server/api/connection.hpp"
#include "store/batch_runs.hpp"

namespace cordon::api {

struct Request;

class BatchClients {
 public:
  // The run that the request's query names. The connection now stands for that run.
  store::BatchRun run_of(const Request& request, const std::string& batch);

 private:
  struct Client {
    std::string tenant;
    std::string batch;
    std::string run;
  };

  // The store's writer asks which runs are connected.
  std::mutex mutex_;
  std::map<std::weak_ptr<Connection>, Client, std::owner_less<>> clients_;
};

}  // namespace cordon::api
