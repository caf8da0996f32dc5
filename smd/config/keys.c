/* The keys that smd acts on. Stored policies hold these names: a range may grow, never shrink. */
#include "smd/config/keys.h"

#define KEY(text, where, owner, member, ...)                                                       \
    {                                                                                              \
        .name = (text), .scope = (where), .offset = offsetof(struct owner, member),                \
        .size = sizeof(((struct owner *)0)->member), .type = __VA_ARGS__                           \
    }
#define NODE(name, ...) KEY(#name, SCOPE_NODE, config, name, __VA_ARGS__)
#define CLUSTER(name, ...) KEY(#name, SCOPE_CLUSTER, policy, name, __VA_ARGS__)

#define QOS_KEY(prefix, set, name, ...)                                                            \
    KEY(prefix #name, SCOPE_CLUSTER, policy, qos_settings.set.name, __VA_ARGS__)
#define QOS_KEYS(prefix, set)                                                                      \
    QOS_KEY(prefix, set, high_limit, &type_high_limit, "-1"),                                      \
        QOS_KEY(prefix, set, vlarb_high, &type_vlarb),                                             \
        QOS_KEY(prefix, set, vlarb_low, &type_vlarb), QOS_KEY(prefix, set, sl2vl, &type_sl2vl)

const struct key keys[] = {
    NODE(guid, &type_hex, "0"),
    NODE(device, &type_text),
    NODE(port, &type_number, NULL, 0, 254),
    NODE(sm_priority, &type_number, "0", 0, 15),
    NODE(sm_inactive, &type_bool, "FALSE"),
    NODE(accept_hazards, &type_hazards),
    NODE(cluster_node, &type_cluster_node),
    NODE(cluster_key_file, &type_path, "/etc/smd/cluster.key"),
    NODE(state_dir, &type_path, "/var/lib/smd"),
    NODE(control_socket, &type_path, CONFIG_DEFAULT_SOCKET),
    NODE(metrics_listen, &type_endpoint),
    NODE(daemon, &type_bool, "FALSE"),
    NODE(pid_file, &type_path),
    NODE(log_file, &type_path),
    NODE(log_flags, &type_hex, "0x03", 0, 255),
    NODE(log_max_size, &type_number, "0", 0, UINT32_MAX),
    NODE(accum_log_file, &type_bool, "TRUE"),
    NODE(log_prefix, &type_text),
    NODE(partition_config_file, &type_path, "partitions.conf"),
    NODE(qos_policy_file, &type_path, "qos-policy.conf"),
    NODE(node_name_map_name, &type_path),
    NODE(root_guid_file, &type_path),
    NODE(lfts_file, &type_path),

    CLUSTER(subnet_prefix, &type_hex, "0xfe80000000000000"),
    CLUSTER(lmc, &type_number, "0", 0, 7),
    CLUSTER(lmc_esp0, &type_bool, "FALSE"),
    CLUSTER(reassign_lids, &type_bool, "FALSE"),

    CLUSTER(m_key, &type_secret, "0"),
    CLUSTER(m_key_lease_period, &type_number, "0", 0, UINT16_MAX),
    CLUSTER(m_key_protection_level, &type_number, "0", 0, 3),
    CLUSTER(sm_key, &type_secret, "1"),
    CLUSTER(sa_key, &type_secret, "1"),
    CLUSTER(sa_check_sgid_spoofing, &type_bool, "TRUE"),
    CLUSTER(sa_pr_full_world_queries_allowed, &type_bool, "TRUE"),

    CLUSTER(force_link_speed, &type_number, "15", 0, 15),
    CLUSTER(force_link_speed_ext, &type_number, "31", 0, 31),
    CLUSTER(force_link_speed_ext2, &type_number, "7", 0, 7),
    CLUSTER(force_link_width, &type_number, "255", 0, 255),
    CLUSTER(fdr10, &type_fdr10, "1"),
    CLUSTER(max_op_vls, &type_number, "5", 1, 255),

    CLUSTER(sm_sl, &type_number, "0", 0, 15),
    CLUSTER(subnet_timeout, &type_number, "18", 0, 31),
    CLUSTER(packet_life_time, &type_number, "18", 0, 31),
    CLUSTER(head_of_queue_lifetime, &type_number, "18", 0, 31),
    CLUSTER(leaf_head_of_queue_lifetime, &type_number, "16", 0, 31),
    CLUSTER(vl_stall_count, &type_number, "7", 0, 7),
    CLUSTER(leaf_vl_stall_count, &type_number, "7", 0, 7),
    CLUSTER(local_phy_errors_threshold, &type_number, "8", 0, 15),
    CLUSTER(overrun_errors_threshold, &type_number, "8", 0, 15),

    CLUSTER(sweep_interval, &type_number, "10", 0, UINT32_MAX),
    CLUSTER(sweep_on_trap, &type_bool, "TRUE"),
    CLUSTER(force_heavy_sweep, &type_bool, "FALSE"),
    CLUSTER(no_clients_rereg, &type_bool, "FALSE"),
    CLUSTER(max_wire_smps, &type_number, "0", 0, INT32_MAX),
    CLUSTER(transaction_timeout, &type_number, "200", 1, 600000),
    CLUSTER(long_transaction_timeout, &type_number, "1000", 1, 600000),
    CLUSTER(transaction_retries, &type_number, "3", 0, 255),

    CLUSTER(routing_engine, &type_engines),

    CLUSTER(use_mfttop, &type_bool, "TRUE"),
    CLUSTER(disable_multicast, &type_bool, "FALSE"),
    CLUSTER(consolidate_ipv6_snm_req, &type_bool, "FALSE"),
    CLUSTER(mcgroup_join_validation, &type_bool, "TRUE"),
    CLUSTER(ipoib_mcgroup_creation_validation, &type_bool, "TRUE"),
    CLUSTER(max_rate_enum, &type_rate_limit, "63"),
    CLUSTER(use_original_extended_sa_rates_only, &type_bool, "FALSE"),

    CLUSTER(part_enforce, &type_enforcement, "both"),
    CLUSTER(no_partition_enforcement, &type_bool, "FALSE"),
    CLUSTER(allow_both_pkeys, &type_bool, "FALSE"),

    CLUSTER(qos, &type_bool, "FALSE"),
    QOS_KEYS("qos_", any),
    QOS_KEYS("qos_ca_", kinds[PORT_KIND_ADAPTER]),
    QOS_KEYS("qos_sw0_", kinds[PORT_KIND_SWITCH_PORT0]),
    QOS_KEYS("qos_swe_", kinds[PORT_KIND_SWITCH_EXTERNAL]),
    QOS_KEYS("qos_rtr_", kinds[PORT_KIND_ROUTER]),

    CLUSTER(failover_timeout_ms, &type_number, "500", 20, 600000),
    CLUSTER(master_sm_lid, &type_number, "0", 0, 0xbfff),
    CLUSTER(allowed_sm_guids, &type_guids),
    CLUSTER(standby_sa, &type_bool, "TRUE"),
    CLUSTER(sminfo_polling_timeout, &type_number, "10000", 1, 3600000),
    CLUSTER(polling_retry_number, &type_number, "4", 0, 1000),
    {0},
};
