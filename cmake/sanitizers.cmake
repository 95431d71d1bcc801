# The presets asan, tsan and fuzz set this. docs/safety.md says how to use them.
set(INGOT_SANITIZE "" CACHE STRING "Clang's sanitizers to build with, as in address,undefined")
if(NOT INGOT_SANITIZE)
  return()
endif()

# Checks at every virtual and indirect call are left out, for a shorter build.
add_compile_options(-fsanitize=${INGOT_SANITIZE} -fno-sanitize=vptr,function -fno-sanitize-recover=all
                    -gline-tables-only -D_GLIBCXX_ASSERTIONS)
# Clang warns of a call inside the stable_sort of libstdc++ 12, and of TensorRT's way to write Dims.
add_compile_options(-Wno-deprecated-declarations -Wno-missing-braces)
add_link_options(-fsanitize=${INGOT_SANITIZE} -fno-sanitize=vptr,function)

# These builds are unoptimised, to be quick to make, but for the few files where the tests spend their time.
function(optimise_hot_sources)
  set(simd src/backend/cpu/simd/routines.cpp)
  set(hot ${simd} src/core/tensor.cpp src/ops/arrays.cpp src/ops/convolution.cpp src/ops/matrix.cpp)
  set_source_files_properties(${hot} DIRECTORY src PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
  # In the unrolled kernels, a branch at every pointer and sum costs the optimiser minutes. So they have no UBSan, and
  # their accesses are checked by calls.
  set_property(SOURCE ${simd} DIRECTORY src APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=undefined,fuzzer-no-link)
  if(INGOT_SANITIZE MATCHES address)
    set_property(SOURCE ${simd} DIRECTORY src APPEND PROPERTY COMPILE_OPTIONS
                 -fsanitize-address-outline-instrumentation -fno-sanitize-address-use-after-scope)
  endif()
endfunction()
cmake_language(DEFER CALL optimise_hot_sources)
