pkg_check_modules(hwy REQUIRED IMPORTED_TARGET GLOBAL libhwy)
target_link_libraries(ingot_objects PUBLIC PkgConfig::hwy)
