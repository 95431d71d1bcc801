# CTest looks for the onnx package each time it starts, as `make test` may install it after CMake has run.
file(CONFIGURE OUTPUT find_node_cases.cmake @ONLY CONTENT [[
file(GLOB cases "@PROJECT_SOURCE_DIR@/build/venv/lib/python*/site-packages/onnx/backend/test/data/node")
if(cases AND NOT DEFINED ENV{INGOT_ONNX_NODE_CASES})
  list(GET cases 0 folder)
  set(ENV{INGOT_ONNX_NODE_CASES} "${folder}")
endif()
]])
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/find_node_cases.cmake)
