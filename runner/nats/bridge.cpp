#include "runner/nats/bridge.hpp"

#include <poll.h>

#include "runner/nats/tenant_bridge.hpp"

namespace cordon::nats {
namespace {

constexpr Duration subject_poll_interval = 250ms;
// A tenant that comes back within this time is served at once, and not after the next poll of the subjects.
constexpr Duration idle_tenant_expiry = 1min;
constexpr Duration longest_wait = 100ms;

class Bridge {
 public:
  Bridge(Broker& broker, client::Client& supervisor, const WorkOptions& options)
      : broker_(broker), supervisor_(supervisor), options_(options) {
    // A job comes under the subject that it was published to, and a status under its tenant's inbox.
    broker.on_message = [this](const Message& message) {
      const auto found = tenants_.find(message.subject.substr(message.subject.rfind('.') + 1));
      if (found != tenants_.end()) found->second.receive(message);
    };
    // The bridge may still be allowed other tenants' subjects.
    broker.on_denied = [this](const Error& denial) { denial_warning_.print(denial.what()); };
  }

  void run(const client::StopFlag& stop) {
    while (!client::await_ready(stop.fd(), POLLIN, nullptr, 0s)) step();

    console::notice("stopping: returning the jobs that have not started");
    stopping_ = true;
    for (auto& [token, tenant] : tenants_) tenant.stop();
    for (const auto end = steady_now() + options_.shutdown_timeout + 1s; !tenants_.empty() && steady_now() < end;)
      step();
    broker_.flush();
    std::int64_t left = 0;
    for (const auto& [token, tenant] : tenants_) left += tenant.held();
    if (left > 0) console::notice("{} had no result yet, and will be delivered again", console::counted(left, "job"));
  }

 private:
  void step() {
    poll_subjects();
    auto until = steady_now() + longest_wait;
    for (const auto& [token, tenant] : tenants_) until = std::min(until, tenant.next_poll());
    broker_.poll(std::max<Duration>(until - steady_now(), 0s));

    // Many tenants' long jobs must not keep the supervisor busy with requests.
    const Duration poll_interval = std::max<Duration>(longest_wait, std::ssize(tenants_) * 5ms);
    Load host;
    for (auto& [token, tenant] : tenants_) {
      try {
        tenant.advance(poll_interval);
      } catch (const client::ConnectionLost& loss) {
        for (auto& each : tenants_) each.second.detach(loss);
      }
      host.running += tenant.load().running;
      host.just_ended += tenant.load().just_ended;
    }
    std::erase_if(tenants_, [this, now = steady_now()](const auto& each) {
      return each.second.is_idle() && (stopping_ || now - each.second.last_seen > idle_tenant_expiry);
    });
    for (auto& [token, tenant] : tenants_) tenant.pull(host);
  }

  // Finds the tenants that have jobs in the stream.
  void poll_subjects() {
    if (steady_now() < next_subject_poll_) return;
    next_subject_poll_ = Instant::max();
    const json::object query{
        {"subjects_filter", job_subject(options_.tenant.empty() ? "*" : to_token(options_.tenant))}};
    broker_.request({stream_subject("INFO", jobs_stream), to_json(query)}, [this](const Message& message) {
      next_subject_poll_ = steady_now() + subject_poll_interval;
      const ApiAnswer answer(message);
      if (answer.fault != ApiAnswer::none) {
        return stream_warning_.print(fmt::format("cannot look into {}: {}", jobs_stream, answer.description));
      }
      for (const auto& subject : subject_counts(answer)) {
        if (!stopping_) serve(std::string(subject.key().substr(jobs_prefix.size())));
      }
      const auto id = stream_id(answer);
      for (auto& [token, tenant] : tenants_) tenant.set_stream_id(id);
    });
  }

  void serve(const std::string& token) {
    if (token.size() > longest_tenant_token) {
      return stream_warning_.print(fmt::format("cannot serve the tenant {}: its name is too long", quoted(token)));
    }
    tenants_.try_emplace(token, broker_, supervisor_, options_, token).first->second.last_seen = steady_now();
  }

  Broker& broker_;
  client::Client& supervisor_;
  const WorkOptions& options_;
  std::map<std::string, TenantBridge> tenants_;
  bool stopping_ = false;
  Instant next_subject_poll_;
  RateLimitedWarning stream_warning_;
  RateLimitedWarning denial_warning_;
};

}  // namespace

void run_bridge(Broker& broker, client::Client& supervisor, const WorkOptions& options, const client::StopFlag& stop) {
  supervisor.connect();
  for (const auto stream : {jobs_stream, results_stream}) {
    if (call_api(broker, stream_subject("INFO", stream)).fault != ApiAnswer::none) throw missing_stream(stream);
  }
  console::notice("taking jobs as host {}", quoted(options.host));
  Bridge(broker, supervisor, options).run(stop);
}

}  // namespace cordon::nats
