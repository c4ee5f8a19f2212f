#include "runner/client/batch/report.hpp"

#include "runner/client/console.hpp"

namespace cordon::batch {

void Report::fetch(const client::Record& record, client::OutputFolder::Existing existing) {
  if (!folder_ || record.state != State::succeeded || record.outputs.empty()) return;
  try {
    folder_->fetch(client_, record, existing);
  } catch (const Error& failure) {
    if (client::affects_every_output(failure)) throw;
    note_loss(failure);
  }
}

void Report::note_loss(const Error& loss) {
  console::notice(loss.what());
  first_loss_ = first_loss_.value_or(loss.code);
}

void Report::print_summary(std::string_view subject) const {
  if (folder_) folder_->report_collisions();
  summary.print(subject);
}

int Report::exit_status() const {
  if (summary.counts()[State::succeeded] < summary.counts().total()) return 1;
  if (first_loss_) return info(*first_loss_).exit_status;
  return printer.lost_output() ? info(Code::removed).exit_status : 0;
}

}  // namespace cordon::batch
