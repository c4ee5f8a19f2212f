// Runs the same steps at a size and at a tenth of it, to show what grows faster than the work.
#pragma once

#include "tests/bench/report.hpp"
#include "tests/bench/subject.hpp"

namespace cordon::bench {

// A new supervisor, and what each step has cost on it.
class Trial : public Subject {
 public:
  struct Step {
    std::string work;
    double seconds = 0;
    double supervisor_cpu = 0;
    double supervisor_peak = 0;
    // Zero without the CLI.
    double client_peak = 0;
  };

  explicit Trial(int items) : size(items) {}

  // In `work`, {} stands for the size.
  void time(std::string_view work, const std::function<void()>& action);
  void time_command(std::string_view work, const Command& command);
  void time_client(std::string_view work, const Args& arguments, const std::filesystem::path& output = "/dev/null");
  void time_download(std::string_view work, std::string_view target, const std::filesystem::path& output = "/dev/null");

  // Of a file in files().
  void require_line_count(std::string_view file, std::int64_t expected) const;

  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }

  const int size;

 private:
  std::vector<Step> steps_;
};

void measure_growth(Report& report, int full_size, const std::function<void(Trial&)>& steps);

}  // namespace cordon::bench
