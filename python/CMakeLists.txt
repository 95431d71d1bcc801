find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
find_package(fmt REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/ingot)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(ingot_native NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(ingot_native PRIVATE ingot::vision fmt::fmt)
set_target_properties(ingot_native PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
compile_by_folder(ingot_native)
# nanobind's own sources are not for the linter.
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
nanobind_add_stub(ingot_python MODULE _native OUTPUT ${package}/_native.pyi PYTHON_PATH ${package} DEPENDS ingot_native)
add_dependencies(ingot_python ingot_command)

# The build folder holds a package that can be imported, made of links.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ingot ingot/*.py ingot/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ingot/${module} ${package}/${module} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)

if(SKBUILD)
  # A wheel cannot hold links, so its libraries have no version in their names.
  set_property(TARGET ingot ingot_vision PROPERTY VERSION)
  set_property(TARGET ingot ingot_vision PROPERTY SOVERSION)
  set_property(TARGET ingot_native PROPERTY INSTALL_RPATH $ORIGIN/lib)
  set_property(TARGET ingot_command ingot_vision ingot_video PROPERTY INSTALL_RPATH $ORIGIN/../lib)
  # NVIDIA's wheels put NVRTC here, for CUDA 13 and 12. The library opens the one that suits the driver, by name.
  set_property(TARGET ingot PROPERTY INSTALL_RPATH $ORIGIN/../../nvidia/cu13/lib $ORIGIN/../../nvidia/cuda_nvrtc/lib)
  install(TARGETS ingot_native DESTINATION ingot)
  install(FILES ${package}/_native.pyi DESTINATION ingot)
  install(TARGETS ingot ingot_vision ingot_video ingot_command LIBRARY DESTINATION ingot/lib RUNTIME DESTINATION ingot/bin)
  if(TARGET ingot_onnxruntime)
    set_property(TARGET ingot_onnxruntime PROPERTY INSTALL_RPATH $ORIGIN)
    install(TARGETS ingot_onnxruntime DESTINATION ingot/lib)
  endif()
endif()
