# Man pages and shell completion, made from the descriptions that --help shows.
find_program(HELP2MAN help2man REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cordon-manual ${sources})
target_link_libraries(cordon-manual PRIVATE cordon_cli)
target_compile_options(cordon-manual PRIVATE -O0 -U_FORTIFY_SOURCE)

add_custom_target(manual ALL)

# cordon_manual_file(TARGET PATH TEMPLATE COMMAND...): PATH is below share/, and the command reads `from` and writes `to`.
function(cordon_manual_file target path from)
  set(from ${CMAKE_CURRENT_SOURCE_DIR}/${from})
  set(to ${PROJECT_BINARY_DIR}/share/${path})
  cmake_path(GET path PARENT_PATH folder)
  string(CONFIGURE "${ARGN}" command @ONLY)
  add_custom_command(OUTPUT ${to} DEPENDS ${target} ${from} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/share/${folder}
                     COMMAND ${command})
  target_sources(manual PRIVATE ${to})
  install(FILES ${to} DESTINATION share/${folder})
endfunction()

cordon_manual_file(cordon-manual man/man1/cordon.1 cordon.1.in cordon-manual man @from@ @to@)
cordon_manual_file(cordon-manual bash-completion/completions/cordon cordon.bash.in cordon-manual bash @from@ @to@)
cordon_manual_file(cordon-manual zsh/vendor-completions/_cordon cordon.zsh.in cordon-manual zsh @from@ @to@)
cordon_manual_file(cordond man/man8/cordond.8 cordond.8.in ${HELP2MAN} --section=8 --no-info "--manual=Cordon manual"
                   --include=@from@ --output=@to@ $<TARGET_FILE:cordond>)
