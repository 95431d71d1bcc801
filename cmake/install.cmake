# What `cmake --install` lays out. Every path in it is relative, so the tree may be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Has the installed `target`, which is in `folder`, look for libraries in the folders that follow.
function(ingot_set_rpath target folder)
  foreach(libraries IN LISTS ARGN)
    cmake_path(RELATIVE_PATH libraries BASE_DIRECTORY ${folder})
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${libraries})
  endforeach()
endfunction()

function(ingot_install_pkg_config name library headers libraries requires description)
  set(folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  cmake_path(RELATIVE_PATH headers BASE_DIRECTORY ${folder})
  cmake_path(RELATIVE_PATH libraries BASE_DIRECTORY ${folder})
  configure_file(cmake/package.pc.in cmake/${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/cmake/${name}.pc DESTINATION ${folder})
endfunction()

set_target_properties(ingot_vision PROPERTIES EXPORT_NAME vision)
ingot_set_rpath(ingot_vision ${CMAKE_INSTALL_LIBDIR} ${CMAKE_INSTALL_LIBDIR})
ingot_set_rpath(ingot_video ${CMAKE_INSTALL_LIBDIR} ${CMAKE_INSTALL_LIBDIR})
ingot_set_rpath(ingot_command ${CMAKE_INSTALL_BINDIR} ${CMAKE_INSTALL_LIBDIR})
install(TARGETS ingot ingot_vision EXPORT ingot INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS ingot_command ingot_video LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/ingot TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
ingot_install_pkg_config(ingot ingot ${CMAKE_INSTALL_INCLUDEDIR} ${CMAKE_INSTALL_LIBDIR} "" "${PROJECT_DESCRIPTION}")
ingot_install_pkg_config(ingot-vision ingot_vision ${CMAKE_INSTALL_INCLUDEDIR} ${CMAKE_INSTALL_LIBDIR} ingot
                         "Images, video, classification, detection and segmentation for Ingot")

# No compiler, linker or shell searches these folders unless told to, so they never shadow NVIDIA's TensorRT.
function(ingot_install_tensorrt name command)
  set(root ${CMAKE_INSTALL_LIBDIR}/ingot/${name})
  set_target_properties(ingot_${name} PROPERTIES EXPORT_NAME ${name})
  ingot_set_rpath(ingot_${name} ${root}/lib ${CMAKE_INSTALL_LIBDIR})
  ingot_set_rpath(${command} ${root}/bin ${root}/lib ${CMAKE_INSTALL_LIBDIR})
  install(TARGETS ingot_${name} EXPORT ingot LIBRARY DESTINATION ${root}/lib INCLUDES DESTINATION ${root}/include)
  install(TARGETS ${command} DESTINATION ${root}/bin)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/${name}/ DESTINATION ${root}
          FILES_MATCHING PATTERN "*.h" PATTERN "libnv*.so")
  ingot_install_pkg_config(ingot-${name} ingot_${name} ${root}/include ${root}/lib "" "TensorRT's interface on Ingot")
endfunction()

if(INGOT_BUILD_TENSORRT)
  ingot_install_tensorrt(tensorrt trtexec)
  ingot_install_tensorrt(tensorrt10 trtexec10)
endif()

set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/ingot)
install(EXPORT ingot NAMESPACE ingot:: FILE ingotConfig.cmake DESTINATION ${folder})
write_basic_package_version_file(cmake/ingotConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/cmake/ingotConfigVersion.cmake DESTINATION ${folder})
