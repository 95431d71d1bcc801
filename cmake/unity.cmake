# Most of a file's time in the compiler goes on headers and templates that its neighbours use too. With
# this option, as in CI, each folder is compiled as one file. So private names must differ within a folder.
option(INGOT_UNITY_BUILD "Compile each folder as one file: quicker from cold, slower after an edit" $ENV{INGOT_UNITY_BUILD})

function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${INGOT_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  # Highway's code repeats its names by design, for each instruction set.
  list(FILTER sources EXCLUDE REGEX "/(cpu/simd|generated)/")
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE in_project)
    cmake_path(GET in_project PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
