cordon_library(cordon_host LINK cordon_base PkgConfig::cap Threads::Threads)
