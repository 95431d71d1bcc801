find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(webp REQUIRED IMPORTED_TARGET libwebp)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)
find_library(INGOT_CSV_LIBRARY csv REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_vision SHARED ${sources} ../core/cores.cpp)
add_library(ingot::vision ALIAS ingot_vision)
target_include_directories(ingot_vision PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ingot_vision
  PUBLIC ingot
  PRIVATE fmt::fmt Threads::Threads JPEG::JPEG PNG::PNG TIFF::TIFF PkgConfig::webp nlohmann_json::nlohmann_json
          PkgConfig::yaml ${INGOT_CSV_LIBRARY})
set_target_properties(ingot_vision PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
# At -O2 GCC leaves their loops over pixels scalar.
set_source_files_properties(pipeline/preprocess.cpp pipeline/resize.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
