// Clocks, medians and checks.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <vector>

#include "base/error.hpp"

namespace cordon::bench {

// One figure from each round.
using Samples = std::vector<double>;
using Contender = std::function<double()>;

// Runs each contender once a round, in alternating order, so that a drift in the machine's speed falls on all alike.
std::vector<Samples> interleave(int rounds, const std::vector<Contender>& contenders);

double percentile(Samples samples, double share);
inline double median(const Samples& samples) { return percentile(samples, 0.5); }

double seconds_now();
double seconds_for(const std::function<void()>& work);
// That of all its threads, without its children.
double cpu_seconds(pid_t pid);
double peak_bytes(pid_t pid);

// Ctrl-C reaches the child processes too. This one goes on until its next check, so that it cleans up.
void catch_interrupts();
bool interrupted();

// A figure counts only if the work was really done.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> complaint, Args&&... args) {
  if (interrupted()) throw Error(Code::internal, "interrupted");
  if (!condition) throw error(Code::internal, complaint, std::forward<Args>(args)...);
}

}  // namespace cordon::bench
