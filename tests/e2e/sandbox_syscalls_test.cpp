// Programs may ask for privileges and carry on, and may trace their own processes.
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "tests/e2e/sandbox_lab.hpp"

namespace cordon::test {

TEST_CASE("a privileged call gets EPERM and is listed, also those that start a job", "[sandbox]") {
  Lab lab;
  const std::vector<std::pair<long, std::string>> calls{{SYS_unshare, "unshare"},
                                                        {SYS_setns, "setns"},
                                                        {SYS_chroot, "chroot"},
                                                        {SYS_mount, "mount"},
                                                        {SYS_bpf, "bpf"},
                                                        {SYS_sethostname, "sethostname"},
                                                        {SYS_clock_settime, "clock_settime"}};
  for (const auto& [number, name] : calls) {
    const auto job = lab.probe(fmt::format("syscall {} {} 0 0", number, CLONE_NEWUSER));
    CHECK(job.out == "EPERM\n");
    CHECK(job.end() == "succeeded");
    CHECK(job.record.at("refused_syscalls") == json::array{name.c_str()});
    CHECK(job.record.at("syscall").is_null());
  }
  const auto harmless = lab.probe(fmt::format("syscall {} {} 0 0", SYS_unshare, CLONE_FS));
  CHECK(harmless.out == "done\n");
  CHECK(harmless.text("refused_syscalls") == "[]");
}

TEST_CASE("a job that fails after a refused call is blocked_syscall, and names the last", "[sandbox]") {
  const Lab lab;
  const auto job = lab.shell("/usr/sbin/chroot / true; unshare --user true; exit 3");
  CHECK(job.end() == "blocked_syscall");
  CHECK(job.text("syscall") == "unshare");
  CHECK(job.text("refused_syscalls") == R"(["chroot","unshare"])");
  CHECK(job.figure("exit_code") == 3);
  CHECK_THAT(lab.cordon({"show", job.text("id")}).out, has("Refused calls") && has("chroot"));
  CHECK(lab.shell("unshare --user true; sleep 1000", R"("timeout": "1s")").end() == "timeout");
}

TEST_CASE("a forbidden call ends the job and is named", "[sandbox]") {
  Lab lab;
  for (const auto& [number, name] : {std::pair(SYS_init_module, "init_module"), {SYS_kexec_load, "kexec_load"}}) {
    const auto job = lab.probe(fmt::format("syscall {} 0 0 0", number));
    CHECK(job.end() == "blocked_syscall");
    CHECK(job.text("syscall") == name);
    CHECK(job.out.empty());
  }
#if defined(__x86_64__)
  CHECK_THAT(lab.probe(fmt::format("syscall {}", __X32_SYSCALL_BIT | SYS_getpid)).text("syscall"), has("foreign ABI"));
  // A kernel without 32-bit calls sends SIGSEGV.
  const auto job = lab.probe("int80");
  CHECK((job.text("syscall") == "getpid (foreign ABI)" || job.text("signal") == "11"));
#endif
}

TEST_CASE("AddressSanitizer, strace and gdb work in a job", "[sandbox][devtools]") {
  const Lab lab({.unprivileged = GENERATE(false, true)});
  const auto compile = [](std::string_view body, std::string_view options) {
    return fmt::format(
        "echo 'void *malloc(unsigned long); int answer = 42; int main(void) {{ {} }}' >a.c; gcc {} a.c; ", body,
        options);
  };
  CHECK(lab.shell(compile("return 0;", "-fsanitize=address") + "./a.out").end() == "succeeded");
  const auto leaky = compile("for (int i = 0; i < 99; ++i) answer += !malloc(7);", "-fsanitize=address");
  CHECK_THAT(lab.shell(leaky + "./a.out").err, has("detected memory leaks"));
  CHECK_THAT(lab.shell(compile("return 0;", "-g") + "gdb -batch -ex 'break main' -ex run -ex 'print answer' a.out").out,
             has("Breakpoint 1, main") && has("$1 = 42"));
  const auto traced = lab.shell("for i in 1 2; do strace -f sh -c \"/bin/echo $i; true\"; done");
  CHECK_THAT(traced.err, has(R"(write(1, "1\n", 2)") && has(R"(write(1, "2\n", 2)"));
  CHECK(traced.text("refused_syscalls") == "[]");
}

TEST_CASE("tracing reaches neither PID 1 nor the worker, and leaves no process behind", "[sandbox]") {
  Lab lab({.workers = 1, .unprivileged = GENERATE(false, true)});
  const auto worker = lab.status().at("workers").at(0).at("pid");
  for (const int request : {PTRACE_ATTACH, PTRACE_SEIZE}) {
    CHECK(lab.probe(fmt::format("syscall {} {} 1 0", SYS_ptrace, request)).out == "EPERM\n");
  }
  CHECK(lab.probe("trace-me 0", R"("timeout": "200ms")").end() == "timeout");
  CHECK(lab.probe("trace-me 1").end() == "succeeded");
  // The second tracer's own child stands in for the first, so that a fault here leaves nothing that cannot be killed.
  for (const int request : {PTRACE_SEIZE, PTRACE_SETOPTIONS}) {
    CHECK(lab.probe(fmt::format("trace-exits {}", request)).out == "done\nEPERM\n");
  }
  CHECK(lab.probes_alive() == 0);
  CHECK(lab.status().at("workers").at(0).at("pid") == worker);
}

}  // namespace cordon::test
