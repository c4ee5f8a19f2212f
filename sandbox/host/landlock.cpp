#include "sandbox/host/landlock.hpp"

#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#include "base/error.hpp"

namespace cordon::sandbox {

Fd abstract_socket_scope() {
  constexpr long first_version_with_scopes = 6;
  if (::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION) < first_version_with_scopes) {
    return {};
  }
  // landlock_ruleset_attr and LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET, which Debian 12's headers predate.
  const struct {
    std::uint64_t handled_access_fs = 0;
    std::uint64_t handled_access_net = 0;
    std::uint64_t scoped = 1;
  } rules;
  const auto ruleset = ::syscall(SYS_landlock_create_ruleset, &rules, sizeof rules, 0);
  return Fd(static_cast<int>(checked(ruleset, "cannot create a Landlock ruleset")));
}

}  // namespace cordon::sandbox
