// Shared by the tests that drive the supervisor through HTTP.
#pragma once

#include "tests/support/catch.hpp"
#include "tests/support/service.hpp"

namespace cordon::test::api {

inline constexpr std::string_view quick = R"({"command": ["true"]})";
inline constexpr std::string_view endless = R"({"command": ["sleep", "1000"]})";

// Accounts that every Debian system has.
inline constexpr uid_t daemon_user = 1;
inline constexpr uid_t www_data = 33;
inline constexpr uid_t nobody = 65534;

inline std::string quick_with(std::string_view fields) { return fmt::format(R"({{"command": ["true"], {}}})", fields); }

inline std::string job_path(std::int64_t id, std::string_view rest = {}) {
  return fmt::format("/v1/jobs/{}{}", id, rest);
}

inline std::string text_at(const json::object& object, std::string_view field) {
  return std::string(object.at(field).as_string());
}

inline Answer as_user(const Service& service, uid_t user, std::string_view method, std::string_view target,
                      std::string_view body = {}, const Args& headers = {}) {
  return HttpConnection(service.socket(), user).request(method, target, body, headers);
}

inline std::int64_t run_endless(const Service& service, const Args& headers = {}) {
  const auto id = service.submit(endless, headers);
  service.await_state(id, "running");
  return id;
}

inline void post(const Service& service, std::string_view target) {
  REQUIRE(service.http("POST", target).status == 200);
}

inline std::string upload(const Service& service, std::string_view bytes, std::string_view query = {}) {
  const auto answer = service.http("POST", fmt::format("/v1/files{}", query), bytes);
  REQUIRE(answer.status == 201);
  return text_at(answer.object(), "file");
}

inline std::string lines(std::string_view job, int count, char end = '\n') {
  std::string body;
  for (int i = 0; i < count; ++i) body.append(job).push_back(end);
  return body;
}

// Jobs that run until the test lets them end.
class Latch {
 public:
  [[nodiscard]] std::string config() const {
    return fmt::format("[mounts.latch]\npath = \"{}\"\n", folder_.path().string());
  }
  [[nodiscard]] std::string wait() const {
    return fmt::format("until test -e {}/open; do sleep 0.01; done", folder_.path().string());
  }
  [[nodiscard]] std::string job(std::string_view more = R"("priority": 0)") const {
    return shell_job(wait(), fmt::format(R"("mounts": ["latch"], {})", more));
  }
  void open() const { folder_.write("open", ""); }

 private:
  TempDir folder_;
};

}  // namespace cordon::test::api
