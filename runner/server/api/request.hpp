// A request that has been read and authorised, as its handler sees it.
#pragma once

#include <optional>
#include <string>

#include "runner/protocol/answers.hpp"
#include "runner/server/api/batch_clients.hpp"
#include "runner/server/api/connection.hpp"
#include "runner/server/config/identity.hpp"
#include "runner/server/supervisor/supervisor.hpp"
#include "store/admission.hpp"

namespace cordon::api {

// Large uploads that have been let in and are not yet stored, by tenant.
using Uploading = std::map<std::string, Bytes>;

struct Request {
  Loop& loop;
  Storage& storage;
  Supervisor& supervisor;
  Connection& connection;
  // The user's turn at work that takes more than a moment, so that its many requests do not queue up before others'.
  AsyncSemaphore& heavy_work;
  // The same for cancelling, retrying or removing many jobs.
  AsyncSemaphore& actions;
  Uploading& uploading;
  BatchClients& batch_clients;
  Caller caller;
  // Fixed for the request.
  SharedSettings settings;

  // The query's values throw Code::usage or Code::invalid, naming the parameter.
  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name) const;
  [[nodiscard]] std::int64_t count(std::string_view name, std::int64_t otherwise = 0) const;
  // When `wait` runs out.
  [[nodiscard]] Instant wait_end() const;

  // The path's third part: a job's id, or a name.
  [[nodiscard]] const std::string& subject() const { return connection.head().path.at(2); }
  [[nodiscard]] JobId job_id() const;
  // The jobs that the caller may name by id.
  [[nodiscard]] store::Selection scope() const { return {.tenant = caller.tenant, .all_tenants = caller.sees_all}; }
  // From the query, or the one job in the path. An action must select something; a GET that does not means all.
  [[nodiscard]] store::Selection selection() const;
  [[nodiscard]] store::Submitter submitter() const {
    return {caller.tenant, settings->config.tenant(caller.tenant).quota};
  }
  // The one tenant that the caller sees, unless it sees all.
  [[nodiscard]] std::optional<std::string> only_tenant() const;
  void require_admin() const;

  Task<> read(HelperThreads::Work work) const;
  Task<> heavy_read(HelperThreads::Work work) const;
  // Waits for the connection's news. False once the wait is over, or the supervisor is about to exit.
  Task<bool> wait(Instant until) const;
  Task<> send_json(std::string text, int status = 200) const;
  // Counts and logs it, if it is a refusal for lack of room.
  void note(const Error& failure) const;
  Task<> refuse(const Error& failure) const;
};

// Answers with a problem document.
Task<> send_problem(Connection& connection, const Error& failure);

}  // namespace cordon::api
