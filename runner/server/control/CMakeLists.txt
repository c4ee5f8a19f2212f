cordon_library(cordon_control LINK cordon_config spdlog::spdlog PkgConfig::systemd)
