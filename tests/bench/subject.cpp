#include "tests/bench/subject.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "tests/bench/measure.hpp"

namespace cordon::bench {

Command Subject::client(const Args& arguments, const std::filesystem::path& output) const {
  return {Args{test::program("cordon")} + arguments, files().path(), output, {"CORDON_SOCKET=" + socket().string()}};
}

std::string Subject::call(std::string_view method, std::string_view target, std::string_view body,
                          const Args& headers) const {
  auto answer = http(method, target, body, headers);
  require(answer.status < 300, "{} {} failed: {}", method, target, answer.body);
  return std::move(answer.body);
}

std::int64_t Subject::count(std::string_view state) const { return status().at(state).as_int64(); }

void Subject::require_count(std::string_view state, std::int64_t expected) const {
  // The status may follow a commit by a moment.
  test::eventually(
      fmt::format("{} jobs are {}, not {}", expected, state, count(state)), [&] { return count(state) == expected; },
      5s);
}

double Subject::rate_of(int jobs, const std::function<void()>& work) const {
  const auto before = count("succeeded");
  const double seconds = seconds_for(work);
  require_count("succeeded", before + jobs);
  return jobs / seconds;
}

double Subject::rate_of(int jobs, const Command& command) const {
  return rate_of(jobs, [&] { Running(command).finish(); });
}

double Subject::cpu_seconds() { return bench::cpu_seconds(supervisor_pid()); }

double Subject::peak_bytes() { return bench::peak_bytes(supervisor_pid()); }

Args true_batch(int jobs, const Args& options) {
  return Args{"batch", "--array", fmt::format("1-{}", jobs)} + options + Args{"--", "/bin/true", "{}"};
}

std::string sha256_input(int number) { return fmt::format("message number {}", number); }

Args sha256_batch(const Subject& subject, int jobs, const Args& options) {
  const auto job = [](int number) {
    return fmt::format(R"({{"plugin":"sha256","stdin_text":"{}"}})", sha256_input(number));
  };
  return Args{"batch", subject.files().write("sha256.jsonl", lines_of(jobs, job))} + options;
}

std::string lines_of(int count, const std::function<std::string(int)>& line) {
  std::string text;
  for (int number = 1; number <= count; ++number) text.append(line(number)).push_back('\n');
  return text;
}

void require_lines(const std::filesystem::path& file, std::string_view expected) {
  const auto sorted = [](std::string_view text) {
    auto lines = split(text, '\n');
    std::ranges::sort(lines);
    return lines;
  };
  require(sorted(read_file(file)) == sorted(expected), "{} does not hold the expected lines", file.string());
}

}  // namespace cordon::bench
