// Keeps a sender below the limits of a replicated jobs stream. Before version 2.12.3 each replica of nats-server
// decides by itself whether a message is over a limit, so replicas of a full stream can come to hold different jobs.
#pragma once

#include <algorithm>

#include "runner/nats/streams.hpp"

namespace cordon::nats {

class StreamRoom {
 public:
  // Takes the stream's INFO, with the count of `subject` in it. No job may be on its way to the stream meanwhile.
  // After an error there are no limits to keep, and publishing shows the cause.
  void update(const ApiAnswer& info, std::string_view subject) {
    *this = {};
    taken_ = 0;
    if (info.fault != ApiAnswer::none || info.fields.at("config").at("num_replicas") == 1) return;
    const auto share_of_one = [&](std::string_view limit) {
      const auto most = info.fields.at("config").at(limit).to_number<double>();
      return most > 0 ? 1 / most : 0;
    };
    const auto& state = info.fields.at("state").as_object();
    const auto counts = subject_counts(info);
    const double own = counts.contains(subject) ? counts.at(subject).to_number<double>() : 0;
    job_share_ = std::max(share_of_one("max_msgs_per_subject"), share_of_one("max_msgs"));
    byte_share_ = share_of_one("max_bytes");
    filled_ = std::max({own * share_of_one("max_msgs_per_subject"),
                        state.at("messages").to_number<double>() * share_of_one("max_msgs"),
                        state.at("bytes").to_number<double>() * byte_share_});
  }

  // Whether a job may be published without another update.
  bool take(Bytes size) {
    if (taken_ >= per_update || is_full()) return false;
    taken_ += std::max(job_share_, static_cast<double>((size + message_overhead).count) * byte_share_);
    return true;
  }

  [[nodiscard]] bool is_full() const { return filled_ + taken_ >= full; }

 private:
  // The figures are shares of the limits. Ten senders that update at the same moment still fit.
  static constexpr double full = 0.9 - 1e-9;
  static constexpr double per_update = 0.01;
  static constexpr Bytes message_overhead{256};

  double job_share_ = 0;
  double byte_share_ = 0;
  double filled_ = 0;
  double taken_ = per_update;
};

}  // namespace cordon::nats
