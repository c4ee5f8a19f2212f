# RE2 is linked statically, with whatever it needs of Abseil, because the CLI links no shared C++ library.
pkg_check_modules(re2 REQUIRED re2)
list(FILTER re2_STATIC_LIBRARIES INCLUDE REGEX "^(re2|absl_)")
list(REMOVE_DUPLICATES re2_STATIC_LIBRARIES)
list(TRANSFORM re2_STATIC_LIBRARIES REPLACE ".+" "-l:lib\\0.a")
list(JOIN re2_STATIC_LIBRARIES "," re2_archives)

cordon_library(cordon_plugins LINK cordon_base Boost::json Threads::Threads
               "-Wl,--start-group,${re2_archives},--end-group")

# The folders below the prefix are those of layout.hpp.
set(CORDON_PLUGIN_RUNTIME ${CORDON_LIBEXEC}/plugin-runtime)

# cordon_plugin_files(FOLDER DESTINATION [EXCEPTION...]) puts a folder's files in the build tree and the install.
function(cordon_plugin_files folder destination)
  file(GLOB names CONFIGURE_DEPENDS LIST_DIRECTORIES false RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${folder}/*)
  list(REMOVE_ITEM names "" ${ARGN})
  foreach(name ${names})
    set(kind FILES)
    set(mode OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
    if(name MATCHES "\\.sh$")
      set(kind PROGRAMS)
      list(APPEND mode OWNER_EXECUTE GROUP_EXECUTE WORLD_EXECUTE)
    endif()
    configure_file(${folder}/${name} ${PROJECT_BINARY_DIR}/${destination}/${name} COPYONLY FILE_PERMISSIONS ${mode})
    install(${kind} ${folder}/${name} DESTINATION ${destination})
  endforeach()
endfunction()

cordon_plugin_files(include/cordon include/cordon)
cordon_plugin_files(python ${CORDON_PLUGIN_RUNTIME})
foreach(language c cpp python sh)
  cordon_plugin_files(templates/${language} share/cordon/templates/${language})
endforeach()

add_library(cordon_plugin_api INTERFACE)
target_include_directories(cordon_plugin_api INTERFACE include)

# Everything that a supervisor needs to run plugins.
add_custom_target(plugins)

cordon_add_subfolders()
