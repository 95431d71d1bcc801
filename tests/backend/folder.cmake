find_path(INGOT_CUDA_HEADERS cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(INGOT_CUDA_HEADERS)
  set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/cuda/driver_test.cpp PROPERTIES COMPILE_OPTIONS "-isystem${INGOT_CUDA_HEADERS}")
endif()

# A stand-in for NVRTC 12.2, with which nothing compiles.
file(CONFIGURE OUTPUT old_nvrtc.cpp CONTENT [[
#define EXPORTED extern "C" __attribute__((visibility("default"))) int
#define IDLE(name) EXPORTED nvrtc##name() { return 0; }
EXPORTED nvrtcVersion(int* major, int* minor) { return *major = 12, *minor = 2, 0; }
EXPORTED nvrtcCompileProgram() { return 1; }
IDLE(GetNumSupportedArchs) IDLE(GetSupportedArchs) IDLE(CreateProgram) IDLE(DestroyProgram) IDLE(GetProgramLogSize)
IDLE(GetProgramLog) IDLE(GetCUBINSize) IDLE(GetCUBIN) IDLE(GetPTXSize) IDLE(GetPTX)
]])
add_library(ingot_old_nvrtc MODULE ${CMAKE_CURRENT_BINARY_DIR}/old_nvrtc.cpp)
add_dependencies(ingot_tests ingot_old_nvrtc)
