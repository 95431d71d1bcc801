find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

set(page ${CMAKE_CURRENT_SOURCE_DIR}/ingot/page)
file(GLOB page_files CONFIGURE_DEPENDS ${page}/*)
add_custom_command(
  OUTPUT generated/page.inc
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${page} -DOUTPUT=generated/page.inc -P ${page}/embed.cmake
  DEPENDS ${page_files}
  COMMENT "Embedding the page of inspect")

# These need no speed, and CLI11 and JSON take several times longer to compile optimised.
set(unhurried_sources main build cache compare doctor inspect run stats_file)
list(TRANSFORM unhurried_sources REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/ingot/\\0.cpp")
add_library(ingot_command_unhurried OBJECT ${unhurried_sources} generated/page.inc)
target_compile_options(ingot_command_unhurried PRIVATE -O0)
target_include_directories(ingot_command_unhurried PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(ingot_command_unhurried
  PUBLIC ingot ingot_vision CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
compile_by_folder(ingot_command_unhurried)

file(GLOB sources CONFIGURE_DEPENDS ingot/*.cpp)
list(REMOVE_ITEM sources ${unhurried_sources})
add_executable(ingot_command ${sources})
set_target_properties(ingot_command PROPERTIES OUTPUT_NAME ingot)
target_link_libraries(ingot_command PRIVATE ingot_command_unhurried)
compile_by_folder(ingot_command)
