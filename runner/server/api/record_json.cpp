#include "runner/server/api/record_json.hpp"

#include <charconv>

namespace cordon::api {
namespace {

// Appends one object's members. Whatever is missing, or empty text, is null.
class ObjectWriter {
 public:
  explicit ObjectWriter(std::string& out) : out_(out) { out_ += '{'; }
  ObjectWriter(const ObjectWriter&) = delete;
  ~ObjectWriter() { out_ += '}'; }

  // The caller appends the value.
  std::string& member(std::string_view name) {
    return out_.append(out_.back() == '{' ? "\"" : ",\"").append(name).append("\":");
  }
  void raw(std::string_view name, std::string_view json, std::string_view otherwise = "null") {
    member(name).append(json.empty() ? otherwise : json);
  }
  void text(std::string_view name, std::string_view value) {
    value.empty() ? raw(name, {}) : append_json_string(member(name), value);
  }
  void integer(std::string_view name, std::optional<std::int64_t> value) {
    std::array<char, 24> digits;
    raw(name, {digits.data(), value ? std::to_chars(digits.begin(), digits.end(), *value).ptr : digits.data()});
  }
  void duration(std::string_view name, std::optional<Duration> value) {
    if (!value) return raw(name, {});
    const auto micros = std::max<std::int64_t>(value->count(), 0);
    integer(name, micros / 1000);
    out_.append(1, '.').append(std::to_string(1000 + micros % 1000), 1);
  }
  void time(std::string_view name, Timestamp value) {
    store::is_set(value) ? void(member(name).append(1, '"').append(to_string(value)).append(1, '"')) : raw(name, {});
  }

 private:
  std::string& out_;
};

// `ending` is null until there is one.
void write_outcome(ObjectWriter& object, const store::Ending* ending, bool name_reason) {
  static const store::Ending none;
  const store::Ending& known = ending != nullptr ? *ending : none;
  const Outcome& outcome = known.outcome;
  const auto if_ran = [&](auto value) { return known.attempt != 0 ? std::optional(value) : std::nullopt; };
  object.text("reason", name_reason && outcome.reason != Reason::none ? name(outcome.reason) : "");
  object.text("message", outcome.message);
  object.integer("exit_code", outcome.exit_code);
  object.integer("signal", outcome.signal);
  object.text("syscall", outcome.syscall);
  object.duration("run_ms", if_ran(outcome.run_time));
  object.duration("cpu_ms", if_ran(outcome.cpu_time));
  object.integer("peak_memory_bytes", if_ran(outcome.peak_memory.count));
  object.integer("stdout_bytes", known.out.size.count);
  object.integer("stderr_bytes", known.err.size.count);
  auto& list = object.member("limits_hit").append(1, '[');
  for (const auto& option : limit_options()) {
    if (outcome.limits_hit.contains(option.limit))
      list.append(list.back() == '[' ? "\"" : ",\"").append(option.name) += '"';
  }
  list += ']';
  object.text("plugin_version", known.plugin_version);
  object.time("finished_at", known.finished_at);
}

void write_outputs(std::string& out, const std::vector<store::StoredFile>& outputs) {
  out += '[';
  for (const auto& output : outputs) {
    if (out.back() != '[') out += ',';
    ObjectWriter object(out);
    object.text("name", output.name);
    object.integer("size", output.size.count);
    object.raw("executable", output.kind == FileKind::executable ? "true" : "false");
    object.raw("folder", output.kind == FileKind::empty_folder ? "true" : "false");
  }
  out += ']';
}

}  // namespace

void append_record(std::string& out, const store::Record& record, std::string_view waiting_for) {
  const store::JobRow& job = record.job;
  const Timestamp started = record.ending ? record.ending->started_at : job.progress.running_since;
  ObjectWriter object(out);
  object.integer("id", number(job.id));
  object.text("tenant", record.tenant);
  object.text("key", record.description.key);
  object.text("batch", record.batch);
  object.text("item", record.description.item);
  object.raw("command", record.description.command);
  object.text("plugin", job.terms.plugin);
  object.raw("params", record.description.params, "{}");
  object.raw("labels", record.description.labels, "{}");
  object.text("pool", job.terms.pool);
  object.integer("priority", job.terms.priority);
  object.text("state", name(job.progress.state));
  object.text("waiting_for", waiting_for);
  object.integer("attempts", job.progress.attempts);
  object.time("submitted_at", job.submitted_at);
  object.time("started_at", started);
  object.duration("wait_ms", store::is_set(started) ? std::optional(started - job.submitted_at) : std::nullopt);
  write_outcome(object, record.ending ? &*record.ending : nullptr, job.progress.state == State::failed);
  write_outputs(object.member("outputs"), record.outputs);
  object.text("files_left", record.ending ? std::string_view(record.ending->outcome.files_left) : "");
  if (record.superseded) object.raw("superseded", "true");
  if (job.removed) object.raw("removed", "true");
}

void append_attempt(std::string& out, const store::Ending& attempt) {
  ObjectWriter object(out);
  object.integer("attempt", attempt.attempt);
  object.time("started_at", attempt.started_at);
  write_outcome(object, &attempt, true);
}

json::object counts_json(const store::Counts& counts) {
  json::object object;
  for (const State state : all_states) object[name(state)] = counts[state];
  return object;
}

}  // namespace cordon::api
