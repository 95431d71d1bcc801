# Most of a file's time in the compiler goes on headers and templates that its neighbours use too. With
# this option, as in CI, each folder is compiled as one file. So private names must differ within a folder.
option(INGOT_UNITY_BUILD "Compile each folder as one file: quicker from cold, slower after an edit" $ENV{INGOT_UNITY_BUILD})

# The folders that are named after the target take in their subfolders. CMake leaves out a file with options of its own.
function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${INGOT_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  # Highway's code repeats its names by design, for each instruction set.
  list(FILTER sources EXCLUDE REGEX "/(cpu/simd|generated)/")
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE in_project)
    cmake_path(GET in_project PARENT_PATH folder)
    foreach(whole ${ARGN})
      if(in_project MATCHES "^${whole}/")
        set(folder ${whole})
      endif()
    endforeach()
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
