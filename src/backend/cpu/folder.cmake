pkg_check_modules(hwy REQUIRED IMPORTED_TARGET GLOBAL libhwy>=0.16)
target_link_libraries(ingot_objects PUBLIC PkgConfig::hwy)

# Unoptimised, GCC refuses Highway's AVX-512 code, and the kernels would be too slow for a debug build anyway.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT CMAKE_BUILD_TYPE MATCHES Rel)
  set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/simd/routines.cpp PROPERTIES
    COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
endif()
