cordon_library(cordon_base LINK Boost::json OpenSSL::Crypto)
set_source_files_properties(digest.cpp fmt_library.cpp json_writer.cpp toml_reader.cpp version.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(digest.cpp PROPERTIES COMPILE_DEFINITIONS OPENSSL_API_COMPAT=10101)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS CORDON_VERSION="${PROJECT_VERSION}")
