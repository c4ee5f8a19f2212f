// Shows results as `cordon batch` does: output, files, and a summary. A job goes by the number of its line.
#pragma once

#include <map>
#include <optional>

#include "runner/client/batch/printer.hpp"
#include "runner/client/batch/summary.hpp"
#include "runner/client/output_folder.hpp"
#include "runner/nats/result.hpp"

namespace cordon::nats {

class Report {
 public:
  // Without a folder, outputs are not written.
  Report(batch::Printer::Options printing, std::optional<client::OutputFolder> folder);

  // Whether there is memory to keep the result until its turn.
  [[nodiscard]] bool has_room_for(std::size_t index) const;
  // Each index from 0 is given once, to one of these. Line 0 keeps the id that the job had on its host.
  void add(std::size_t index, std::size_t line, FleetResult result);
  void add_fault(std::size_t index, const Error& fault);
  void skip(std::size_t index) { print_in_turn(index, std::nullopt); }

  [[nodiscard]] const batch::Summary& summary() const { return summary_; }
  void print_summary(std::string_view subject) const;
  [[nodiscard]] int exit_status() const;

 private:
  void note(const Error& fault);
  void print_in_turn(std::size_t index, std::optional<client::Record> record);

  // Never connected: a result brings all its bytes.
  client::Client no_supervisor_{{.socket = ""}};
  batch::Printer::Options printing_;
  batch::Printer printer_;
  std::optional<client::OutputFolder> folder_;
  batch::Summary summary_;
  std::optional<Code> first_fault_;
  // The printer's own ordering asks a supervisor for what it cannot hold.
  std::size_t next_index_ = 0;
  std::map<std::size_t, std::optional<client::Record>> early_;
  Bytes early_bytes_;
};

}  // namespace cordon::nats
