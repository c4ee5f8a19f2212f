#include "runner/nats/bridge.hpp"

#include <poll.h>

#include <algorithm>

#include "base/text.hpp"
#include "runner/nats/streams.hpp"
#include "runner/nats/subjects.hpp"

namespace cordon::nats {
namespace {

constexpr Duration survey_interval = 250ms;
// A tenant that comes back within this is served at once, and not after the next survey.
constexpr Duration lane_life = 1min;
constexpr Duration longest_wait = 100ms;

class Bridge {
 public:
  Bridge(Broker& broker, client::Client& supervisor, const WorkOptions& options)
      : broker_(broker),
        supervisor_(supervisor),
        options_(options),
        survey_request_(json::serialize(
            json::object{{"subjects_filter", fmt::format("{}{}", jobs_prefix,
                                                         options.tenant.empty() ? "*" : to_token(options.tenant))}})) {
    broker.on_message = [this](const Message& message) { route(message); };
    // It may be allowed other tenants' subjects.
    broker.on_denied = [this](const Error& denial) { denials_.make(denial.what()); };
  }

  void serve(const client::StopFlag& stop) {
    while (!client::await_ready(stop.fd(), POLLIN, nullptr, 0s)) {
      step();
    }
  }

  void wind_down() {
    console::notice("stopping: handing back the jobs that have not started");
    stopping_ = true;
    for (auto& [token, entry] : lanes_) entry.lane->stop();
    for (const auto end = steady_now() + options_.shutdown_timeout + 1s; !lanes_.empty() && steady_now() < end;) step();
    broker_.flush();
    std::size_t left = 0;
    for (const auto& [token, entry] : lanes_) left += entry.lane->held();
    if (left == 0) return;
    console::notice("{} had no result yet, and will be delivered again",
                    console::counted(static_cast<std::int64_t>(left), "job"));
  }

 private:
  struct Entry {
    std::unique_ptr<Lane> lane;
    Instant last_seen;
  };

  void step() {
    survey();
    auto until = steady_now() + longest_wait;
    for (const auto& [token, entry] : lanes_) until = std::min(until, entry.lane->next_look());
    broker_.poll(std::max<Duration>(until - steady_now(), 0s));

    // Many tenants' long jobs must not keep the supervisor busy with questions.
    const Duration pace = std::max<Duration>(longest_wait, std::ssize(lanes_) * 5ms);
    Load host;
    for (auto& [token, entry] : lanes_) {
      try {
        entry.lane->advance(pace);
      } catch (const client::ConnectionLost& loss) {
        for (auto& each : lanes_) each.second.lane->lose_supervisor(loss);
      }
      const auto load = entry.lane->load();
      host.running += load.running;
      host.just_ended += load.just_ended;
    }
    const auto now = steady_now();
    for (auto each = lanes_.begin(); each != lanes_.end();) {
      auto& [lane, last_seen] = each->second;
      if (lane->is_idle() && (stopping_ || now - last_seen > lane_life)) {
        each = lanes_.erase(each);
        continue;
      }
      lane->pull(host);
      ++each;
    }
  }

  // A job comes under the subject that it was published to, and a status under its lane's mailbox.
  void route(const Message& message) {
    const auto found = lanes_.find(std::string_view(message.subject).substr(message.subject.rfind('.') + 1));
    if (found == lanes_.end()) return;
    if (message.status == Status::ok) found->second.last_seen = steady_now();
    found->second.lane->receive(message);
  }

  void survey() {
    if (surveying_ || steady_now() < next_survey_) return;
    surveying_ = true;
    broker_.request({stream_subject("INFO", jobs_stream), survey_request_}, [this](const Message& message) {
      surveying_ = false;
      next_survey_ = steady_now() + survey_interval;
      const ApiAnswer answer(message);
      if (answer.fault != ApiAnswer::none) {
        return trouble_.make(fmt::format("cannot look into {}: {}", jobs_stream, answer.description));
      }
      note_creation(parse_timestamp(client::text_of(answer.fields, "created")));
      const auto* subjects = answer.fields.at("state").as_object().if_contains("subjects");
      if (subjects == nullptr || stopping_) return;
      for (const auto& subject : subjects->as_object()) open_lane(subject.key().substr(jobs_prefix.size()));
    });
  }

  void note_creation(Timestamp created) {
    if (std::exchange(stream_created_, created).value_or(created) >= created) return;
    console::notice("{} was created anew", jobs_stream);
    for (auto& [token, entry] : lanes_) entry.lane->disown_jobs_before(created);
  }

  void open_lane(std::string_view token) {
    if (token.size() > longest_tenant_token) {
      return trouble_.make(fmt::format("cannot serve the tenant {}: its name is too long", quoted(token)));
    }
    auto& entry = lanes_[std::string(token)];
    entry.last_seen = steady_now();
    if (!entry.lane) entry.lane = std::make_unique<Lane>(broker_, supervisor_, options_, std::string(token));
  }

  Broker& broker_;
  client::Client& supervisor_;
  const WorkOptions& options_;
  std::string survey_request_;
  std::map<std::string, Entry, std::less<>> lanes_;
  bool surveying_ = false;
  bool stopping_ = false;
  std::optional<Timestamp> stream_created_;
  Instant next_survey_;
  Complaint trouble_;
  Complaint denials_;
};

}  // namespace

void run_bridge(Broker& broker, client::Client& supervisor, const WorkOptions& options, const client::StopFlag& stop) {
  supervisor.connect();
  for (const auto stream : {jobs_stream, results_stream}) {
    if (call_api(broker, stream_subject("INFO", stream)).fault != ApiAnswer::none) throw missing_stream(stream);
  }
  Bridge bridge(broker, supervisor, options);
  console::notice("taking jobs as host {}", quoted(options.host));
  bridge.serve(stop);
  bridge.wind_down();
}

}  // namespace cordon::nats
