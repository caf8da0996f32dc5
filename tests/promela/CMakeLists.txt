# None of our C is involved, so a sanitized build has nothing to add.
if(SMD_SANITIZE)
  return()
endif()

set(check ${CMAKE_CURRENT_SOURCE_DIR}/check.sh failover)
add_test(NAME promela_invariant_holds COMMAND ${check} holds)
foreach(rule COMMIT_WAIT LEASE BARRIER CATCH_UP DRIFT STALL READ_LEASE)
  string(TOLOWER ${rule} name)
  add_test(NAME promela_fails_without_${name} COMMAND ${check} fails -DWAIVE_${rule})
endforeach()

add_test(NAME promela_routes_need_no_disk COMMAND ${check} holds -DROUTES)
foreach(rule COMMIT_WAIT LEASE CATCH_UP)
  string(TOLOWER ${rule} name)
  add_test(NAME promela_routes_fail_without_${name} COMMAND ${check} fails -DROUTES -DWAIVE_${rule})
endforeach()

set(check ${CMAKE_CURRENT_SOURCE_DIR}/check.sh lost_link)
add_test(NAME promela_early_takeover_holds COMMAND ${check} holds)
add_test(NAME promela_fails_without_lease_margin COMMAND ${check} fails -DWAIVE_LEASE_MARGIN)

get_property(searches DIRECTORY PROPERTY TESTS)
set_tests_properties(${searches} PROPERTIES LABELS rules)
