cordon_library(cordon_supervisor LINK cordon_control cordon_scheduler cordon_store cordon_plugins cordon_host cordon_wire
               cordon_boost_net )
# GCC takes each coroutine in a unity build for one in a header, and misreads how Asio allocates its frame.
target_compile_options(cordon_supervisor PUBLIC "$<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage;-Wno-mismatched-new-delete>")
