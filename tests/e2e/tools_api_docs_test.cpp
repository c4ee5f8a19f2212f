// The OpenAPI file and the examples, against a real supervisor.
#include <algorithm>

#include <boost/algorithm/string/replace.hpp>

#include "base/outcome.hpp"
#include "runner/protocol/job_spec.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/service.hpp"

namespace cordon::test {

TEST_CASE("the OpenAPI file describes every route, status and field", "[tools][devtools]") {
  const TempDir plugins;
  plugins.write("broken/plugin.toml", "command = 1\n");
  const Service service(fmt::format("plugin_dirs = [\"{}\"]\n[tenants.full]\nmax_queued = 1\nmax_storage = \"8K\"",
                                    plugins.path().string()));
  Args command{"/usr/bin/python3", source("tests/e2e/tools_openapi.py"), source("docs/openapi.yaml"),
               source("runner/server/api/routes.cpp"), service.socket()};
  for (const auto& option : job_options()) command.emplace_back(option.name);
  const auto ran = execute(command);
  INFO(ran.err);
  CHECK(ran.status == 0);

  const auto text = read_file(source("docs/openapi.yaml"));
  const auto lists = [&](std::string_view word) {
    return std::ranges::any_of(Args{"[{},", " {},", " {}]"}, [&](const std::string& form) {
      return text.contains(boost::replace_all_copy(form, "{}", word));
    });
  };
  for (std::size_t i = 1; i < reason_count; ++i) CHECK(lists(name(static_cast<Reason>(i))));
  for (int i = 0; i <= std::to_underlying(Code::internal); ++i) {
    // Only a client makes that error.
    if (const auto code = static_cast<Code>(i); code != Code::no_supervisor) CHECK(lists(info(code).name));
  }
}

TEST_CASE("each example client converts a customer's upload", "[tools][devtools]") {
  constexpr uid_t www_data = 33;
  const std::string example = GENERATE("convert.sh", "convert.py", "convert.mjs");
  INFO(example);
  const auto config =
      boost::replace_all_copy(read_file(source("docs/examples/web-application.toml")), "\"1G\"", "\"1M\"");
  const Service service(boost::replace_all_copy(config, "max_queued = 100", "max_queued = 1"));
  // The checkout may lie where that user cannot go.
  const auto client = service.files().write(example, read_file(source("docs/examples/" + example)), 0755);
  const auto start = [&](const std::string& customer, const std::string& page) {
    return Process(
        {client, customer, "upload-7", service.files().write("page.html", page)},
        {.environment = {"CORDON_SOCKET=" + service.socket().string(), "PATH=/usr/bin:/bin"}, .user = www_data});
  };
  const std::string page = "<p>Gr&uuml;&szlig;e</p>";

  service.http("POST", "/v1/pause");
  service.submit(R"({"plugin": "sha256"})", {"Cordon-Tenant: customer-42"});
  auto refused_at_first = start("42", page);
  eventually("it is refused", [&] {
    return !refused_at_first.running() || !service.http("GET", "/metrics").body.contains("{cause=\"quota_queued\"} 0");
  });
  service.http("POST", "/v1/resume");
  const auto first = refused_at_first.wait();
  INFO(first);
  CHECK(first.status == 0);
  CHECK(first.out == "Grüße\n");

  CHECK(start("42", page).wait().out == first.out);
  CHECK(service.status().at("succeeded") == 2);

  const auto reused = start("42", "<p>other</p>").wait();
  CHECK(reused.status == 1);
  CHECK(reused.out.empty());
  CHECK_THAT(reused.err, has("text-upload-7"));
  CHECK(start("43", "<p>other</p>").wait().out == "other\n");

  // No wait makes room for this, and the refusal comes before the upload has been read.
  const auto too_large = start("44", std::string(3'000'000, 'x')).wait();
  CHECK(too_large.status == 1);
  CHECK_THAT(too_large.err, has("max_storage"));
}

}  // namespace cordon::test
