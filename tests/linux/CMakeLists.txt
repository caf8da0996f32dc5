# These run in the guest. The module there is built by guest/build.sh.
add_executable(bed_fabric fabric/main.c fabric/cards.c fabric/commands.c)
target_link_libraries(bed_fabric model PkgConfig::JANSSON)

add_executable(bed_probe probe/main.c probe/ping.c probe/rdma_cm.c)
target_link_libraries(bed_probe base)

add_custom_target(bed DEPENDS bed_fabric bed_probe smd smctl)
