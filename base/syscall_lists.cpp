#include "base/syscall_lists.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cordon::sandbox {
namespace {

constexpr std::string_view basic_calls =
    "brk mmap munmap mremap mprotect madvise msync mincore membarrier get_mempolicy mbind set_mempolicy "
    "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close close_range dup dup2 dup3 "
    "fcntl ioctl fadvise64 readahead sendfile splice copy_file_range recvfrom recvmsg sendto sendmsg shutdown "
    "getsockname getsockopt poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "epoll_pwait2 eventfd eventfd2 pipe pipe2 "
    "stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat getdents "
    "getdents64 getcwd "
    "futex futex_waitv set_robust_list set_tid_address rseq arch_prctl prctl sched_yield sched_getaffinity getcpu "
    "exit exit_group restart_syscall rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend "
    "rt_sigtimedwait sigaltstack tgkill tkill pause "
    "clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times getrusage "
    "getpid getppid gettid getuid geteuid getgid getegid getresuid getresgid getgroups getpgrp "
    "getrandom uname sysinfo getrlimit prlimit64";

constexpr std::string_view ordinary_calls =
    "clone fork vfork execve execveat wait4 waitid kill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_open "
    "pidfd_send_signal signalfd signalfd4 setsid getsid setpgid getpgid personality seccomp landlock_create_ruleset "
    "landlock_add_rule landlock_restrict_self "
    "open openat openat2 creat mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink "
    "symlinkat mknod mknodat chdir fchdir umask chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime "
    "utimes futimesat utimensat truncate ftruncate fallocate flock fsync fdatasync sync_file_range tee memfd_create "
    "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr removexattr "
    "lremovexattr fremovexattr inotify_init inotify_init1 inotify_add_watch inotify_rm_watch "
    "socket socketpair bind listen accept accept4 connect getpeername setsockopt recvmmsg sendmmsg "
    "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl "
    "mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr "
    "alarm getitimer setitimer timer_create timer_settime timer_gettime timer_getoverrun timer_delete timerfd_create "
    "timerfd_settime timerfd_gettime "
    "mlock mlock2 munlock mlockall munlockall pkey_alloc pkey_free pkey_mprotect "
    "setuid setgid setreuid setregid setresuid setresgid setfsuid setfsgid setgroups capget capset setrlimit "
    "getpriority setpriority ioprio_get ioprio_set sched_setaffinity sched_getparam sched_setparam "
    "sched_getscheduler sched_setscheduler sched_getattr sched_setattr sched_get_priority_max sched_get_priority_min "
    "sched_rr_get_interval "
    "ptrace process_vm_readv process_vm_writev";

constexpr std::string_view refused_calls =
    "perf_event_open userfaultfd process_madvise pidfd_getfd kcmp get_robust_list "
    "move_pages migrate_pages name_to_handle_at fanotify_init fanotify_mark syslog adjtimex clock_adjtime quotactl "
    "quotactl_fd modify_ldt sync syncfs";

constexpr std::string_view absent_calls =
    "clone3 io_uring_setup io_uring_enter io_uring_register io_setup io_destroy io_submit io_cancel io_getevents "
    "io_pgetevents vmsplice memfd_secret remap_file_pages add_key request_key keyctl";

constexpr std::string_view privileged_calls =
    "bpf mount umount2 pivot_root chroot unshare setns open_tree move_mount fsopen fsconfig fsmount fspick "
    "mount_setattr open_by_handle_at reboot swapon swapoff acct settimeofday clock_settime sethostname setdomainname "
    "iopl ioperm vhangup";

constexpr std::string_view forbidden_calls = "kexec_load kexec_file_load init_module finit_module delete_module uselib";

// The calls below would make namespaces, act behind the filter's back, or leave something to the next holder of the
// UID.
constexpr std::string_view never_allowed_calls =
    "clone3 unshare setns chroot pivot_root mount umount2 open_tree move_mount fsopen fsconfig fsmount fspick "
    "mount_setattr io_uring_setup io_uring_enter io_uring_register add_key request_key keyctl";

constexpr std::array calls_by_class{basic_calls,  ordinary_calls,   refused_calls,
                                    absent_calls, privileged_calls, forbidden_calls};

}  // namespace

std::vector<std::string_view> syscalls_in(SyscallClass kind) {
  return split(calls_by_class.at(static_cast<std::size_t>(kind)), ' ');
}

void check_extra_syscall(std::string_view name) {
  if (std::ranges::count(split(never_allowed_calls, ' '), name) > 0) {
    throw error(Code::invalid, "the system call {} can never be allowed, since it would undo the sandbox", name);
  }
  std::vector<std::string_view> known;
  for (const auto list : calls_by_class) std::ranges::copy(split(list, ' '), std::back_inserter(known));
  if (std::ranges::count(known, name) == 0) {
    throw error(Code::invalid, "{} is not a system call that Cordon knows{}", quoted(name), did_you_mean(name, known));
  }
}

}  // namespace cordon::sandbox
