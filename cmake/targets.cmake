# The build tree is laid out like an install, so helpers are found relative to cordond in both.
set(CORDON_LIBEXEC libexec/cordon)

# The sources of a target: those named after SOURCES, or else every .cpp file in the current folder.
macro(cordon_parse_target)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  if(NOT arg_SOURCES)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
endmacro()

# cordon_library(NAME [SOURCES file...] [LINK target...])
function(cordon_library name)
  cordon_parse_target(${ARGN})
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC ${arg_LINK})
endfunction()

# cordon_program(NAME FOLDER [SOURCES file...] [LINK target...]); FOLDER is relative to the prefix.
function(cordon_program name folder)
  cordon_parse_target(${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  if(NOT folder MATCHES "^tests")
    install(TARGETS ${name} DESTINATION ${folder})
  endif()
endfunction()

# For programs that start often. They must link no shared C++ library.
function(cordon_start_fast name)
  if(NOT CORDON_SANITIZE)
    target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,pack-relative-relocs)
  endif()
endfunction()

# Adds each folder below the current one that has a CMakeLists.txt.
macro(cordon_add_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list ${lists})
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endmacro()
