file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(smctl ${sources})
target_link_libraries(smctl io)
target_link_options(smctl PRIVATE -Wl,--as-needed) # it uses few of the daemon's libraries
install(TARGETS smctl DESTINATION ${CMAKE_INSTALL_BINDIR})
