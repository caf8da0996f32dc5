file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(smctl ${sources})
target_link_libraries(smctl fabric policy proto replica route store PkgConfig::JANSSON)
install(TARGETS smctl DESTINATION ${CMAKE_INSTALL_BINDIR})
