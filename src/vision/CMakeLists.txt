find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF 4.3 REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(webp REQUIRED IMPORTED_TARGET libwebp)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)
pkg_check_modules(ffmpeg REQUIRED IMPORTED_TARGET libavformat libavcodec libavutil libswscale)
find_library(INGOT_CSV_LIBRARY csv REQUIRED)
find_file(INGOT_TRUETYPE_HEADER stb/stb_truetype.h REQUIRED)
find_file(INGOT_FONT_FILE DejaVuSans.ttf PATHS /usr/share/fonts REQUIRED
          PATH_SUFFIXES truetype/dejavu dejavu-sans-fonts dejavu TTF)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB video_sources ffmpeg/*.cpp)
list(REMOVE_ITEM sources ${video_sources})
add_library(ingot_vision SHARED ${sources} ../core/cores.cpp)
add_library(ingot::vision ALIAS ingot_vision)
target_include_directories(ingot_vision PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ingot_vision
  PUBLIC ingot
  PRIVATE fmt::fmt Threads::Threads JPEG::JPEG PNG::PNG TIFF::TIFF PkgConfig::webp nlohmann_json::nlohmann_json
          PkgConfig::yaml ${INGOT_CSV_LIBRARY} ${CMAKE_DL_LIBS})
target_precompile_headers(ingot_vision PRIVATE ${INGOT_COMMON_HEADERS} <fmt/format.h>)
set_target_properties(ingot_vision PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_compile_definitions(ingot_vision PRIVATE INGOT_FONT_FILE="${INGOT_FONT_FILE}")
# At -O2 GCC leaves their loops over pixels scalar.
set_source_files_properties(pipeline/preprocess.cpp pipeline/resize.cpp pipeline/sampling.cpp detection/masks.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
compile_by_folder(ingot_vision src)

# FFmpeg brings in a hundred libraries, so this part is opened only when a video is.
add_library(ingot_video MODULE ${video_sources})
target_include_directories(ingot_video PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ingot_video PRIVATE ingot fmt::fmt PkgConfig::ffmpeg ${CMAKE_DL_LIBS})
compile_by_folder(ingot_video)
add_dependencies(ingot_vision ingot_video)
