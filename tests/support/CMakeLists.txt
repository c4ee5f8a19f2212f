cordon_library(cordon_test_support SOURCES delegated_cgroup.cpp http.cpp process.cpp service.cpp temp_dir.cpp LINK cordon_protocol)
target_compile_options(cordon_test_support PRIVATE -O0 -U_FORTIFY_SOURCE)

find_package(Catch2 REQUIRED)
cordon_library(cordon_catch_main SOURCES catch_main.cpp LINK Catch2::Catch2 cordon_test_support)
target_compile_options(cordon_catch_main PRIVATE -O0 -U_FORTIFY_SOURCE)
