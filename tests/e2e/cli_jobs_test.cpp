#include "tests/e2e/cli_support.hpp"

namespace cordon::test {

TEST_CASE("selections wait for, list, cancel, retry and remove jobs", "[cli]") {
  const Service service;
  script_output(service,
                "cordon submit --label 'team=a&b c' true; cordon submit --label 'team=a&b c' false;"
                "cordon submit --delay 1h true");
  CHECK(service.cordon({"wait", "1"}).status == 0);
  check_refusal(service.cordon({"wait", "--label", "team=a&b c"}), 1, "1 succeeded, 1 failed");
  check_refusal(service.cordon({"wait", "--state", "queued", "--timeout", "10ms"}), 124, "1 queued");
  CHECK(service.cordon({"list", "--json", "--state", "failed"}).object().at("id") == 2);
  CHECK(service.cordon({"list", "--json", "--limit", "1"}).object().at("id") == 3);
  check_refusal(service.cordon({"remove", "--all"}), 65, "has not ended");
  check_refusal(service.cordon({"fetch", "3"}), 65, "did not end");
  CHECK(jobs_listed(service) == 3);

  CHECK(service.cordon({"cancel", "--all"}).out == "cancelled 1 job; 2 had ended already\n");
  CHECK(service.cordon({"retry", "--state", "failed", "--json"}).object().at("changed") == 1);
  check_refusal(service.cordon({"wait", "2"}), 1, "job 2 failed (exit)");
  CHECK(service.record(2).at("attempts") == 2);
  CHECK(service.cordon({"remove", "1", "2", "3"}).out == "removed 3 jobs\n");
  CHECK(service.cordon({"logs", "1"}).status == 66);
}

TEST_CASE("a selection may have more ids than one request holds", "[cli]") {
  const Service service;
  script_output(service, "cordon pause; cordon batch --detach --array 1-2500 -- true");
  CHECK(script_output(service, "cordon list --json $(seq 2500 -1 1) | wc -l") == "2500\n");
  CHECK(script_output(service, "cordon cancel $(seq 2499)") == "cancelled 2499 jobs\n");
  check_refusal(run_script(service, "cordon remove $(seq 2500)"), 65, "1 of the jobs has not ended");
  CHECK(jobs_listed(service) == 2500);
  const auto table = service.cordon({"list"});
  CHECK(std::ranges::count(table.out, '\n') == 21);
  CHECK_THAT(table.out, has("\n2500  queued"));
  CHECK_THAT(table.err, has("the newest 20"));
}

TEST_CASE("show says why a job waits, and every attempt stays inspectable", "[cli]") {
  const Service service;
  const auto ran = run_script(service,
                              "cordon run --retries 2 --backoff 1ms --env SECRET=hunter2 -- sh -c 'echo try "
                              "$CORDON_ATTEMPT; exit $CORDON_ATTEMPT'");
  CHECK(ran.out == "try 3\n");
  CHECK(ran.status == 3);
  CHECK(service.cordon({"logs", "1", "--attempt", "2"}).out == "try 2\n");
  CHECK(service.cordon({"show", "1", "--attempts", "--json"}).objects().at(1).at("exit_code") == 2);
  CHECK_THAT(service.cordon({"show", "1"}).out, has("ATTEMPT") && has("Peak memory") && !has("hunter2"));
  CHECK_THAT(script_output(service, "cordon pause >/dev/null; cordon show $(cordon submit true)"),
             has("Waiting for") && has("paused"));
}

TEST_CASE("users' text cannot steer a terminal or become a formula", "[cli]") {
  const Service service;
  service.cordon({"run", "--key", "=1+1", "--label", "@a=\x1b[2J", "--", "-x;+2", "\x1b]0;title\a", "a,\"b\"\n"});
  for (const auto& command : {Args{"list"}, Args{"show", "1"}, Args{"wait", "1"}, Args{"list", "--csv"}}) {
    const auto ran = service.cordon(command);
    CHECK_THAT(ran.out + ran.err, has("-x;") && !has("\x1b"));
  }
  CHECK(script_output(service, R"(cordon list --csv | python3 -c '
import csv, sys
assert sys.stdin.buffer.read(3) == b"\xef\xbb\xbf"
[row] = csv.DictReader(sys.stdin)
print(row["key"], row["labels"][:3], row["state"], row["exit_code"], ";+" in "".join(row.values()))')") ==
        "'=1+1 '@a failed 127 False\n");
}

TEST_CASE("status shows counts and percentiles, and admins pause, drain and resume", "[cli]") {
  const Service service;
  service.cordon({"run", "true"});
  CHECK_THAT(service.cordon({"status"}).out, has("1 succeeded") && has("p50") && has("p99") && has("TENANT"));
  CHECK(service.cordon({"pause", "--json"}).object().at("paused") == true);
  CHECK_THAT(service.cordon({"status"}).out, has("paused"));
  service.cordon({"resume"});

  service.await_state(service.submit(shell_job("sleep 600")), "running");
  check_refusal(service.cordon({"drain", "--timeout", "10ms"}), 124, "1 running");
  check_refusal(service.cordon({"submit", "true"}), 75, "drain");
  auto drain = service.spawn({"drain"});
  service.cordon({"cancel", "2"});
  CHECK(drain.wait().status == 0);
  service.cordon({"resume"});
  CHECK(service.cordon({"run", "true"}).status == 0);
}

TEST_CASE("a tenant is named with --tenant, and admins may select across tenants", "[cli]") {
  const Service service;
  script_output(service,
                "cordon --tenant shop run true; cordon batch --tenant shop --array 1 -- true; cordon run true");
  CHECK(jobs_listed(service) == 1);
  CHECK(service.cordon({"list", "--json", "--tenant", "shop"}).objects().size() == 2);
  CHECK_THAT(service.cordon({"list", "--all-tenants"}).out, has("TENANT") && has("shop") && has("root"));
  CHECK(service.cordon({"list", "--tenant", "shop"}, {.user = 65534}).status == 77);
}

TEST_CASE("acting on a batch that does not exist is an error", "[cli]") {
  const Service service;
  script_output(service, "cordon batch --name b --array 1 -- true; cordon retry --batch b --state failed");
  for (const auto* verb : {"cancel", "retry", "remove"}) {
    check_refusal(service.cordon({verb, "--batch", "typo"}), 66, R"(there is no batch "typo")");
  }
}

TEST_CASE("a retry counts against submit_rate", "[cli]") {
  const Service service("[tenants.default]\nsubmit_rate = \"3/1h\"");
  run_script(service, "cordon batch --array 1-2 -- false; cordon pause");
  const auto ran = service.cordon({"retry", "--all"});
  check_refusal(ran, 75, "queued 1 of the jobs again");
  CHECK_THAT(ran.err, has("submit_rate"));
  CHECK(jobs_in_state(service, "queued") == 1);
}

TEST_CASE("a JSON number reaches a job as it was written, by every way in", "[cli]") {
  const Service service;
  const std::string job = R"({"command": ["printenv", "V"], "env": {"V": 3.10}, "labels": {"n": 1e3}})";
  CHECK(service.cordon({"batch", "-"}, {.input = job}).out == "3.10\n");
  service.submit(job);
  service.http("POST", "/v1/jobs/bulk", job);
  for (const int id : {1, 2, 3}) {
    CHECK(service.finish(id).at("labels").at("n") == "1e3");
    CHECK(service.stdout_of(id) == "3.10\n");
  }
  const std::string twice = R"({"command": ["true"], "timeout": 1, "timeout": 9})";
  check_refusal(service.cordon({"batch", "-"}, {.input = twice}), 65, R"("timeout" is given twice)");
  CHECK(service.http("POST", "/v1/jobs", twice).status == 400);
  CHECK(service.http("POST", "/v1/jobs/bulk", twice).status == 400);
}

}  // namespace cordon::test
