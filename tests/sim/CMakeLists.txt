add_library(schedules OBJECT main.c schedule.c dice.c heal.c cluster_faults.c fabric_faults.c
                             host_faults.c policy_faults.c tenant_faults.c drain_faults.c
                             read_probes.c spare_faults.c)
target_link_libraries(schedules PUBLIC support)
add_executable(sim)
target_link_libraries(sim schedules)

# A sanitized build is several times slower, and finds nothing new in a rule's removal.
if(SMD_SANITIZE)
  add_test(NAME sim_schedules COMMAND sim --count 100)
  return()
endif()
add_test(NAME sim_schedules COMMAND sim --count 500)

# without_rule(RULE KIND FILE TEXT REPLACEMENT...): a simulator linked with a copy of FILE in which
# each TEXT is replaced, and a test that it finds a failure of that KIND. The product's own sources
# thus hold no way to turn a rule off.
function(without_rule rule kind file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} source)
  while(ARGN)
    list(POP_FRONT ARGN text replacement)
    string(FIND "${source}" "${text}" found)
    if(found EQUAL -1)
      message(FATAL_ERROR "${file} no longer says '${text}': mend the removal of ${rule}")
    endif()
    string(REPLACE "${text}" "${replacement}" source "${source}")
  endwhile()

  set(name sim_without_${rule})
  set(copy ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  file(WRITE ${copy}.new "${source}")
  configure_file(${copy}.new ${copy} COPYONLY) # untouched if equal, so that it is not rebuilt
  add_executable(${name} ${copy})
  target_compile_options(${name} PRIVATE -Wno-unused)
  target_link_libraries(${name} schedules)
  add_test(NAME ${name} COMMAND ${name} --count 5000 --find ${kind})
  set_tests_properties(${name} PROPERTIES LABELS rules)
endfunction()

without_rule(commit_wait "promise lost" replica/leader.c
             "MIN(safe, member->grant.durable)" "MIN(safe, UINT64_MAX)"
             "grant->durable >= replica->committed" "true")
without_rule(lease "promise lost" smd/elect/standby.c
             "\"it took over without a lease\"" "master >= 0 ? NULL : \"it had no master\"")
without_rule(barrier "promise lost" replica/leader.c
             "behind_barrier(replica, now)" "false")
without_rule(replication_wait "write unknown" replica/leader.c
             "MIN(applied, member->grant.applied)" "MIN(applied, UINT64_MAX)"
             "grant->applied >= replica->leader.replicated" "true")
without_rule(early_routes "repair waited" replica/journal.c
             "mark <= leader->replicated" "journal_is_committed(context, mark)")
without_rule(following_groups "change not followed" smd/features/multicast/group_values.c
             "!must_follow(fabric->policy, broadcast->settings.altered)" "true")
without_rule(rejoin "values outdated" smd/features/multicast/feature.c
             "is_in_altered_group(device) ||" "false ||")
without_rule(expiry "membership kept" smd/features/multicast/renewals.c
             "renewal->due <= now" "false")
without_rule(renewal "membership lost" smd/features/multicast/renewals.c
             "memcmp(&renewal->keys[i], &key, sizeof(key)) == 0" "false")
without_rule(early_pkeys "new P_Key refused" smd/features/partitions/pkeys.c
             "device_work(device_of(port))->unsettled ? pkeys_wanted" "false ? pkeys_wanted")
without_rule(prefix_event "service lost" smd/program/ports.c
             "tell_of_prefix(port, data);" ";")
without_rule(link_watch "power loss not noticed" smd/elect/lost_link.c
             "lease_outlasts_master(elect) &&" "false &&")
without_rule(link_evidence "stall taken for death" smd/elect/lost_link.c
             "link->has_fallen && elect->now - elect->link_down_since < elect->timeout" "true"
             "since = elect->link_down_since" "since = LONG_AGO")
without_rule(pkey_event "host stranded" smd/features/pkey_signal/feature.c
             "PKEY_FULL" "0")
without_rule(rejoin_commit "promise lost" smd/features/multicast/joins.c
             "!groups_have_committed(fabric, join->mgid, guid)" "!old")
without_rule(read_lease "promise hidden" smd/manager/sa_relay.c
             "manager->now < replica_lease_end(manager->replica)" "true")
without_rule(subnet_check "other subnet entered" smd/features/spare/port.c
             "neighbour && neighbour->type == NODE_SWITCH" "true")
without_rule(member_lids "path lost" smd/features/spare/member_lids.c
             "digest != *told" "false")
without_rule(change_commit "change lost" smd/features/tenants/outcome.c
             "!call_is_committed(call)" "false")
without_rule(removal_records "change undone" smd/features/tenants/removals.c
             "all_are_in_sync(&status)" "true")
without_rule(drain_routing "drain not in force" smd/features/maintenance/feature.c
             "sweep_owe(sm->sweep, OWED_ROUTES);" ";")
without_rule(dropping_copies "message repeated" replica/paths.c
             "envelope->serial <= stream->serial" "false")
without_rule(second_witness "fabric taken for two witnesses" smd/elect/lost_link.c
             "has_second_witness(elect, master)" "true")
