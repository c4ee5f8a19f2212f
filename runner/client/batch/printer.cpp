#include "runner/client/batch/printer.hpp"

#include "runner/client/batch/summary.hpp"
#include "runner/client/console.hpp"
#include "runner/client/jobs.hpp"

namespace cordon::batch {
namespace {

Bytes memory_of(const client::Record& record) {
  auto size = Bytes{sizeof record} + size_of(record.text);
  for (const auto& log : record.logs) size += log.bytes ? log.size : Bytes{};
  return size;
}

}  // namespace

bool Printer::prints(const client::Record& record) const {
  if (options_.shown != Shown::output) return options_.shown == Shown::records;
  return record.state == State::failed || record.logs[0].size + record.logs[1].size > Bytes{};
}

void Printer::add(std::size_t index, const client::Record& record) {
  if (!prints(record)) return skip(index);
  if (!options_.keep_order || index == next_index_) {
    print(record);
    return skip(index);
  }
  auto& held = held_[index] = {record.id};
  if (!has_room_for(index)) return;
  held.record = std::make_unique<client::Record>(record);
  held.record->outputs = std::vector<client::Output>();
  held_bytes_ += memory_of(record);
}

void Printer::skip(std::size_t index) {
  if (!options_.keep_order) return;
  held_[index] = {};
  print_those_due();
}

void Printer::print_those_due() {
  for (; !held_.empty() && held_.begin()->first == next_index_; ++next_index_) print_first_held();
}

void Printer::finish() {
  while (!held_.empty()) print_first_held();
}

void Printer::print_first_held() {
  const auto held = std::move(held_.extract(held_.begin()).mapped());
  if (held.record) {
    held_bytes_ -= memory_of(*held.record);
    print(*held.record);
  } else if (held.id != JobId{}) {
    try {
      print(client::get_job(client_, held.id));
    } catch (const Error& failure) {
      note_lost(held.id, failure);
    }
  }
}

void Printer::print(const client::Record& record) {
  if (options_.shown == Shown::records) return console::out_line(record.text);
  try {
    read_log(client_, record, client::Log::out, console::out);
    read_log(client_, record, client::Log::err, console::err);
  } catch (const Error& failure) {
    note_lost(record.id, failure);
  }
  // For a failed dependency, the parent's own line has said what went wrong.
  if (record.state == State::failed && record.reason != Reason::dependency) {
    console::notice(describe_end(record, brief_work(record)));
  }
}

void Printer::note_lost(JobId id, const Error& failure) {
  if (failure.code != Code::not_found && failure.code != Code::removed) throw Error(failure);
  console::notice("cannot print the output of job {}: {}", number(id), failure.what());
  lost_output_ = true;
}

}  // namespace cordon::batch
