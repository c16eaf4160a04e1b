# It is loaded into any program, so it brings along nothing but the C library: a second C++ library could be
# the wrong version. It compiles the heap afresh for that, and without sanitizers, which replace malloc too.
add_library(weft-malloc SHARED broker_line.cpp far_link.cpp fork.cpp malloc.cpp new.cpp pool_memory.cpp process.cpp
                               ${WEFT_HEAP_SOURCES})
target_include_directories(weft-malloc PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft-malloc PRIVATE weft_headers)
add_dependencies(weft-malloc weft_layer_check)
target_compile_options(weft-malloc PRIVATE
  -O2 -fno-exceptions -fno-rtti -fno-sanitize=all -fno-plt -fasynchronous-unwind-tables -falign-functions=64)
# With initfirst, its fork handlers are the last to run before a fork and the first after it.
target_link_options(weft-malloc PRIVATE
  -fno-sanitize=all LINKER:-z,defs LINKER:-z,initfirst LINKER:-z,nodelete LINKER:-z,now)
set_target_properties(weft-malloc PROPERTIES LINKER_LANGUAGE C)
