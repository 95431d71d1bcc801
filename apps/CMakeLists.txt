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

file(GLOB sources CONFIGURE_DEPENDS ingot/*.cpp)
add_executable(ingot_command ${sources} generated/page.inc)
target_include_directories(ingot_command PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
set_target_properties(ingot_command PROPERTIES OUTPUT_NAME ingot)
target_link_libraries(ingot_command
  PRIVATE ingot ingot_vision CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
# These need no speed, and CLI11 and JSON take several times longer to compile optimised.
foreach(name main build cache compare doctor inspect run stats_file)
  set_source_files_properties(ingot/${name}.cpp PROPERTIES COMPILE_OPTIONS -O0)
endforeach()
compile_by_folder(ingot_command)
