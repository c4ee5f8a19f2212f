#include <netinet/in.h>
#include <sys/socket.h>

#include <set>

#include "base/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/service.hpp"

namespace cordon::test {
namespace {

Ran promtool(Args arguments, std::string input = {}) {
  // `./dev test` unpacks it there, unless it is installed.
  const auto unpacked = built("tests/promtool");
  arguments.insert(arguments.begin(), std::filesystem::exists(unpacked) ? unpacked.string() : "promtool");
  return execute(arguments, {.input = std::move(input)});
}

std::set<std::string> found_by_grep(const std::string& pattern, std::string text) {
  const auto found = execute({"grep", "-oP", pattern}, {.input = std::move(text)}).out;
  std::set<std::string> words;
  for (const auto word : split(found, '\n')) words.emplace(word);
  words.erase("");
  return words;
}

int free_loopback_port() {
  const Fd probe(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  checked(::bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size), "bind");
  checked(::getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  return ntohs(address.sin_port);
}

bool has_tcp_socket(pid_t pid) {
  const auto tables = execute({"cat", "/proc/net/tcp", "/proc/net/tcp6"}).out;
  for (const auto& entry : std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", pid))) {
    std::error_code closed;
    const std::string target = std::filesystem::read_symlink(entry, closed);
    if (target.starts_with("socket:[") && tables.contains(" " + target.substr(8, target.size() - 9) + " 1 "))
      return true;
  }
  return false;
}

}  // namespace

TEST_CASE("metrics count what happened, and name no tenant", "[tools]") {
  const Service service("[tenants.secret-shop]\nmax_queued = 1");
  const Args shop{"Cordon-Tenant: secret-shop"};
  service.finish(service.submit(shell_job("true")));
  service.finish(service.submit(shell_job("sleep 100", R"("timeout": "50ms")")));
  service.submit(shell_job("true", R"("delay": "1h")"), shop);
  REQUIRE(service.http("POST", "/v1/jobs", shell_job("true"), shop).status == 429);

  const auto all = service.http("GET", "/metrics").body;
  for (const std::string series :
       {R"(jobs_finished_total{reason="succeeded"} 1)", R"(jobs_finished_total{reason="timeout"} 1)",
        R"(limit_events_total{limit="timeout"} 1)", R"(refusals_total{cause="quota_queued"} 1)",
        R"(queue_depth{pool="default"} 1)", R"(jobs{state="failed"} 1)", "job_run_seconds_count 2"}) {
    CHECK_THAT(all, has("\ncordon_" + series + "\n"));
  }
  CHECK_THAT(all, !has("secret-shop"));
  const auto own = service.http("GET", "/metrics", "", shop).body;
  CHECK_THAT(own, has("jobs{state=\"queued\"} 1") && has("jobs{state=\"failed\"} 0") && has("job_run_seconds_count 0"));
  CHECK_THAT(own, !has("cordon_workers"));
}

TEST_CASE("the metrics and the alert rules pass promtool and match the docs", "[tools][devtools]") {
  const Service service;
  service.finish(service.submit(shell_job("true")));
  const auto metrics = service.http("GET", "/metrics").body;
  const auto rules = source("docs/examples/alerts.yml");
  for (const auto& ran : {promtool({"check", "metrics"}, metrics), promtool({"check", "rules", rules})}) {
    INFO(ran);
    CHECK(ran.status == 0);
  }
  CHECK(found_by_grep(R"(# TYPE \K\w+)", metrics) ==
        found_by_grep(R"(`\Kcordon_\w+)", read_file(source("docs/monitoring.md"))));

  const auto series = found_by_grep(R"(^\w+)", metrics);
  const auto named = found_by_grep(R"(cordon_\w+)", read_file(rules));
  REQUIRE(named.size() > 5);
  for (const auto& each : named) CHECK(series.contains(each));
  for (const auto& value : found_by_grep(R"((?:(?:state|reason|cause)=~?"|\w\|)\K\w+)", read_file(rules))) {
    CHECK_THAT(metrics, has("=\"" + value + "\"}"));
  }
}

TEST_CASE("the metrics listener is off by default, and serves nothing else", "[tools]") {
  Service service;
  CHECK_FALSE(has_tcp_socket(service.supervisor_pid()));

  const auto address = fmt::format("127.0.0.1:{}", free_loopback_port());
  service.write_config(fmt::format("metrics_listen = \"{}\"", address));
  service.restart();
  CHECK(has_tcp_socket(service.supervisor_pid()));
  service.finish(service.submit(shell_job("true")));
  const auto ask = [&](const std::string& method, const std::string& path) {
    return execute({"curl", "-si", "--noproxy", "*", "-X", method, "http://" + address + path}).out;
  };
  CHECK_THAT(ask("GET", "/metrics"), has("HTTP/1.1 200") && has("cordon_jobs{state=\"succeeded\"} 1"));
  for (const auto* path : {"/v1/status", "/v1/jobs/1", "/v1/backup", "/"})
    CHECK_THAT(ask("GET", path), has("HTTP/1.1 404"));
  CHECK_THAT(ask("POST", "/v1/pause"), has("HTTP/1.1 404"));
  CHECK(service.status().at("paused") == false);
}

}  // namespace cordon::test
