# The build's check that the logic does no I/O must find each kind, and nothing else.
add_library(breaches STATIC breaches.c)
target_link_libraries(breaches io)
add_test(NAME build_refuses_io
         COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:breaches>
                 -DUSES=$<TARGET_FILE:base> -P ${PROJECT_SOURCE_DIR}/cmake/no_io.cmake)
set_tests_properties(build_refuses_io PROPERTIES PASS_REGULAR_EXPRESSION
  "refers[ \n]+to:[ \n]+clock_gettime clock_now fopen json_dumpf mdb_env_create socket stdout store_exists umad_init worker_new zmq_ctx_new\n")
