foreach(version RANGE 1 2)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS schema/${version}.sql)
  file(READ schema/${version}.sql statements)
  string(APPEND migrations "R\"sql(${statements})sql\",\n")
endforeach()
file(CONFIGURE OUTPUT migrations.inc CONTENT "@migrations@" @ONLY)

cordon_library(cordon_store LINK cordon_base SQLite::SQLite3 Threads::Threads)
target_include_directories(cordon_store PRIVATE ${PROJECT_BINARY_DIR})
