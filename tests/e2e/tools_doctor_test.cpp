#include <unistd.h>

#include "tests/support/catch.hpp"
#include "tests/support/service.hpp"

namespace cordon::test {
namespace {

constexpr uid_t doctors_visitor = 65534;

struct Diagnosis {
  Ran ran;

  // "VERDICT: FINDING; FIX" for each finding of that check.
  [[nodiscard]] std::string of(std::string_view check) const {
    std::string text;
    for (const auto& each : ran.objects()) {
      if (each.at("check").as_string() != check) continue;
      text += fmt::format("{}: {}; {}\n", each.at("verdict").as_string().c_str(),
                          each.at("finding").as_string().c_str(), json::serialize(each.at("fix")));
    }
    return text;
  }
};

Diagnosis diagnose(const Service& service, const SpawnOptions& options = {}) {
  return {service.cordon({"doctor", "--json"}, options)};
}

Diagnosis diagnose_stopped(const Service& service) {
  return {service.cordon({"doctor", "--json", "--config", service.config_file(), "--state-dir", service.state_dir()})};
}

}  // namespace

TEST_CASE("doctor finds no fault in a healthy service, whoever asks", "[tools]") {
  const Service service(
      ServiceOptions{.config = "[sandbox]\nfirst_uid = 1900000000\nuid_count = 128", .unprivileged = true});
  service.finish(service.submit(shell_job("head -c 300000 /dev/zero")));

  const auto by_root = diagnose(service);
  INFO(by_root.ran);
  CHECK(by_root.ran.status == 0);
  CHECK_THAT(by_root.of("config"), has("ok: " + service.config_file().string()));
  CHECK_THAT(by_root.of("database"), has("ok: " + service.state_dir().string()));
  CHECK_THAT(by_root.of("spool"), has("ok: 1 file"));

  std::filesystem::permissions(service.config_file(), std::filesystem::perms::owner_read);
  const auto by_user = diagnose(service, {.user = doctors_visitor});
  INFO(by_user.ran);
  CHECK(by_user.ran.status == 0);
  for (const auto* check : {"capabilities", "cgroups", "UIDs"}) CHECK_THAT(by_user.of(check), has("ok: "));
  for (const auto* check : {"config", "database"}) CHECK_THAT(by_user.of(check), has("unchecked: ") && has("sudo"));

  service.http("POST", "/v1/pause");
  const auto paused = service.cordon({"doctor"});
  CHECK(paused.status == 0);
  CHECK_THAT(paused.out, has("fix: run `cordon resume`") && has("0 faults"));

  REQUIRE(::chown(service.socket().c_str(), 0, 33) == 0);
  std::filesystem::permissions(service.socket(), std::filesystem::perms(0660));
  const auto shut_out = diagnose(service, {.user = doctors_visitor});
  CHECK(shut_out.ran.status == 1);
  CHECK_THAT(shut_out.of("socket"), has("fault: ") && has("usermod -aG www-data"));
  CHECK_THAT(shut_out.of("capabilities"), has("unchecked: "));
}

TEST_CASE("doctor reads the database of a stopped supervisor, and leaves it as it was", "[tools]") {
  Service service(ServiceOptions{.unprivileged = true});
  service.finish(service.submit(shell_job("head -c 300000 /dev/zero")));
  const int signal_number = GENERATE(SIGTERM, SIGKILL);
  service.stop(signal_number);
  // SQLite's shared memory holds no data, and any reader may make it anew.
  std::filesystem::remove(service.state_dir() / "cordon.db-shm");
  const auto contents = [&] {
    return execute({"find", service.state_dir(), "-type", "f", "-name", "cordon.db*", "!", "-name", "*-shm", "-exec",
                    "cksum", "{}", "+"})
        .out;
  };
  const auto before = contents();
  const auto found = diagnose_stopped(service);
  INFO(found.ran);
  CHECK(found.ran.status == 1);
  CHECK_THAT(found.of("supervisor"), has("fault: nothing listens"));
  CHECK_THAT(found.of("database"), has("ok: "));
  CHECK_THAT(found.of("spool"), has("ok: 1 file"));
  CHECK(contents() == before);
  CHECK(execute({"find", service.state_dir(), "-name", "sandbox", "-prune", "-o", "-uid", "0", "-print"}).out.empty());
}

TEST_CASE("doctor names each fault and its fix", "[tools]") {
  Service service;
  service.finish(service.submit(shell_job("head -c 300000 /dev/zero", R"("key": "a-unique-key")")));
  service.stop();

  service.write_config("wrokers = 2");
  CHECK_THAT(diagnose_stopped(service).of("config"), has("fault: ") && has("cordon.toml:2") && has("workers"));
  service.write_config("[sandbox]\nuid_count = 64");
  CHECK_THAT(diagnose_stopped(service).of("UIDs"), has("fault: ") && has("set first_uid and uid_count"));
  const Diagnosis powerless{
      execute({"setpriv", "--bounding-set=-sys_admin", program("cordon"), "doctor", "--json", "--socket",
               service.socket(), "--config", service.config_file(), "--state-dir", service.state_dir()})};
  CHECK_THAT(powerless.of("capabilities"), has("fault: ") && has("CAP_SYS_ADMIN"));

  std::filesystem::resize_file(service.state_dir() / "spool/0/1", 5);
  CHECK_THAT(diagnose_stopped(service).of("spool"), has("fault: ") && has("spool/0/1"));

  // An index that disagrees with its table passes SQLite's quick check.
  const auto database = service.state_dir() / "cordon.db";
  auto pages = read_file(database);
  pages.at(pages.find("a-unique-key")) = 'b';
  write_file(database, pages);
  CHECK_THAT(diagnose_stopped(service).of("database"), has("fault: ") && has("jobs_by_key") && has("restore"));
  write_file(database, "");
  CHECK_THAT(diagnose_stopped(service).of("database"), has("fault: ") && has("empty"));
  std::filesystem::remove(database);
  CHECK_THAT(diagnose_stopped(service).of("database"), has("fault: ") && has("missing"));
}

}  // namespace cordon::test
