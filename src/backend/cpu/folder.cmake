pkg_check_modules(hwy REQUIRED IMPORTED_TARGET GLOBAL libhwy)
target_link_libraries(ingot_objects PUBLIC PkgConfig::hwy)

# With UBSan and coverage, the optimiser spends minutes on the unrolled kernels, whose branches tell a fuzzer nothing.
if(INGOT_SANITIZE MATCHES fuzzer)
  set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/simd/routines.cpp PROPERTIES
    COMPILE_OPTIONS -fno-sanitize=undefined,fuzzer-no-link SKIP_PRECOMPILE_HEADERS ON)
endif()

# Unoptimised, GCC refuses Highway's AVX-512 code, and the kernels would be too slow for a debug build anyway.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT CMAKE_BUILD_TYPE MATCHES Rel)
  set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/simd/routines.cpp PROPERTIES
    COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
endif()
