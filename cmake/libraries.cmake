# smd_library(NAME FOLDERS FOLDER... [EXCEPT FILE...] USES LIBRARY...): the C files in and below
# the folders.
function(smd_library name)
  cmake_parse_arguments(PARSE_ARGV 1 library "" "" "FOLDERS;EXCEPT;USES")
  list(TRANSFORM library_FOLDERS REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0/*.c")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${library_FOLDERS})
  foreach(file ${library_EXCEPT})
    list(REMOVE_ITEM sources ${PROJECT_SOURCE_DIR}/${file})
  endforeach()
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

# smd_embed(FOLDER NAME): writes the generated file NAME, for C to include. It has a line
# EMBEDDED("FILE", EXTENSION, SIZE, BYTE...) for each file of the folder.
function(smd_embed folder name)
  file(GLOB paths CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/[a-z]*[a-z])
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  foreach(path ${paths})
    get_filename_component(file ${path} NAME)
    string(REGEX MATCH "[^.]+$" extension ${file})
    file(SIZE ${path} size)
    file(READ ${path} digits HEX)
    string(REGEX REPLACE ".." ",0x\\0" bytes "${digits}")
    string(APPEND lines "EMBEDDED(\"${file}\", ${extension}, ${size}${bytes})\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${name} CONTENT "${lines}")
endfunction()

# smd_forbid_io(NAME [USES LIBRARY...] [ALSO REGEX]): building it fails unless no_io.cmake passes it.
function(smd_forbid_io name)
  cmake_parse_arguments(PARSE_ARGV 1 check "" ALSO USES)
  list(TRANSFORM check_USES REPLACE ".+" "$<TARGET_FILE:\\0>")
  add_custom_command(TARGET ${name} POST_BUILD VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:${name}>
                             "-DUSES=${check_USES}" "-DALSO=${check_ALSO}"
                             -P ${PROJECT_SOURCE_DIR}/cmake/no_io.cmake)
endfunction()
