cordon_library(cordon_isolation LINK cordon_files PkgConfig::seccomp)
