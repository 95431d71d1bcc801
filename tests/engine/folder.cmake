# A stand-in for a driver from before CUDA 12. Once it is loaded, it answers to the real one's name.
file(CONFIGURE OUTPUT old_driver.cpp CONTENT [[
extern "C" __attribute__((visibility("default"))) int cuDriverGetVersion(int* version) { return *version = 11080, 0; }
]])
add_library(ingot_old_driver MODULE ${CMAKE_CURRENT_BINARY_DIR}/old_driver.cpp)
target_link_options(ingot_old_driver PRIVATE LINKER:-soname,libcuda.so.1)
add_dependencies(ingot_tests ingot_old_driver)
