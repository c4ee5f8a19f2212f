file(GLOB sources CONFIGURE_DEPENDS *.cpp commands/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
cordon_library(cordon_cli SOURCES ${sources} LINK cordon_batch)

cordon_program(cordon bin SOURCES main.cpp LINK cordon_cli)
cordon_start_fast(cordon)

cordon_add_subfolders()
