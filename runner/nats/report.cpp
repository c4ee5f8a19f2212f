#include "runner/nats/report.hpp"

#include "base/text.hpp"
#include "runner/client/console.hpp"

namespace cordon::nats {
namespace {

constexpr Bytes most_early_bytes = 64_MiB;

Bytes printed_size(const std::optional<client::Record>& record) {
  return record ? size_of(record->text) + record->logs[0].size + record->logs[1].size : Bytes{};
}

Error omission(const FleetResult& result, JobId on_host) {
  constexpr std::size_t most_named = 5;
  std::string names;
  for (std::size_t i = 0; i < std::min(result.omitted.size(), most_named); ++i) {
    names.append(i > 0 ? ", " : "").append(result.omitted[i]);
  }
  if (result.omitted.size() > most_named) names += fmt::format(" and {} more", result.omitted.size() - most_named);
  return error(Code::too_large, "job {}: {} did not fit in a message; host {} has it as job {}",
               number(result.record.id), names, quoted(result.host), number(on_host));
}

}  // namespace

Report::Report(batch::Printer::Options printing, std::optional<client::OutputFolder> folder)
    : printing_(printing), printer_(no_supervisor_, {.shown = printing.shown}), folder_(std::move(folder)) {}

bool Report::has_room_for(std::size_t index) const { return index == next_index_ || early_bytes_ < most_early_bytes; }

void Report::add(std::size_t index, std::size_t line, FleetResult result) {
  auto& record = result.record;
  const JobId on_host = record.id;
  if (line != 0) {
    record.id = JobId(static_cast<std::int64_t>(line));
    record.text.back() = ',';
    record.text += fmt::format(R"("line":{}}})", line);
  }
  if (!result.omitted.empty()) note(omission(result, on_host));
  if (folder_ && record.state == State::succeeded) {
    try {
      folder_->fetch(no_supervisor_, record);
    } catch (const Error& failure) {
      note(failure);
    }
  }
  summary_.add(record);
  record.outputs.clear();
  print_in_turn(index, std::move(record));
}

void Report::add_fault(std::size_t index, const Error& fault) {
  note(fault);
  skip(index);
}

void Report::note(const Error& fault) {
  console::notice(fault.what());
  first_fault_ = first_fault_.value_or(fault.code);
}

void Report::print_in_turn(std::size_t index, std::optional<client::Record> record) {
  early_bytes_ += printed_size(record);
  early_[printing_.keep_order ? index : next_index_] = std::move(record);
  for (; !early_.empty() && early_.begin()->first == next_index_; ++next_index_) {
    const auto due = std::move(early_.extract(early_.begin()).mapped());
    early_bytes_ -= printed_size(due);
    if (due) printer_.add(next_index_, *due);
  }
}

void Report::print_summary(std::string_view subject) const {
  if (folder_) folder_->report_collisions();
  summary_.print(subject);
}

int Report::exit_status() const {
  if (!summary_.all_succeeded()) return 1;
  return first_fault_ ? info(*first_fault_).exit_status : 0;
}

}  // namespace cordon::nats
