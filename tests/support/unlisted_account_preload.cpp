// Adds the account $UNLISTED_UID, which only a question for that id finds, as in a directory that lists nobody.
#include <dlfcn.h>
#include <pwd.h>

#include <cstdlib>

extern "C" passwd* getpwuid(uid_t id) {
  static passwd account{};
  const char* unlisted = std::getenv("UNLISTED_UID");
  if (unlisted != nullptr && id == std::strtoul(unlisted, nullptr, 10)) return &account;
  return reinterpret_cast<passwd* (*)(uid_t)>(::dlsym(RTLD_NEXT, "getpwuid"))(id);
}
