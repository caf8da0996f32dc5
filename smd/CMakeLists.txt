add_executable(smd main.c)
target_link_libraries(smd io)
install(TARGETS smd DESTINATION ${CMAKE_INSTALL_SBINDIR})
