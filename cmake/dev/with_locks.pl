# with_locks.pl FILE[:FILE...] COMMAND...: waits for each file's fcntl lock, then becomes the command, which keeps them.
# apt fails at once if another process has the lock of its lists or its downloads, and flock(1) takes another kind.
use strict;
use Fcntl;

my $whole_file = pack 's x62', F_WRLCK;
my @held;
for my $path (split /:/, shift) {
  sysopen my $file, $path, O_RDWR | O_CREAT, 0640 or die "cannot open $path: $!\n";
  if (!fcntl $file, F_SETLK, $whole_file) {
    warn "Waiting for the process that holds $path\n";
    fcntl $file, F_SETLKW, $whole_file or die "cannot lock $path: $!\n";
  }
  fcntl $file, F_SETFD, 0;
  push @held, $file;
}
exec @ARGV or die "cannot run $ARGV[0]: $!\n";
