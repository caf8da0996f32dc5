#include "smd/config/keys.h"

#include <pthread.h>

#include "smd/config/config.h"
#include "smd/features/feature.h"

#define NODE(name, ...) NODE_KEY(config, name, __VA_ARGS__)
#define CLUSTER(name, ...) CLUSTER_KEY(policy, name, __VA_ARGS__)

const struct key core_keys[] = {
    NODE(guid, &type_port_guids, "0"),
    NODE(device, &type_text, .smd_only = true),
    NODE(port, &type_number, NULL, 0, 254, .smd_only = true),
    NODE(sm_priority, &type_number, "0", 0, 15),
    NODE(sm_inactive, &type_bool, "FALSE"),
    NODE(accept_hazards, &type_hazards, .smd_only = true),
    NODE(cluster_node, &type_cluster_node, .smd_only = true),
    NODE(cluster_key_file, &type_path, "/etc/smd/cluster.key", .smd_only = true),
    NODE(state_dir, &type_path, "/var/lib/smd", .smd_only = true),
    NODE(control_socket, &type_path, CONFIG_DEFAULT_SOCKET, .smd_only = true),
    NODE(metrics_listen, &type_endpoint, .smd_only = true),
    NODE(daemon, &type_bool, "FALSE"),
    NODE(pid_file, &type_path, .smd_only = true),
    NODE(log_file, &type_path),
    NODE(log_flags, &type_hex, "0x03", 0, 255),
    NODE(log_max_size, &type_number, "0", 0, UINT32_MAX),
    NODE(accum_log_file, &type_bool, "TRUE"),
    NODE(log_prefix, &type_text),

    CLUSTER(subnet_prefix, &type_hex, "0xfe80000000000000", TO_END_PORTS),

    CLUSTER(m_key, &type_secret, "0", TO_END_PORTS),
    CLUSTER(m_key_lease_period, &type_number, "0", 0, UINT16_MAX, TO_END_PORTS),
    CLUSTER(m_key_protection_level, &type_number, "0", 0, 3, TO_END_PORTS),
    CLUSTER(sm_key, &type_secret, "1"),
    CLUSTER(sa_key, &type_secret, "1"),
    CLUSTER(sa_check_sgid_spoofing, &type_bool, "TRUE"),

    CLUSTER(force_link_speed, &type_number, "15", 0, 15, TO_ALL_PORTS),
    CLUSTER(force_link_speed_ext, &type_number, "31", 0, 31, TO_ALL_PORTS),
    CLUSTER(force_link_speed_ext2, &type_number, "7", 0, 7, TO_ALL_PORTS),
    CLUSTER(force_link_width, &type_number, "255", 0, 255, TO_ALL_PORTS),
    CLUSTER(max_op_vls, &type_number, "5", 1, 255, TO_ALL_PORTS),

    CLUSTER(sm_sl, &type_number, "0", 0, 15, TO_END_PORTS),
    CLUSTER(subnet_timeout, &type_number, "18", 0, 31, TO_END_PORTS),
    CLUSTER(packet_life_time, &type_number, "18", 0, 31, TO_SWITCHES),
    CLUSTER(head_of_queue_lifetime, &type_number, "18", 0, 31, TO_TRUNK_PORTS),
    CLUSTER(leaf_head_of_queue_lifetime, &type_number, "16", 0, 31, TO_LEAF_PORTS),
    CLUSTER(vl_stall_count, &type_number, "7", 0, 7, TO_TRUNK_PORTS),
    CLUSTER(leaf_vl_stall_count, &type_number, "7", 0, 7, TO_LEAF_PORTS),
    CLUSTER(local_phy_errors_threshold, &type_number, "8", 0, 15, TO_ALL_PORTS),
    CLUSTER(overrun_errors_threshold, &type_number, "8", 0, 15, TO_ALL_PORTS),

    CLUSTER(sweep_interval, &type_number, "10", 0, UINT32_MAX),
    CLUSTER(sweep_on_trap, &type_bool, "TRUE"),
    CLUSTER(force_heavy_sweep, &type_bool, "FALSE"),
    CLUSTER(no_clients_rereg, &type_bool, "FALSE"),
    CLUSTER(max_wire_smps, &type_number, "0", 0, INT32_MAX),
    CLUSTER(transaction_timeout, &type_number, "200", 1, 600000),
    CLUSTER(long_transaction_timeout, &type_number, "1000", 1, 600000),
    CLUSTER(transaction_retries, &type_number, "3", 0, 255),

    CLUSTER(failover_timeout_ms, &type_number, "500", 20, 600000, .smd_only = true),
    CLUSTER(master_sm_lid, &type_number, "0", 0, 0xbfff, TO_END_PORTS),
    CLUSTER(allowed_sm_guids, &type_guids),
    CLUSTER(record_format_max, &type_number, "0", 0, UINT8_MAX, .smd_only = true),
    CLUSTER(standby_sa, &type_bool, "TRUE", .smd_only = true),
    CLUSTER(sminfo_polling_timeout, &type_number, "10000", 1, 3600000),
    CLUSTER(polling_retry_number, &type_number, "4", 0, 1000),
    {0},
};

static struct key *keys;
static size_t key_count, key_capacity;
static const struct policy_file *files[PART_COUNT];
static pthread_once_t gathered = PTHREAD_ONCE_INIT;

static void add_key(struct key key, enum feature_id feature)
{
    key.feature = feature;
    keys = grow(keys, &key_capacity, key_count + 2, sizeof(*keys));
    keys[key_count++] = key;
    keys[key_count] = (struct key){0};
}

static void add_file(const struct policy_file *file)
{
    struct key key = KEY_AT(file->key, SCOPE_NODE, config, paths[0], &type_path, file->usual_name);

    assert(file->part < PART_COUNT && !files[file->part]);
    files[file->part] = file;
    key.offset += file->part * key.size;
    add_key(key, FEATURE_CORE);
}

static void gather(void)
{
    for (enum feature_id id = 0; id < FEATURE_COUNT; id++) {
        for (const struct key *key = features[id]->keys; key && key->name; key++)
            add_key(*key, id);
        for (const struct policy_file *const *file = features[id]->files; file && *file; file++)
            add_file(*file);
    }
}

const struct key *keys_all(void)
{
    pthread_once(&gathered, gather);
    return keys;
}

const struct key *key_find(const char *name)
{
    for (const struct key *key = keys_all(); key->name; key++)
        if (strcasecmp(key->name, name) == 0)
            return key;
    return NULL;
}

const struct policy_file *policy_file(enum policy_part part)
{
    pthread_once(&gathered, gather);
    return files[part];
}
