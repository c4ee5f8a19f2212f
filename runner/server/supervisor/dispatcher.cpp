#include "runner/server/supervisor/dispatcher.hpp"

#include <boost/asio/post.hpp>

#include "runner/server/supervisor/log.hpp"

namespace cordon {
namespace {

std::vector<std::string> pool_of_each_slot(const Config& config) {
  std::vector<std::string> pools;
  for (const auto& [name, pool] : config.pools) pools.insert(pools.end(), pool.workers, name);
  return pools;
}

}  // namespace

Dispatcher::Dispatcher(Loop& loop, SupervisorContext& context, Storage& storage, const sandbox::Host& host)
    : scheduler(pool_of_each_slot(context.settings->config)),
      tracker(context, scheduler, *this, static_cast<Slot>(pool_of_each_slot(context.settings->config).size())),
      loop_(loop),
      context_(context),
      storage_(storage),
      pools_(pool_of_each_slot(context.settings->config)) {
  for (Slot slot = 0; slot < pools_.size(); ++slot) {
    processes_.emplace_back(
        loop, host, slot,
        WorkerProcess::Listener{.report = [this, slot](wire::Report& report) { tracker.on_report(slot, report); },
                                .changed =
                                    [this] {
                                      worker_changed_.raise();
                                      wake();
                                    },
                                .lost = [this, slot](const std::string& cause) { on_lost(slot, cause); }});
  }
}

Task<> Dispatcher::start() {
  for (auto& process : processes_) detach(loop_, process.supervise());
  detach(loop_, watch_for_hangs());
  while (!std::ranges::all_of(processes_, &WorkerProcess::ready)) {
    if (start_failure_) throw error(Code::internal, "a worker cannot provide the sandbox: {}", *start_failure_);
    co_await worker_changed_.wait();
  }
  warm_ = true;
  wake();
}

Task<> Dispatcher::close(Instant until) {
  for (auto& process : processes_) process.close();
  while (steady_now() < until && std::ranges::any_of(processes_, &WorkerProcess::pid)) {
    co_await worker_changed_.wait(until);
  }
  for (auto& process : processes_) process.kill("the supervisor stopped");
}

void Dispatcher::wake() {
  // Posted, so that one plan covers everything that is ready to be handled.
  if (std::exchange(woken_, true)) return;
  asio::post(loop_, [this] {
    woken_ = false;
    const auto due = tracker.advance();
    if (due >= timer_due_) return;
    timer_.expires_at(timer_due_ = due);
    timer_.async_wait([this](const boost::system::error_code& cancelled) {
      if (cancelled) return;
      timer_due_ = scheduling::never;
      wake();
    });
  });
}

bool Dispatcher::takes_orders(Slot slot) const {
  return warm_ && processes_[slot].ready() && !processes_[slot].has_unsent();
}

void Dispatcher::send(Slot slot, std::string_view orders) {
  processes_[slot].send(orders);
  work_began_.raise();
}

void Dispatcher::load(RunLoader loader, std::function<void(std::vector<LoadedRun>)> loaded) {
  const auto try_load = [this](const RunLoader& wanted) {
    std::vector<LoadedRun> runs;
    try {
      storage_.read_here([&](store::Database& db) { runs = wanted.load(db, storage_.paths()); });
    } catch (const std::exception& failure) {
      const auto message = fmt::format("cannot load job {}: {}", number(wanted.jobs.front().second.id), failure.what());
      asio::post(loop_, [message] { log::trouble(message); });
    }
    return runs;
  };
  if (loader.reads_one_recent_row(steady_now())) return loaded(try_load(loader));
  asio::post(storage_.loaders().executor(), [this, try_load, loader = std::move(loader), loaded = std::move(loaded)] {
    asio::post(loop_, [loaded, runs = try_load(loader)]() mutable { loaded(std::move(runs)); });
  });
}

void Dispatcher::on_lost(Slot slot, const std::string& cause) {
  if (!warm_) {
    start_failure_ = cause;
    return worker_changed_.raise();
  }
  log::trouble(fmt::format("worker {} is being replaced: {}", slot, cause));
  ++context_.statistics.worker_restarts;
  work_began_.raise();
  tracker.on_worker_lost(slot, cause);
}

void Dispatcher::kill_busy_workers() {
  for (Slot slot = 0; slot < processes_.size(); ++slot) {
    if (tracker.awaits_worker(slot)) processes_[slot].kill("its job did not end when the supervisor shut down");
  }
}

void Dispatcher::on_child_signal() {
  for (auto& process : processes_) process.kill_if_stopped();
}

Task<> Dispatcher::watch_for_hangs() {
  for (;;) {
    co_await sleep(loop_, 1s);
    bool expecting = false;
    for (Slot slot = 0; slot < processes_.size(); ++slot) {
      if (processes_[slot].ready() && !tracker.awaits_worker(slot)) continue;
      expecting = true;
      processes_[slot].expect_news();
    }
    // An idle supervisor does not wake.
    if (!expecting) co_await work_began_.wait();
  }
}

std::vector<WorkerView> Dispatcher::workers() const {
  std::vector<WorkerView> views;
  for (Slot slot = 0; slot < processes_.size(); ++slot) {
    auto& view = views.emplace_back(slot, pools_[slot], processes_[slot].pid());
    tracker.describe(view);
    const bool busy = store::is_set(view.job);
    view.state = view.pid == 0 ? "down" : !processes_[slot].ready() ? "starting" : busy ? "busy" : "idle";
  }
  return views;
}

}  // namespace cordon
