#include "runner/cli/selection_options.hpp"
#include "runner/client/console.hpp"
#include "runner/client/follower.hpp"

namespace cordon::cli {
namespace {

Options logs_options() {
  return {key_option(),
          {"stderr", "", "Print the job's stderr instead of its stdout"},
          {.name = "follow", .help = "Go on as it is written, until the job ends", .letter = 'f'},
          {"attempt", "N", "That of an earlier attempt, from 1"}};
}

int print_log(const Invocation& call) {
  if (call.has("follow") && call.has("attempt")) throw Error(Code::usage, "give --follow or --attempt, not both");
  auto client = call.client();
  const auto attempt = call.positive_number("attempt");
  const auto id = read_one_job(call, client);
  const auto log = call.has("stderr") ? client::Log::err : client::Log::out;
  if (call.has("follow")) {
    client::JobFollower follower(id, {.to_stdout = log});
    follower.follow(client);
    if (const auto failure = follower.stdout_failure()) throw Error(*failure);
    return 0;
  }
  // The attempt is named, so that a download that is resumed after a restart does not go on in the next one.
  const auto chosen = attempt ? *attempt : std::max<std::int64_t>(get_job(client, id).attempts, 1);
  std::size_t printed = 0;
  const auto request_rest = [&] {
    return client::Request{
        .target = fmt::format("/v1/jobs/{}/{}?offset={}&attempt={}", number(id), log_name(log), printed, chosen)};
  };
  client.stream(request_rest, [&](std::string_view bytes) {
    printed += bytes.size();
    console::out(bytes);
  });
  return 0;
}

}  // namespace

extern constexpr Command logs_command{.name = "logs",
                                      .summary = "Print what a job wrote to stdout or stderr",
                                      .usage = "[OPTIONS] ID\n[OPTIONS] --key KEY",
                                      .description = "The bytes are printed as the job wrote them.",
                                      .examples = "cordon logs 42 --follow\ncordon logs 42 --stderr --attempt 1",
                                      .operands = Operands::any,
                                      .options = logs_options,
                                      .run = print_log};

}  // namespace cordon::cli
