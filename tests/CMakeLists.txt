pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

smd_library(tests/model ib)
smd_library(tests/support control model PkgConfig::CMOCKA m)
# Every test slices its work by the clock of tests/support/pace.c, so that its runs repeat.
target_link_options(support INTERFACE -Wl,--undefined=pace_set)

# Each tests/unit/AREA/test_NAME.c is a cmocka program, AREA_NAME. The area's other C files are
# its fixtures.
file(GLOB areas CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit unit/*)
foreach(area ${areas})
  file(GLOB programs CONFIGURE_DEPENDS unit/${area}/test_*.c)
  file(GLOB fixtures CONFIGURE_DEPENDS unit/${area}/*.c)
  list(FILTER fixtures EXCLUDE REGEX "/test_[^/]*$")
  set(libraries support)
  if(fixtures)
    add_library(${area}_fixtures STATIC ${fixtures})
    target_link_libraries(${area}_fixtures PUBLIC support)
    set(libraries ${area}_fixtures)
  endif()
  foreach(program ${programs})
    string(REGEX REPLACE ".*/test_(.*)\\.c" "${area}_\\1" name ${program})
    add_executable(${name} ${program})
    target_link_libraries(${name} ${libraries})
    target_compile_definitions(${name} PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300)
  endforeach()
endforeach()

# Tools, simulators and benchmarks bring their own rules.
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
