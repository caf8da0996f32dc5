pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

smd_library(model FOLDERS tests/model USES logic)
smd_library(support FOLDERS tests/support USES io model PkgConfig::CMOCKA m)
# Every test slices its work by the clock of tests/support/pace.c, so that its runs repeat.
target_link_options(support INTERFACE -Wl,--undefined=pace_set)

# Each test_NAME.c below unit/ and cluster/ is a cmocka program, FOLDER_NAME. The other C files of
# its folder are its fixtures.
file(GLOB_RECURSE programs CONFIGURE_DEPENDS unit/test_*.c cluster/test_*.c)
foreach(program ${programs})
  get_filename_component(folder ${program} DIRECTORY)
  string(REGEX REPLACE ".*/(.*)/test_(.*)\\.c" "\\1_\\2" name ${program})
  file(RELATIVE_PATH fixtures ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/fixtures)
  string(REPLACE / _ fixtures ${fixtures})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER sources EXCLUDE REGEX "/test_[^/]*$")
  if(NOT sources)
    set(fixtures support)
  elseif(NOT TARGET ${fixtures})
    add_library(${fixtures} STATIC ${sources})
    target_link_libraries(${fixtures} PUBLIC support)
  endif()
  add_executable(${name} ${program})
  target_link_libraries(${name} ${fixtures})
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
