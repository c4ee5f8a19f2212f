#include "runner/nats/broker.hpp"

#include <unistd.h>

#include <charconv>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include <nats/nats.h>

#include "base/text.hpp"
#include "runner/client/client.hpp"
#include "runner/client/console.hpp"
#include "runner/client/local_file.hpp"
#include "runner/client/record.hpp"

namespace cordon::nats {
namespace {

// Room for headers: ours, and those that JetStream adds when it repeats a result, which hold its subject.
constexpr Bytes header_room = 4_KiB;

template <auto Destroy>
struct Destroyer {
  void operator()(auto* object) const { Destroy(object); }
};
template <class T, auto Destroy>
using Owned = std::unique_ptr<T, Destroyer<Destroy>>;

std::string last_error(natsConnection* connection) {
  const char* text = nullptr;
  natsConnection_GetLastError(connection, &text);
  return text != nullptr ? text : "";
}

// The library's last error, without its "(file.c:12): ".
std::string last_failure(natsStatus status) {
  const char* text = nats_GetLastError(nullptr);
  std::string_view detail = text != nullptr ? text : natsStatus_GetText(status);
  if (const auto end = detail.find("): "); detail.starts_with('(') && end != std::string_view::npos) {
    detail.remove_prefix(end + 3);
  }
  return std::string(detail);
}

void require(natsStatus status, std::string_view what, Code code = Code::usage) {
  if (status != NATS_OK) throw error(code, "{}: {}", what, last_failure(status));
}

std::string_view header_of(natsMsg* message, const char* name) {
  const char* value = nullptr;
  return natsMsgHeader_Get(message, name, &value) == NATS_OK ? value : "";
}

// Returns the URLs without their passwords, for messages.
std::string set_servers(natsOptions* settings, std::string_view servers) {
  std::vector<std::string> urls;
  std::string shown;
  for (auto url : split(servers, ',')) {
    while (url.starts_with(' ')) url.remove_prefix(1);
    urls.emplace_back(url);
    shown.append(shown.empty() ? "" : ", ").append(url.substr(url.rfind('@') + 1));
  }
  std::vector<const char*> pointers;
  for (const auto& url : urls) {
    // The library would take an empty entry for its default server.
    if (url.empty()) throw Error(Code::usage, "the list of NATS servers has an empty entry");
    if (url.starts_with("tls://")) require(natsOptions_SetSecure(settings, true), "TLS");
    pointers.push_back(url.c_str());
  }
  require(natsOptions_SetServers(settings, pointers.data(), static_cast<int>(pointers.size())), "the NATS servers");
  return shown;
}

void set_identity(natsOptions* settings, const BrokerOptions& options) {
  for (const auto* path : {&options.credentials_file, &options.ca_file, &options.certificate_file, &options.key_file}) {
    if (!path->empty() && ::access(path->c_str(), R_OK) != 0) client::refuse_unreadable(*path);
  }
  if (!options.credentials_file.empty()) {
    require(natsOptions_SetUserCredentialsFromFiles(settings, options.credentials_file.c_str(), nullptr),
            quoted(options.credentials_file));
  }
  if (!options.user.empty()) {
    require(natsOptions_SetUserInfo(settings, options.user.c_str(), options.password.c_str()), "NATS_USER");
  }
  if (!options.token.empty()) require(natsOptions_SetToken(settings, options.token.c_str()), "NATS_TOKEN");
  if (options.certificate_file.empty() != options.key_file.empty()) {
    throw Error(Code::usage, "a TLS certificate and its key go together; give both or neither");
  }
  if (!options.ca_file.empty() || !options.key_file.empty()) require(natsOptions_SetSecure(settings, true), "TLS");
  if (!options.ca_file.empty()) {
    require(natsOptions_LoadCATrustedCertificates(settings, options.ca_file.c_str()), quoted(options.ca_file));
  }
  if (!options.key_file.empty()) {
    require(natsOptions_LoadCertificatesChain(settings, options.certificate_file.c_str(), options.key_file.c_str()),
            quoted(options.certificate_file));
  }
}

// What the library's threads leave for poll().
struct Received {
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<Message> messages;
  std::vector<std::string> denials;
  bool woken = false;

  void add(const auto& change) {
    {
      const std::lock_guard lock(mutex);
      change();
      woken = true;
    }
    changed.notify_one();
  }
};

void take_message(natsConnection*, natsSubscription*, natsMsg* raw, void* closure) {
  const Owned<natsMsg, natsMsg_Destroy> owned(raw);
  const char* reply = natsMsg_GetReply(raw);
  Message message{.subject = natsMsg_GetSubject(raw),
                  .reply = reply != nullptr ? reply : "",
                  .body = {natsMsg_GetData(raw), static_cast<std::size_t>(natsMsg_GetDataLength(raw))},
                  .id = std::string(header_of(raw, "Nats-Msg-Id"))};
  // The server's own reports have no reply subject and no body. A job may carry any header.
  if (message.reply.empty() && message.body.empty()) {
    const auto status = header_of(raw, "Status");
    int code = 0;
    std::from_chars(status.begin(), status.end(), code);
    message.status = static_cast<Status>(code);
  }
  auto& received = *static_cast<Received*>(closure);
  received.add([&] { received.messages.push_back(std::move(message)); });
}

void take_error(natsConnection* connection, natsSubscription*, natsStatus status, void* closure) {
  if (status != NATS_NOT_PERMITTED) return;
  auto& received = *static_cast<Received*>(closure);
  received.add([&] { received.denials.push_back(last_error(connection)); });
}

}  // namespace

struct Broker::State {
  struct Awaited {
    Instant until;
    Handler on_answer;
  };

  ~State() {
    subscriptions.clear();
    connection.reset();
    // The library's threads use `received`.
    nats_CloseAndWait(0);
  }

  Received received;
  Owned<natsConnection, natsConnection_Destroy> connection;
  std::vector<Owned<natsSubscription, natsSubscription_Destroy>> subscriptions;
  std::string inbox;
  // The open requests by number, and so also by time.
  std::map<std::uint64_t, Awaited> awaited;
  std::uint64_t requests = 0;
  Bytes max_payload;
  bool connected = true;

  void watch_connection() {
    const auto status = natsConnection_Status(connection.get());
    if (status == NATS_CONN_STATUS_CLOSED) {
      throw error(Code::no_supervisor, "NATS closed the connection: {}", last_error(connection.get()));
    }
    if (std::exchange(connected, status == NATS_CONN_STATUS_CONNECTED) == connected) return;
    console::notice(connected ? "connected to NATS again" : "lost the connection to NATS; connecting again");
    if (connected) max_payload = {natsConnection_GetMaxPayload(connection.get())};
  }

  void answer(std::uint64_t request, Message& message) {
    if (auto found = awaited.extract(request)) found.mapped().on_answer(message);
  }
};

Broker::Broker(const BrokerOptions& options, std::string_view inbox_prefix)
    : on_denied([](const Error& denial) { throw Error(denial); }), state_(std::make_unique<State>()) {
  natsOptions* settings = nullptr;
  require(natsOptions_Create(&settings), "NATS", Code::internal);
  const Owned<natsOptions, natsOptions_Destroy> owned(settings);
  const auto servers = set_servers(settings, options.servers);
  set_identity(settings, options);
  natsOptions_SetName(settings, "cordon-nats");
  natsOptions_SetTimeout(settings, 10s / 1ms);
  natsOptions_SetMaxReconnect(settings, -1);
  natsOptions_SetReconnectWait(settings, 250);
  // A server that has lost power says nothing.
  natsOptions_SetPingInterval(settings, 5s / 1ms);
  natsOptions_SetErrorHandler(settings, take_error, &state_->received);

  natsConnection* connection = nullptr;
  auto status = natsConnection_Connect(&connection, settings);
  // About one sign-in in a hundred with a good credentials file is refused, and the next succeeds.
  for (int left = 2; left > 0 && status == NATS_CONNECTION_AUTH_FAILED && !options.credentials_file.empty(); --left) {
    status = natsConnection_Connect(&connection, settings);
  }
  state_->connection.reset(connection);
  require(status, "cannot connect to NATS at " + servers,
          status == NATS_CONNECTION_AUTH_FAILED ? Code::forbidden : Code::no_supervisor);
  state_->max_payload = {natsConnection_GetMaxPayload(connection)};
  if (state_->max_payload < header_room + header_room + header_room) {
    throw error(Code::invalid, "the server's max_payload of {} is too small", to_string(state_->max_payload));
  }
  state_->inbox = fmt::format("{}.{}.", inbox_prefix, client::unique_id());
  subscribe(state_->inbox + '>');
}

Broker::~Broker() = default;

void Broker::subscribe(const std::string& subject) {
  natsSubscription* subscription = nullptr;
  require(natsConnection_Subscribe(&subscription, state_->connection.get(), subject.c_str(), take_message,
                                   &state_->received),
          "cannot subscribe to " + subject, Code::no_supervisor);
  state_->subscriptions.emplace_back(subscription);
}

std::string Broker::inbox(std::string_view name) const { return fmt::format("{}box.{}", state_->inbox, name); }

void Broker::publish(const Outgoing& message, const std::string& reply) {
  natsMsg* built = nullptr;
  require(natsMsg_Create(&built, message.subject.c_str(), reply.empty() ? nullptr : reply.c_str(), message.body.data(),
                         static_cast<int>(message.body.size())),
          "cannot make a message", Code::internal);
  const Owned<natsMsg, natsMsg_Destroy> owned(built);
  if (message.header.name != nullptr) natsMsgHeader_Set(built, message.header.name, message.header.value);
  // Any other failure is a loss like one on the way.
  if (natsConnection_PublishMsg(state_->connection.get(), built) == NATS_MAX_PAYLOAD) {
    throw Error(Code::too_large, "a message is over this server's max_payload; give all servers the same");
  }
}

void Broker::request(const Outgoing& message, Handler on_answer) {
  const auto request = ++state_->requests;
  if (state_->connected) publish(message, state_->inbox + std::to_string(request));
  state_->awaited.emplace_hint(state_->awaited.end(), request,
                               State::Awaited{steady_now() + answer_time, std::move(on_answer)});
}

Message Broker::call(const Outgoing& message) {
  const auto answer = std::make_shared<std::optional<Message>>();
  request(message, [answer](Message& arrived) { *answer = std::move(arrived); });
  while (!*answer) poll(100ms);
  return std::move(**answer);
}

std::optional<Message> Broker::call_if_permitted(const Outgoing& message) {
  try {
    return call(message);
  } catch (const Error& failure) {
    if (failure.code != Code::forbidden) throw;
    return std::nullopt;
  }
}

void Broker::poll(Duration wait) {
  std::vector<Message> messages;
  std::vector<std::string> denials;
  {
    auto& received = state_->received;
    std::unique_lock lock(received.mutex);
    received.changed.wait_for(lock, wait, [&] { return received.woken; });
    received.woken = false;
    messages.swap(received.messages);
    denials.swap(received.denials);
  }
  const auto now = steady_now();
  state_->watch_connection();
  for (const auto& denial : denials) on_denied(error(Code::forbidden, "NATS refused: {}", denial));
  for (auto& message : messages) {
    std::uint64_t request = 0;
    if (const std::string_view subject = message.subject; subject.starts_with(state_->inbox)) {
      std::from_chars(subject.substr(state_->inbox.size()).begin(), subject.end(), request);
    }
    if (request != 0) {
      state_->answer(request, message);
    } else if (on_message) {
      on_message(message);
    }
  }
  for (auto& awaited = state_->awaited; !awaited.empty() && awaited.begin()->second.until <= now;) {
    Message timeout{.status = Status::timed_out};
    state_->answer(awaited.begin()->first, timeout);
  }
}

void Broker::wake() {
  state_->received.add([] {});
}

void Broker::flush() { natsConnection_FlushTimeout(state_->connection.get(), answer_time / 1ms); }

Bytes Broker::max_payload() const { return state_->max_payload; }

Bytes Broker::max_body() const { return max_payload() - header_room; }

bool Broker::is_connected() const { return state_->connected; }

ApiAnswer::ApiAnswer(const Message& message) {
  json::error_code failure;
  auto parsed = json::parse(message.body, failure);
  if (!parsed.is_object()) {
    fault = unanswered;
    description = "JetStream does not answer";
    return;
  }
  fields = std::move(parsed.get_object());
  if (auto* problem = fields.if_contains("error"); problem != nullptr && problem->is_object()) {
    const auto& code = problem->get_object()["err_code"];
    fault = code.is_int64() ? static_cast<Fault>(code.get_int64()) : unavailable;
    description = text_of(problem->get_object(), "description");
  }
}

}  // namespace cordon::nats
