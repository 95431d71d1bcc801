# The presets asan, tsan and fuzz set this. docs/safety.md says how to use them.
set(INGOT_SANITIZE "" CACHE STRING "Clang's sanitizers to build with, as in address,undefined")
if(NOT INGOT_SANITIZE)
  return()
endif()

# Checks of virtual and indirect calls take a third of the code, and hidden visibility makes them misfire.
add_compile_options(-fsanitize=${INGOT_SANITIZE} -fno-sanitize=vptr,function -fno-sanitize-recover=all
                    -gline-tables-only -D_GLIBCXX_ASSERTIONS)
# Clang warns of a call inside the stable_sort of libstdc++ 12.
add_compile_options(-Wno-deprecated-declarations)
# The tests count calls of operator new, so they bring their own.
add_link_options(-fsanitize=${INGOT_SANITIZE} -fno-sanitize=vptr,function -fno-sanitize-link-c++-runtime)
