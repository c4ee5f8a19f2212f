// Prints each job's output whole, as it ends or in the order of the source.
#pragma once

#include <map>
#include <memory>

#include "runner/client/client.hpp"
#include "runner/client/record.hpp"

namespace cordon::batch {

class Printer {
 public:
  enum class Shown { output, records, nothing };
  struct Options {
    Shown shown = Shown::output;
    bool keep_order = false;
  };

  Printer(client::Client& client, Options options) : client_(client), options_(options) {}

  // Each index from 0 is given once, to one of these.
  void add(std::size_t index, const client::Record& record);
  void skip(std::size_t index);
  // Prints what waits for jobs that were never submitted.
  void finish();

  [[nodiscard]] std::size_t held() const { return held_.size(); }
  // Whether a job was removed or retried before its output could be read.
  [[nodiscard]] bool lost_output() const { return lost_output_; }

 private:
  // Past a bound on memory only the id is held, and the rest is read again. Neither is, if nothing is to be printed.
  struct Held {
    JobId id{};
    std::unique_ptr<client::Record> record;
  };

  [[nodiscard]] bool prints(const client::Record& record) const;
  void print(const client::Record& record);
  void print_first_held();
  void print_those_due();
  void note_lost(JobId id, const Error& failure);

  client::Client& client_;
  Options options_;
  std::size_t next_index_ = 0;
  std::map<std::size_t, Held> held_;
  Bytes held_bytes_;
  bool lost_output_ = false;
};

}  // namespace cordon::batch
