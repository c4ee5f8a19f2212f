// A connection to NATS. It reconnects by itself, and may lose any message meanwhile, so callers ask again.
// A process has one at a time. One thread uses it, and every handler runs inside poll().
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/units.hpp"
#include "runner/protocol/json.hpp"

namespace cordon::nats {

// An empty field was not given.
struct BrokerOptions {
  // URLs, with commas between them.
  std::string servers;
  std::string credentials_file;
  std::string user;
  std::string password;
  std::string token;
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
};

// The codes in a message's Status header, and one for no answer in time.
enum class Status { ok = 0, timed_out = -1, not_found = 404, expired = 408, no_responders = 503 };

struct Message {
  std::string subject;
  std::string reply;
  std::string body;
  // The header Nats-Msg-Id.
  std::string id;
  Status status = Status::ok;
};

struct Header {
  const char* name = nullptr;
  const char* value = nullptr;
};

// Has the stream refuse the message if its subject holds one, so that the first stands, whichever host sent it.
inline constexpr Header only_if_first{"Nats-Expected-Last-Subject-Sequence", "0"};

struct Outgoing {
  std::string subject;
  std::string_view body;
  Header header;
};

class Broker {
 public:
  using Handler = std::function<void(Message&)>;

  static constexpr Duration answer_time = 2s;

  // Answers come to subjects below `inbox_prefix`. Throws no_supervisor if no server answers, or forbidden.
  Broker(const BrokerOptions& options, std::string_view inbox_prefix);
  ~Broker();

  // Takes the messages that arrive on subscriptions and inboxes.
  Handler on_message;
  // Takes the server's report of a subject that is not permitted. The default handler throws it.
  std::function<void(const Error&)> on_denied;

  void subscribe(const std::string& subject);
  // A reply subject for any number of answers.
  [[nodiscard]] std::string inbox(std::string_view name) const;
  void publish(const Outgoing& message, const std::string& reply = {});
  // The handler is called once, if need be with Status::timed_out.
  void request(const Outgoing& message, Handler on_answer);
  // Polls until the answer is there.
  Message call(const Outgoing& message);
  // As call(), or nothing if the subject is not permitted. A denial names no request, so no other may be open.
  std::optional<Message> call_if_permitted(const Outgoing& message);

  // Waits that long at most for something to arrive, and handles all that has.
  void poll(Duration wait);
  // Ends the wait of poll(). Any thread may call this.
  void wake();
  // Returns when the server has all that was published, or does not answer.
  void flush();

  [[nodiscard]] Bytes max_payload() const;
  // The largest body that a job or a result can have.
  [[nodiscard]] Bytes max_body() const;
  [[nodiscard]] bool is_connected() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// An answer of JetStream's API, or its acknowledgement of a message.
struct ApiAnswer {
  // JetStream's err_code values.
  enum Fault : std::int64_t {
    none = 0,
    unanswered = -1,
    no_peers = 10005,
    unavailable = 10008,
    no_consumer = 10014,
    no_stream = 10059,
    subject_taken = 10071,
    needs_cluster = 10074,
    not_stored = 10077,
    id_in_use = 10158,
  };

  explicit ApiAnswer(const Message& message);

  // Whether JetStream is down, or electing a leader.
  [[nodiscard]] bool is_outage() const { return fault == unanswered || fault == unavailable; }

  json::object fields;
  Fault fault = none;
  std::string description;
};

}  // namespace cordon::nats
