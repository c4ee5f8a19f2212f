// Other ways to run many commands, two at a time. Each rate is of `/bin/true N`, in jobs a second.
#pragma once

#include "tests/bench/measure.hpp"
#include "tests/bench/subject.hpp"

namespace cordon::bench {

// bwrap's options for about the view that a job has. The command follows.
Args bubblewrap();

// Runs the words once for each line of the file.
Args xargs(const std::filesystem::path& list, const Args& words);

double xargs_rate(int jobs, const Args& wrapper = {});
double xargs_rate_without_lang(int jobs);
double parallel_rate(int jobs);
double task_spooler_rate(int jobs);

// The seconds of one `cordon run -- /bin/true` in each round, and then those of the same under bubblewrap.
std::vector<Samples> time_one_run(const Subject& subject, int rounds);

}  // namespace cordon::bench
