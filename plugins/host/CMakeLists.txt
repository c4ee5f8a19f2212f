cordon_program(cordon-plugin-host ${CORDON_PLUGIN_RUNTIME} LINK cordon_plugin_api cordon_base Boost::json
               ${CMAKE_DL_LIBS})
cordon_start_fast(cordon-plugin-host)
add_dependencies(plugins cordon-plugin-host)
