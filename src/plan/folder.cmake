find_program(INGOT_FLATC flatc REQUIRED)
find_path(INGOT_FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

set(plan_schema ${CMAKE_CURRENT_LIST_DIR}/plan.fbs)
set(plan_header ${INGOT_GENERATED_DIR}/plan_generated.h)
add_custom_command(
  OUTPUT ${plan_header}
  COMMAND ${INGOT_FLATC} --cpp --scoped-enums -o ${INGOT_GENERATED_DIR} ${plan_schema}
  DEPENDS ${plan_schema}
  VERBATIM)
target_sources(ingot_objects PRIVATE ${plan_header})
target_include_directories(ingot_objects SYSTEM PRIVATE ${INGOT_FLATBUFFERS_INCLUDE_DIR})
