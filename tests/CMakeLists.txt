pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

smd_library(model FOLDERS tests/model USES logic)
smd_library(support FOLDERS tests/support EXCEPT tests/support/scratch_files.c
            USES model PkgConfig::CMOCKA m)
# Every test slices its work by the clock of tests/support/pace.c, so that its runs repeat.
target_link_options(support INTERFACE -Wl,--undefined=pace_set)

add_library(support_io STATIC support/scratch_files.c)
target_link_libraries(support_io PUBLIC support io)

# Only a target whose files include a header of smd/io, the store or scratch files is linked to them.
function(link_support target)
  set(library support)
  foreach(file ${ARGN})
    file(STRINGS ${file} includes REGEX "^#include \"(smd/io/|store/|tests/support/scratch_files)")
    if(includes)
      set(library support_io)
    endif()
  endforeach()
  target_link_libraries(${target} PUBLIC ${library})
endfunction()

# Each test_NAME.c below unit/ and cluster/ is a cmocka program, FOLDER_NAME. The other C files of
# its folder are its fixtures.
file(GLOB_RECURSE programs CONFIGURE_DEPENDS unit/test_*.c cluster/test_*.c)
foreach(program ${programs})
  get_filename_component(folder ${program} DIRECTORY)
  string(REGEX REPLACE ".*/(.*)/test_(.*)\\.c" "\\1_\\2" name ${program})
  file(RELATIVE_PATH fixtures ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/fixtures)
  string(REPLACE / _ fixtures ${fixtures})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.[ch])
  list(FILTER sources EXCLUDE REGEX "/test_[^/]*$")
  if(sources MATCHES "[.]c(;|$)" AND NOT TARGET ${fixtures})
    add_library(${fixtures} STATIC ${sources})
    link_support(${fixtures} ${sources})
  endif()
  add_executable(${name} ${program})
  if(TARGET ${fixtures})
    target_link_libraries(${name} PUBLIC ${fixtures})
  endif()
  link_support(${name} ${program})
  target_compile_definitions(${name} PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endforeach()

# Tools, simulators and benchmarks bring their own rules.
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
