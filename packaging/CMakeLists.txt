# What is installed beside the two programs. Nothing goes outside the prefix: only the packages
# copy the examples into /etc.
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(out ${CMAKE_CURRENT_BINARY_DIR})
set(data ${CMAKE_INSTALL_DATADIR})
set(docs ${PROJECT_SOURCE_DIR}/docs)

set(pages ${out}/smd.8 ${out}/smctl.1 ${out}/smd.conf.5)
add_custom_command(OUTPUT ${pages}
                   COMMAND Python3::Interpreter ${here}/man_pages.py $<TARGET_FILE_DIR:smd>
                           ${docs}/operators ${out}
                   DEPENDS man_pages.py smd smctl ${docs}/operators/configuration.md
                           ${docs}/operators/install.md)
add_custom_target(man ALL DEPENDS ${pages})
foreach(page ${pages})
  string(REGEX MATCH ".$" section ${page})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()

# The unit names the programs in full, and --prefix may move them at the last moment.
install(CODE "
  get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}/\" ABSOLUTE)
  get_filename_component(SBINDIR \"${CMAKE_INSTALL_SBINDIR}\" ABSOLUTE BASE_DIR \"\${prefix}\")
  get_filename_component(BINDIR \"${CMAKE_INSTALL_BINDIR}\" ABSOLUTE BASE_DIR \"\${prefix}\")
  configure_file(\"${here}/smd.service.in\" \"${out}/smd.service\" @ONLY)")
install(FILES ${out}/smd.service DESTINATION lib/systemd/system)
install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME smd.conf)

foreach(program smd smctl)
  install(FILES completion.bash DESTINATION ${data}/bash-completion/completions RENAME ${program})
endforeach()
install(FILES smd.conf logrotate.conf openapi.yml monitoring/alerts.yml monitoring/dashboard.json
        DESTINATION ${data}/smd)
install(DIRECTORY ${docs}/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ${PROJECT_SOURCE_DIR}/CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
