#include "runner/protocol/job_spec.hpp"

#include "runner/protocol/frames.hpp"
#include "tests/support/catch.hpp"

namespace cordon::test {
namespace {

JobSpec job_with(const std::string& fields) { return parse_job(parse_json(R"({"command": ["x"], )" + fields + "}")); }

}  // namespace

TEST_CASE("jobs that mean the same have the same canonical text") {
  CHECK(canonical_json(job_with(R"("timeout": 60, "memory": "1g", "env": {"B": 1, "A": "2"}, "key": "k")")) ==
        canonical_json(job_with(R"("env": {"A": "2", "B": "1"}, "memory": "1024MiB", "timeout": "1m", "pool": null)")));
  CHECK(canonical_json(job_with(R"("timeout": 60)")) != canonical_json(job_with(R"("timeout": 61)")));
}

TEST_CASE("a job's canonical text reads back as the same job") {
  const auto text = canonical_json(job_with(R"("cpus": 0.5, "deadline": "2027-01-04T10:00:00Z", "after": [3, "k"],
      "inputs": [{"name": "a/b", "file": "f", "executable": true}, {"name": "e", "folder": true}], "backoff": 0,
      "outputs": ["./out/"], "labels": {"a": "\"\n"}, "network": true, "priority": -3, "delay": "1.5ms")"));
  CHECK(canonical_json(parse_job(parse_json(text))) == text);
  CHECK_THAT(text, has(R"("outputs":["out"])"));
}

TEST_CASE("a bad job is refused with the field and the cause") {
  CHECK_THROWS_WITH(job_with(R"("timout": 1)"), has(R"(unknown field "timout"; did you mean "timeout"?)"));
  CHECK_THROWS_WITH(job_with(R"("memory": "lots")"), has(R"(memory: "lots" is not a size)"));
  CHECK_THROWS_WITH(job_with(R"("outputs": ["../x"])"), has("must be a relative path"));
  CHECK_THROWS_WITH(job_with(R"("inputs": [{"name": "a", "file": "1"}, {"name": "a/b", "file": "2"}])"),
                    has("needs it to be a folder"));
  CHECK_THROWS_WITH(parse_job(parse_json(R"({"command": []})")), has("command: it is empty"));
  CHECK_THROWS_WITH(parse_job(parse_json(R"({"command": ["a", "\u0000"]})")), has("argument 1 contains a NUL"));
  CHECK_THROWS_WITH(parse_json("{\"command\": [\"\xff\"]}"), has("not valid UTF-8"));
  CHECK_THROWS_WITH(parse_json(std::string(100, '[')), has("nested more than 16"));
  CHECK_THROWS_WITH(parse_json("{} x"), has("malformed JSON"));
}

TEST_CASE("a frame is taken only when it has arrived whole") {
  std::string body;
  append_frame(body, "stdout", "a\nb");
  for (std::size_t size = 0; size < body.size(); ++size) {
    std::string_view part(body.data(), size);
    CHECK_FALSE(take_frame(part));
    CHECK(part.size() == size);
  }
  std::string_view whole = body;
  CHECK(take_frame(whole)->bytes == "a\nb");
  CHECK(whole.empty());
  std::string_view negative = "file -1\n";
  CHECK_THROWS_AS(take_frame(negative), Error);
}

}  // namespace cordon::test
