set(folder ${PROJECT_BINARY_DIR}/stand-in)
foreach(part driver nvrtc)
  add_library(ingot_stand_in_${part} MODULE ${part}.cpp)
  target_include_directories(ingot_stand_in_${part} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  set_target_properties(ingot_stand_in_${part} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})
endforeach()
set_target_properties(ingot_stand_in_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
set_target_properties(ingot_stand_in_nvrtc PROPERTIES OUTPUT_NAME nvrtc SUFFIX .so.13)

# Runs the tests of a program that match the filter once more, on the stand-ins.
function(add_tests_on_stand_in target filter)
  add_dependencies(${target} ingot_stand_in_driver ingot_stand_in_nvrtc)
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST TEST_PREFIX StandIn. TEST_FILTER ${filter}
                       PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/stand-in)
endfunction()
