#include "runner/nats/subjects.hpp"

#include <algorithm>

#include <boost/url/pct_string_view.hpp>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "runner/protocol/job_spec.hpp"

namespace cordon::nats {

std::string to_token(std::string_view name) {
  constexpr std::string_view reserved = R"(.*>%~/\)";
  std::string token;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte > ' ' && byte <= '~' && !reserved.contains(letter)) {
      token += letter;
    } else {
      token += fmt::format("~{:02X}", byte);
    }
  }
  return token;
}

Result<std::string> tenant_of_token(std::string_view token) {
  std::string with_percents(token);
  std::ranges::replace(with_percents, '~', '%');
  const auto encoded = boost::urls::make_pct_string_view(with_percents);
  auto tenant = encoded ? encoded->decode() : std::string(token);
  if (to_token(tenant) != token) {
    return std::unexpected(
        error(Code::invalid, "a subject must spell the tenant {} as {}", quoted(tenant), quoted(to_token(tenant))));
  }
  try {
    check_name(tenant);
    return tenant;
  } catch (const Error& failure) {
    return std::unexpected(failure.within("the subject's tenant"));
  }
}

std::string consumer_name(std::string_view tenant, std::string_view stream_id) {
  const auto name = tenant_of_token(tenant) ? std::string(tenant) : "~~" + to_hex(sha256(tenant));
  return stream_id.empty() ? name : fmt::format("{}~~{}", name, stream_id);
}

std::string job_subject(std::string_view tenant) { return fmt::format("{}{}", jobs_prefix, tenant); }

std::string result_subject(std::string_view tenant, std::string_view key) {
  return fmt::format("{}{}.{}", results_prefix, tenant, to_token(key));
}

std::string claim_subject(std::string_view tenant, std::string_view key) {
  return result_subject(tenant, key) + ".claim";
}

std::string lookup_subject(std::string_view subject) {
  return fmt::format("$JS.API.DIRECT.GET.{}.{}", results_stream, subject);
}

std::string stream_subject(std::string_view action, std::string_view stream) {
  return fmt::format("$JS.API.STREAM.{}.{}", action, stream);
}

std::string consumer_subject(std::string_view action, std::string_view consumer) {
  return fmt::format("$JS.API.CONSUMER.{}.{}.{}", action, jobs_stream, consumer);
}

}  // namespace cordon::nats
