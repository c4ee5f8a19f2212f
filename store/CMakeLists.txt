foreach(version RANGE 1 2)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS schema/${version}.sql)
  file(READ schema/${version}.sql statements)
  string(APPEND migrations "R\"sql(${statements})sql\",\n")
endforeach()
file(CONFIGURE OUTPUT migrations.inc CONTENT "@migrations@" @ONLY)

# Apart, so that the main process links no SQLite.
cordon_library(cordon_state_folder SOURCES state_folder.cpp LINK cordon_base)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/state_folder\\.cpp$")
cordon_library(cordon_store SOURCES ${sources} LINK cordon_state_folder SQLite::SQLite3 Threads::Threads)
target_include_directories(cordon_store PRIVATE ${PROJECT_BINARY_DIR})
