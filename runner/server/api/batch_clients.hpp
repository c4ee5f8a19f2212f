// The connections on which the runs of batches have been seen. A client that dies loses its connections at once, so
// they tell its run from that of a client which is only slow.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "runner/server/api/connection.hpp"
#include "store/batch_runs.hpp"

namespace cordon::api {

struct Request;

class BatchClients {
 public:
  // The run that the request's query names. The connection now stands for that run.
  store::BatchRun run_of(const Request& request, const std::string& batch);

  // The supervisor has begun to serve. The clients of the one before it have lost their connections, dead or not.
  void expect_reconnections() { reconnections_end_ = steady_now() + reconnection_time; }
  // Returns once the connections tell which of the batch's runs are abandoned: when every run's client has been seen,
  // or has had its time.
  Task<> await_reconnections(const Request& request, const std::string& batch);

 private:
  // A client that waits for its pipe asks about its batch each second.
  static constexpr Duration reconnection_time = 3s;

  struct Client {
    std::string tenant;
    std::string batch;
    std::string run;
  };

  // The store's writer asks which runs are connected.
  std::mutex mutex_;
  std::map<std::weak_ptr<Connection>, Client, std::owner_less<>> clients_;
  Instant reconnections_end_;
  // The tenant, batch and name of each run that was named before that time.
  std::set<std::array<std::string, 3>> seen_;
};

}  // namespace cordon::api
