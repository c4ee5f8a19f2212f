cordon_library(cordon_confinement SOURCES confinement.cpp LINK cordon_host PkgConfig::seccomp)
cordon_program(cordon-supervisor ${CORDON_LIBEXEC} SOURCES main.cpp LINK cordon_api cordon_confinement)
