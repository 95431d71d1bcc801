find_path(INGOT_CUDA_HEADERS cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(INGOT_CUDA_HEADERS)
  set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/cuda/driver_test.cpp PROPERTIES COMPILE_OPTIONS "-isystem${INGOT_CUDA_HEADERS}")
endif()
