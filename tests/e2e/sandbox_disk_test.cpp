#include "tests/e2e/plugin_service.hpp"
#include "tests/e2e/sandbox_lab.hpp"

namespace cordon::test {
namespace {

// Each allows 5,120 files.
constexpr std::string_view disk_in_memory = R"("disk": "20M", "memory": "512M")";
constexpr std::string_view disk_on_loop_device = R"("disk": "20M", "memory": "39M")";

}  // namespace

TEST_CASE("a job that needs more than its disk fails as disk_limit, even if it is silent and exits with 0",
          "[sandbox]") {
  const Lab lab({.workers = 1, .unprivileged = GENERATE(false, true)});
  const auto limits = GENERATE(as<std::string>(), disk_in_memory, disk_on_loop_device);
  for (const std::string script :
       {"head -c 21M /dev/zero >out", "head -c 21M /dev/zero >/tmp/out", "head -c 21M /dev/zero >/dev/shm/out",
        "cat /dev/zero >out", "head -c 9M /dev/zero >/tmp/a; head -c 30M /dev/zero >out; rm /tmp/a",
        "cat /dev/zero >out; truncate -s -10M out", "fallocate -l 30M out", "fallocate -l 1G /tmp/out; rm /tmp/out",
        "seq 9000 | xargs touch", "cd /tmp; seq 9000 | xargs touch; rm 1??"}) {
    CAPTURE(limits, script);
    const auto job = lab.shell("exec 2>/dev/null; " + script + "; true", limits);
    CHECK(job.end() == "disk_limit");
    CHECK_THAT(job.text("message"), has(script.contains("touch") ? "more files than 20M" : "its 20M of disk"));
    CHECK_THAT(job.text("limits_hit"), has("disk"));
  }
}

TEST_CASE("a job whose results are whole does not fail as disk_limit", "[sandbox]") {
  const Lab lab({.workers = 1});
  const auto limits = GENERATE(as<std::string>(), disk_in_memory, disk_on_loop_device);
  for (const std::string script : {"head -c 20M /dev/zero >out", "fallocate -l 20M out; fallocate -l 20M out",
                                   "seq 5120 | xargs touch", "for i in 1 2 3; do head -c 20M /dev/zero >out; done",
                                   "truncate -s 1G out; fallocate -p -l 1G out", "echo No space left on device >&2"}) {
    CAPTURE(limits, script);
    const auto job = lab.shell(script, limits);
    CHECK(job.end() == "succeeded");
    CHECK(job.text("limits_hit") == "[]");
  }
  CHECK(lab.shell("echo No space left on device >&2; false", limits).end() == "exit");
}

TEST_CASE("a large preallocation succeeds if it fits, or is not on the job's disk", "[sandbox]") {
  const Lab lab;
  CHECK(lab.shell("fallocate -l 90M out && fallocate -l 90M out", R"("disk": "100M")").end() == "succeeded");
  const auto* in_memory_file = "python3 -c 'import os; os.posix_fallocate(os.memfd_create(\"m\"), 0, 90 << 20)'";
  CHECK(lab.shell(in_memory_file, R"("disk": "1M")").end() == "succeeded");
}

TEST_CASE("a job that passes its disk briefly either fails or has whole results", "[sandbox]") {
  const Lab lab;
  const auto job = lab.shell("head -c 3M /dev/zero >a; echo whole >b; rm a; cat b", R"("disk": "1M")");
  CHECK((job.end() == "disk_limit" || job.out == "whole\n"));
}

TEST_CASE("a failed job that has cleaned up is believed that it had no space left", "[sandbox]") {
  const Lab lab;
  const auto job =
      lab.shell("head -c 4M /dev/zero >a 2>&-; rm a; echo write: no space left >&2; exit 1", R"("disk": "3M")");
  CHECK(job.end() == "disk_limit");
}

TEST_CASE("a plugin's job that passes its disk fails, and a resident is replaced", "[plugins]") {
  PluginService plugins;
  plugins.add_script("once", "head -c 3M /dev/zero >out 2>/dev/null; true", "limits.disk = '1M'");
  plugins.add("py",
              "command = ['python3', '/plugin/p.py']\nresident = true\nlimits.disk = '1M'\n"
              "params = {action = {type = 'string'}, n = {type = 'int'}}");
  plugins.folder.write("py/p.py", R"(import cordon_plugin, contextlib, os
jobs = []
def handle(job):
    jobs.append(job.id)
    size = job.params["n"] << 20
    with contextlib.suppress(OSError), open("/tmp/out", "wb") as out:
        if job.params["action"] == "write": out.write(bytes(size))
        else: os.posix_fallocate(out.fileno(), 0, size)
    print(len(jobs))
cordon_plugin.serve(handle)
)");
  plugins.reload();
  CHECK(plugins.run("once").field("reason") == "disk_limit");
  for (const auto& [action, size] : {std::pair("write", 3), std::pair("allocate", 3), std::pair("allocate", 500)}) {
    CAPTURE(action, size);
    CHECK(plugins.run("py", PluginService::action(action, 1)).out == "1\n");
    CHECK(plugins.run("py", PluginService::action(action, size)).field("reason") == "disk_limit");
  }
}

}  // namespace cordon::test
