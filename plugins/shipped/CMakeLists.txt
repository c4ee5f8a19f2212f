set(shipped lib/cordon/plugins)

cordon_plugin_files(html-text ${shipped}/html-text)
cordon_plugin_files(pdf-text ${shipped}/pdf-text)
cordon_plugin_files(sha256 ${shipped}/sha256 sha256.cpp)
cordon_plugin_files(thumbnail ${shipped}/thumbnail)

add_library(sha256 MODULE sha256/sha256.cpp)
target_link_libraries(sha256 PRIVATE cordon_plugin_api cordon_base)
target_link_options(sha256 PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(sha256 PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${shipped}/sha256
                                        CXX_VISIBILITY_PRESET hidden)
install(TARGETS sha256 DESTINATION ${shipped}/sha256)
add_dependencies(plugins sha256)
