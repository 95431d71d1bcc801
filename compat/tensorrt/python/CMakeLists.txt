# The package `tensorrt`: Python over a table of the library's calls, which needs no headers of Python's.
set(package ${PROJECT_BINARY_DIR}/python/tensorrt)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
add_library(ingot_tensorrt_python MODULE ${sources})
target_link_libraries(ingot_tensorrt_python PRIVATE ingot_tensorrt10)
set_target_properties(ingot_tensorrt_python PROPERTIES OUTPUT_NAME calls LIBRARY_OUTPUT_DIRECTORY ${package})
compile_as_one(ingot_tensorrt_python)

# The build folder holds a package that can be imported, made of links.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tensorrt tensorrt/*.py tensorrt/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tensorrt/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(SKBUILD_PROJECT_NAME STREQUAL "ingot_tensorrt")
  # The engine's library is that of the distribution ingot-engine, which has no version in its name.
  set_property(TARGET ingot PROPERTY VERSION)
  set_property(TARGET ingot PROPERTY SOVERSION)
  set_property(TARGET ingot_tensorrt10 PROPERTY INSTALL_RPATH $ORIGIN/../ingot/lib)
  set_property(TARGET ingot_tensorrt_python PROPERTY INSTALL_RPATH $ORIGIN)
  install(TARGETS ingot_tensorrt10 ingot_tensorrt_python LIBRARY DESTINATION tensorrt)
endif()
