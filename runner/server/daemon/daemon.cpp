// The life of the process: start-up in order, signals, what systemd is told, and exit.
#include "runner/server/daemon/daemon.hpp"

#include <sys/resource.h>
#include <sysexits.h>

#include <csignal>

#include <boost/asio/signal_set.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <systemd/sd-daemon.h>

#include "base/version.hpp"
#include "runner/server/api/reports.hpp"
#include "runner/server/api/server.hpp"
#include "runner/server/daemon/listeners.hpp"
#include "runner/server/supervisor/log.hpp"

namespace cordon {
namespace {

void notify_systemd(const std::string& state) { ::sd_notify(0, state.c_str()); }

void raise_descriptor_limit() {
  rlimit files{};
  checked(::getrlimit(RLIMIT_NOFILE, &files), "getrlimit");
  files.rlim_cur = files.rlim_max;
  checked(::setrlimit(RLIMIT_NOFILE, &files), "setrlimit");
}

sandbox::HostOptions host_options(const Config& config, const DaemonOptions& options, const store::StatePaths& paths,
                                  const std::filesystem::path& socket) {
  auto host = config.sandbox;
  for (const auto& [name, pool] : config.pools) host.workers += pool.workers;
  host.work_dir = paths.sandbox();
  host.staging_dir = paths.staging();
  for (const auto& path : {paths.root, socket, options.config.file.value_or(default_config_file)}) {
    host.hidden_paths.push_back(std::filesystem::weakly_canonical(path));
  }
  return host;
}

SharedSettings make_settings(Config config, plugins::Loader& loader) {
  for (const auto& warning : config.warnings) log::warning(warning);
  auto registry = loader.load(config.plugin_dirs);
  for (const auto& warning : registry->warnings) log::warning(warning);
  return std::make_shared<Settings>(std::move(config), std::move(registry));
}

class Daemon {
 public:
  // The lock comes first, and the socket early so that clients wait for it rather than fail. The host is claimed
  // before any thread starts.
  Daemon(const DaemonOptions& options, const Config& config)
      : options_(options),
        paths_{std::filesystem::weakly_canonical(std::filesystem::absolute(options.state_dir))},
        lock_(store::lock_state_folder(paths_)),
        socket_(std::in_place, options.socket, config),
        metrics_socket_(config.metrics_listen ? listen_on(*config.metrics_listen) : Fd()),
        host_(std::in_place, host_options(config, options, paths_, socket_->path())),
        storage_(loop_, paths_),
        plugin_loader_(paths_.plugins(), install_prefix()) {
    log::start();
    supervisor_.emplace(loop_, storage_, make_settings(config, plugin_loader_), *host_);
    server_.emplace(loop_, storage_, *supervisor_);
  }

  // Connections and timers are simply left behind, so the process exits here without unwinding.
  [[noreturn]] void run() {
    int status = EX_OK;
    try {
      detach(loop_, handle_signals());
      detach(loop_, live());
      loop_.run();
    } catch (const std::exception& failure) {
      log::error(failure.what());
      status = EX_SOFTWARE;
    }
    socket_.reset();
    host_.reset();
    storage_.close();
    if (status == EX_OK) log::info("stopped");
    log::finish();
    std::exit(status);
  }

 private:
  Task<> live() {
    co_await supervisor_->start();
    server_->serve(socket_->take(), api::Server::Endpoints::everything);
    if (metrics_socket_) server_->serve(std::move(metrics_socket_), api::Server::Endpoints::metrics_only);
    log::info(fmt::format("cordond {} is ready on {}, with {} workers, {}", version(), socket_->path().string(),
                          supervisor_->workers().size(), host_->describe()));
    notify_systemd("READY=1");
    detach(loop_, reload_when_asked());
    if (std::getenv("NOTIFY_SOCKET") != nullptr) detach(loop_, report_to_systemd());

    co_await stop_wanted_.wait();
    const Config& config = supervisor_->settings()->config;
    log::info(fmt::format("shutting down; running jobs have {} to finish", to_string(config.shutdown_timeout)));
    // So that our own deadline holds, whatever the unit's stop timeout is.
    notify_systemd(
        fmt::format("STOPPING=1\nEXTEND_TIMEOUT_USEC={}", (config.shutdown_timeout + config.kill_grace + 30s).count()));
    co_await supervisor_->shut_down();
    co_await server_->close();
    co_await supervisor_->close_workers();
    loop_.stop();
  }

  Task<> handle_signals() {
    signals_.add(SIGCHLD);
    for (bool stopping = false;;) {
      const int signal = co_await signals_.async_wait(asio::use_awaitable);
      if (signal == SIGCHLD) {
        supervisor_->on_child_signal();
      } else if (signal == SIGHUP) {
        reload_wanted_.raise();
      } else {
        std::exchange(stopping, true) ? supervisor_->hurry() : stop_wanted_.raise();
      }
    }
  }

  Task<> reload_when_asked() {
    for (;;) {
      co_await reload_wanted_.wait();
      if (supervisor_->shutting_down()) break;
      notify_systemd(fmt::format("RELOADING=1\nMONOTONIC_USEC={}", steady_now().time_since_epoch().count()));
      const SharedSettings running = supervisor_->settings();
      try {
        SharedSettings fresh;
        co_await storage_.files().run([&](store::Database&) {
          auto config = load_config(options_.config);
          for (const auto& setting : keep_fixed_settings(config, running->config)) {
            log::warning(fmt::format("{} has changed, and needs a restart to take effect", setting));
          }
          fresh = make_settings(std::move(config), plugin_loader_);
        });
        supervisor_->apply_settings(std::move(fresh));
        log::info("reloaded the configuration and the plugins");
      } catch (const std::exception& failure) {
        log::error(fmt::format("keeping the old configuration: {}", failure.what()));
      }
      if (!supervisor_->shutting_down()) notify_systemd("READY=1");
    }
  }

  // From the loop itself, so that the watchdog notices if the loop hangs.
  Task<> report_to_systemd() {
    std::uint64_t watchdog = 0;
    ::sd_watchdog_enabled(0, &watchdog);
    const auto interval = watchdog == 0 ? 5s : std::min<Duration>(Duration(watchdog / 4), 5s);
    for (;;) {
      const auto& counters = supervisor_->counters();
      const auto jobs = api::ReportedAccounts(counters, std::nullopt, 0).sum.jobs;
      notify_systemd(fmt::format("WATCHDOG=1\nSTATUS={} running, {} queued{}{}", jobs[State::running],
                                 jobs[State::queued], counters.service.paused ? ", paused" : "",
                                 counters.service.draining ? ", draining" : ""));
      co_await sleep(loop_, interval);
    }
  }

  DaemonOptions options_;
  Loop loop_{1};
  asio::signal_set signals_{loop_, SIGTERM, SIGINT, SIGHUP};
  store::StatePaths paths_;
  Fd lock_;
  std::optional<ControlSocket> socket_;
  Fd metrics_socket_;
  std::optional<sandbox::Host> host_;
  Storage storage_;
  plugins::Loader plugin_loader_;
  std::optional<Supervisor> supervisor_;
  std::optional<api::Server> server_;
  Signal stop_wanted_{loop_};
  Signal reload_wanted_{loop_};
};

}  // namespace

void run_daemon(const DaemonOptions& options, const Config& config) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  raise_descriptor_limit();
  Daemon(options, config).run();
}

}  // namespace cordon
