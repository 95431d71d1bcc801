add_executable(example_classify classify.cpp)
target_link_libraries(example_classify PRIVATE ingot::vision)
# The public headers need no more than C++17.
set_target_properties(example_classify PROPERTIES CXX_STANDARD 17)
