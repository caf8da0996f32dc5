# smd_library(NAME FOLDERS FOLDER... USES LIBRARY...): the C files in and below the folders.
function(smd_library name)
  cmake_parse_arguments(PARSE_ARGV 1 library "" "" "FOLDERS;USES")
  list(TRANSFORM library_FOLDERS REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0/*.c")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${library_FOLDERS})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${library_USES})
endfunction()

# The library `proto`: code generated from proto/*.proto, included as "proto/NAME.pb-c.h".
function(smd_proto_library)
  file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
       ${PROJECT_SOURCE_DIR}/proto/*.proto)
  set(out ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  foreach(schema ${schemas})
    string(REPLACE .proto .pb-c stem ${out}/${schema})
    add_custom_command(OUTPUT ${stem}.c ${stem}.h
                       COMMAND ${PROTOC_C} --c_out=${out} ${schema}
                       WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                       DEPENDS ${PROJECT_SOURCE_DIR}/${schema})
    list(APPEND generated ${stem}.c)
  endforeach()
  add_library(proto STATIC ${generated})
  target_include_directories(proto SYSTEM PUBLIC ${out})
  target_link_libraries(proto PUBLIC PkgConfig::PROTOBUF_C)
endfunction()
