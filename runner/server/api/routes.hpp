#pragma once

#include "runner/server/api/request.hpp"

namespace cordon::api {

struct Route {
  enum class Kind {
    // About a tenant's jobs.
    ordinary,
    // The same, but answered even when connections have run out.
    urgent,
    // About the service. Always answered, and needs no tenant.
    service,
  };

  std::string_view method;
  // `*` stands for one part, and a last `**` for one or more.
  std::string_view path;
  Task<> (*handler)(Request&);
  // Its query parameters, with spaces between.
  std::string parameters;
  Kind kind = Kind::ordinary;
};

// Throws if there is none, or the query has a parameter that the route does not know.
const Route& find_route(const RequestHead& head);

// Those that the path takes, for the header Allow.
std::string allowed_methods(const RequestHead& head);

}  // namespace cordon::api
