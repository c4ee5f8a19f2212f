#include <unistd.h>

#include <clocale>

#include <boost/algorithm/string/trim.hpp>
#include <boost/nowide/convert.hpp>

#include "runner/cli/commands/tools.hpp"
#include "runner/cli/tools/dashboard.hpp"
#include "runner/client/console.hpp"

namespace cordon::tools {
namespace {

constexpr ScreenSize page_size{120, 1000};

void print_pages(const cli::Invocation& call, Duration interval) {
  const auto* stop = &client::stop_on_signals();
  auto client = call.client(stop);
  std::optional<Dashboard> dashboard;
  for (auto left = call.positive_number("count").value_or(1);; client::sleep_for(interval, stop)) {
    const auto status = boost::trim_copy(client.call({.target = "/v1/status", .timeout = 30s}));
    if (call.has("json")) {
      console::out_line(status);
    } else {
      const auto fields = parse_json(status).as_object();
      dashboard ? dashboard->update(fields) : void(dashboard.emplace(fields));
      for (const auto& line : dashboard->lines(page_size)) {
        console::out_line(boost::trim_right_copy(boost::nowide::narrow(line.text)));
      }
      if (left > 1) console::out_line("");
    }
    console::flush();
    if (--left == 0) return;
  }
}

void show_live(const cli::Invocation& call, Duration interval) {
  // The handlers are set before the screen opens, since ncurses takes the signals that nobody handles.
  const auto& stop = client::stop_on_signals();
  auto first = call.client(&stop);
  Dashboard dashboard(first.call_json({.target = "/v1/status", .timeout = 30s}));
  // Keys are not read during a request, so the request gives up soon.
  auto client = first.without_reconnecting();

  Screen screen;
  for (auto next = steady_now() + interval;;) {
    screen.draw(dashboard.lines(screen.size()));
    if (!screen.wait(next, stop)) return;
    if (steady_now() < next) continue;
    try {
      dashboard.update(client.call_json({.target = "/v1/status", .timeout = 2s}));
    } catch (const Error& failure) {
      dashboard.lose_contact(failure.code == Code::no_supervisor ? "no supervisor answers; trying again"
                                                                 : failure.what());
    }
    next = steady_now() + interval;
  }
}

}  // namespace

int run_top(const cli::Invocation& call) {
  std::setlocale(LC_CTYPE, "C.UTF-8");
  const auto interval = call.duration("interval").value_or(1s);
  if (interval < 10ms) throw Error(Code::usage, "--interval must be at least 10ms");
  const bool live =
      ::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0 && !call.has("json") && !call.has("count");
  live ? show_live(call, interval) : print_pages(call, interval);
  return 0;
}

}  // namespace cordon::tools
