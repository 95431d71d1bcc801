find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED)

# Every build compiles the fuzzer's own files, so that they do not rot.
add_library(ingot_fuzz_engine OBJECT libfuzzer.cpp mutations.cpp)
target_link_libraries(ingot_fuzz_engine PRIVATE protobuf::libprotobuf)

add_executable(ingot_fuzz targets.cpp ../apps/ingot/npy.cpp)
target_include_directories(ingot_fuzz PRIVATE ../apps/ingot)
target_link_libraries(ingot_fuzz PRIVATE ingot::vision fmt::fmt PkgConfig::xxhash)

if(INGOT_SANITIZE MATCHES fuzzer)
  # With this operator new, memory that AddressSanitizer denies is a std::bad_alloc.
  target_sources(ingot_fuzz PRIVATE ../tests/support/allocations.cpp)
  target_include_directories(ingot_fuzz PRIVATE ../tests)
  target_link_libraries(ingot_fuzz PRIVATE ingot_fuzz_engine)
  target_link_options(ingot_fuzz PRIVATE -fsanitize=fuzzer)
  target_compile_options(ingot_fuzz_engine PRIVATE -fno-sanitize=fuzzer-no-link)
  return()
endif()

target_sources(ingot_fuzz PRIVATE replay.cpp)
target_compile_options(ingot_fuzz PRIVATE -O0)
target_compile_options(ingot_fuzz_engine PRIVATE -O0)
file(GLOB folders RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/findings CONFIGURE_DEPENDS findings/*)
foreach(target ${folders})
  add_test(NAME Findings.${target} COMMAND ingot_fuzz --target=${target} ${CMAKE_CURRENT_SOURCE_DIR}/findings/${target})
  set_tests_properties(Findings.${target} PROPERTIES TIMEOUT 120)
endforeach()
