/*
 * The foreign keys that a site relies on for its safety. A warning is easily missed, so each is an
 * error while it asks for something. A key that only tunes one of these is not listed.
 */
#include "smd/config/foreign.h"

#define NO_FILE ""
#define KEY_NOT_ENABLED "0 1" /* leave it alone; disable it */
#define PORT_STAYS "ignore report"
#define UNHEALTHY "take unhealthy ports out of service"

const struct foreign_guard foreign_guards[] = {
    {"babbling_port_policy", NULL, "disable a port that floods it with traps", NULL},
    {"cc_key", NULL, "protect congestion control with a key", "congestion_control"},
    {"cc_key_enable", KEY_NOT_ENABLED, "protect congestion control with a key", NULL},
    {"held_back_sw_file", NO_FILE, "keep those switches out of service", NULL},
    {"hm_ca_flapping_action", PORT_STAYS, UNHEALTHY, NULL},
    {"hm_ca_illegal_action", PORT_STAYS, UNHEALTHY, NULL},
    {"hm_ca_noisy_action", PORT_STAYS, UNHEALTHY, NULL},
    {"hm_ca_reboot_action", PORT_STAYS, UNHEALTHY, NULL},
    {"hm_ca_seterr_action", PORT_STAYS, UNHEALTHY, NULL},
    {"hm_ca_unresponsive_action", PORT_STAYS, UNHEALTHY, NULL},
    {"hm_ports_health_policy_file", NO_FILE, "keep those ports out of service", NULL},
    {"hm_sw_flapping_action", PORT_STAYS, UNHEALTHY, NULL},
    {"hm_sw_illegal_action", PORT_STAYS, UNHEALTHY, NULL},
    {"hm_sw_noisy_action", PORT_STAYS, UNHEALTHY, NULL},
    {"hm_sw_reboot_action", PORT_STAYS, UNHEALTHY, NULL},
    {"hm_sw_seterr_action", PORT_STAYS, UNHEALTHY, NULL},
    {"hm_sw_unresponsive_action", PORT_STAYS, UNHEALTHY, NULL},
    {"m_key_per_port", NULL, "give each port an M_Key of its own", NULL},
    {"n2n_key_enable", KEY_NOT_ENABLED, "protect node-to-node MADs with a key", NULL},
    {"router_policy_enabled", NULL, "restrict what passes through routers", NULL},
    {"sa_enhanced_trust_model", NULL, "narrow what a host may ask without the SA_Key", NULL},
    {"sa_rate_threshold", NULL, "limit the rate of a host's requests", NULL},
    {"service_name2key_map_file", NO_FILE, "demand those services' keys", NULL},
    {"standalone", "1 2", "leave the fabric unmanaged", NULL},
    {"tenants_policy_enabled", NULL, "keep those tenants apart", NULL},
    {"topo_config_enabled", NULL, "keep unplanned links out of service", NULL},
    {"vs_key_enable", KEY_NOT_ENABLED, "protect vendor MADs with a key", NULL},
    {0},
};
