# The meter stands between the testbed and each manager.
add_library(bench OBJECT bench.c meter.c)
target_link_libraries(bench PUBLIC support)
foreach(call new load step on_mad on_peer_message on_written)
  target_link_options(bench INTERFACE -Wl,--wrap=manager_${call})
endforeach()
target_link_options(bench INTERFACE -Wl,--wrap=control_step)

foreach(name cluster counters joins paths sharing tenants)
  add_executable(bench_${name} ${name}.c)
  target_link_libraries(bench_${name} bench)
  add_test(NAME bench_${name} COMMAND bench_${name} 8)
endforeach()
foreach(name joins tenants)
  target_sources(bench_${name} PRIVATE real_io.c)
  target_link_libraries(bench_${name} io)
endforeach()

add_executable(bench_history history.c)
target_link_libraries(bench_history bench)

add_executable(bench_stalls stalls.c operator.c)
target_link_libraries(bench_stalls bench io)

add_executable(route_bench routes.c)
target_link_libraries(route_bench support)
