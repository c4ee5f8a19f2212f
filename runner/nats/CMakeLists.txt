pkg_check_modules(nats REQUIRED IMPORTED_TARGET libnats)
cordon_program(cordon-nats bin LINK cordon_cli PkgConfig::nats)
# Or the static digest code would stand in for parts of the shared OpenSSL that libnats uses.
target_link_options(cordon-nats PRIVATE LINKER:--exclude-libs,libcrypto.a)

install(FILES cordon-nats.1 DESTINATION share/man/man1)
