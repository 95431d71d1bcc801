# The first release's examples, built as its users build them: as C++17, with the public headers alone.
find_package(PNG REQUIRED)
foreach(name classify detect zero_copy)
  add_executable(released_${name} examples/${name}.cpp)
  set_target_properties(released_${name} PROPERTIES CXX_STANDARD 17)
endforeach()
target_link_libraries(released_classify PRIVATE ingot::vision)
target_link_libraries(released_detect PRIVATE ingot::vision PNG::PNG)
target_link_libraries(released_zero_copy PRIVATE ingot::ingot)
