set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS schema.sql)
file(READ schema.sql schema)
file(CONFIGURE OUTPUT schema.inc CONTENT "R\"sql(@schema@)sql\"\n" @ONLY)

cordon_library(cordon_store LINK cordon_base ${SQLITECPP_LIBRARY} SQLite::SQLite3 Threads::Threads)
target_include_directories(cordon_store PRIVATE ${PROJECT_BINARY_DIR})
