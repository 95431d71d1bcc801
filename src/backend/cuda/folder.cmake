# The kernels are compiled at run time, from text that is embedded here.
file(GLOB kernel_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/kernels/*.cuh)
add_custom_command(
  OUTPUT ${INGOT_GENERATED_DIR}/kernel_files.cpp
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_LIST_DIR}/kernels -DOUTPUT=${INGOT_GENERATED_DIR}/kernel_files.cpp
          -P ${CMAKE_CURRENT_LIST_DIR}/embed_kernels.cmake
  DEPENDS ${kernel_files} ${CMAKE_CURRENT_LIST_DIR}/embed_kernels.cmake
  COMMENT "Embedding the CUDA kernels")
target_sources(ingot_objects PRIVATE ${INGOT_GENERATED_DIR}/kernel_files.cpp)
