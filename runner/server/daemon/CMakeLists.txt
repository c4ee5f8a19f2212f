cordon_program(cordond bin LINK cordon_control cordon_state_folder)
target_compile_definitions(cordond PRIVATE CORDON_LIBEXEC="${CORDON_LIBEXEC}")
add_dependencies(cordond cordon-supervisor cordon-worker)
