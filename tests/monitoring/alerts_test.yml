# For `promtool test rules`. Each case lists every alert that fires, and has series on the other
# side of each condition, which must stay quiet.
rule_files: [../../packaging/monitoring/alerts.yml]

tests:
  - name: one node down, and a whole cluster
    interval: 1m
    input_series:
      - {series: 'up{job="smd", cluster="a", instance="a1"}', values: 1 0x9}
      - {series: 'up{job="smd", cluster="a", instance="a2"}', values: 1x10}
      - {series: 'up{job="smd", cluster="b", instance="b1"}', values: 1 0x9}
      - {series: 'up{job="smd", cluster="b", instance="b2"}', values: 1 0x9}
      - {series: 'up{job="other", instance="c1"}', values: 0x10}
    promql_expr_test:
      - expr: &firing count by (alertname, cluster, instance, kind) (ALERTS{alertstate="firing"})
        eval_time: 1m
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="SmdNodeDown", cluster="a", instance="a1"}', value: 1}
          - {labels: '{alertname="SmdDown", cluster="b"}', value: 1}

  - name: no master, and two
    interval: 1m
    input_series:
      - {series: 'smd_has_master{cluster="a", instance="a1"}', values: 0x5}
      - {series: 'smd_has_master{cluster="b", instance="b1"}', values: 0x5}
      - {series: 'smd_has_master{cluster="b", instance="b2"}', values: 1x5}
      - {series: 'smd_role{cluster="b", instance="b1", role="master"}', values: 0x5}
      - {series: 'smd_role{cluster="b", instance="b2", role="master"}', values: 1x5}
      - {series: 'smd_role{cluster="c", instance="c1", role="master"}', values: 1x5}
      - {series: 'smd_role{cluster="c", instance="c2", role="master"}', values: 1x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="SmdNoMaster", cluster="a"}', value: 1}
          - {labels: '{alertname="SmdSeveralMasters", cluster="c"}', value: 1}

  - name: only the master's view counts, and no cluster label is needed
    interval: 1m
    input_series:
      - {series: 'smd_role{instance="master", role="master"}', values: 1x20}
      - {series: 'smd_role{instance="standby", role="master"}', values: 0x20}
      - {series: 'smd_subnet_up{instance="master"}', values: 0x9 1x10}
      - {series: 'smd_subnet_up{instance="standby"}', values: 0x20}
      - {series: 'smd_failover_safe{instance="master"}', values: 0x9 1x10}
      - {series: 'smd_failover_safe{instance="standby"}', values: 0x20}
      - {series: 'smd_peer_reachable{instance="master", peer="standby"}', values: 0x20}
      - {series: 'smd_peer_reachable{instance="standby", peer="master"}', values: 0x20}
      - {series: 'smd_links_degraded{instance="master"}', values: 2x17 0x2}
      - {series: 'smd_links_degraded{instance="standby"}', values: 2x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="SmdSubnetNotUp", instance="master"}', value: 1}
          - {labels: '{alertname="SmdFailoverUnsafe", instance="master"}', value: 1}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="SmdLinksDegraded"}', value: 1}
      - expr: *firing
        eval_time: 19m

  - name: a missing switch and a slow link, through a failover
    interval: 1m
    input_series:
      - {series: 'smd_role{instance="a", role="master"}', values: 1x2 0x7}
      - {series: 'smd_role{instance="b", role="master"}', values: 0x2 1x7}
      - {series: 'smd_cabling_fault{instance="a", kind="missing-switch", name="s"}', values: 1x10}
      - {series: 'smd_cabling_fault{instance="b", kind="missing-switch", name="s"}', values: 1x10}
      - {series: 'smd_cabling_fault{instance="a", kind="moved", name="stale"}', values: 1x10}
      - {series: 'smd_cabling_fault{instance="b", kind="slow", name="l"}', values: 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="SmdSwitchMissing"}', value: 1}
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="SmdSwitchMissing"}', value: 1}
          - {labels: '{alertname="SmdCablingFault", kind="slow"}', value: 1}

  - name: a single node is not expected to fail over
    interval: 1m
    input_series:
      - {series: 'smd_role{instance="only", role="master"}', values: 1x10}
      - {series: 'smd_failover_safe{instance="only"}', values: 0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m

  - name: one failover, and many
    interval: 1m
    input_series:
      - {series: 'smd_epoch{cluster="a", instance="a1"}', values: 1 2x70}
      - {series: 'smd_epoch{cluster="b", instance="b1"}', values: 1+1x5 6x65}
      - {series: 'smd_epoch{cluster="c", instance="c1"}', values: 7x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="SmdMasterChanged", cluster="a"}', value: 1}
          - {labels: '{alertname="SmdMasterChanged", cluster="b"}', value: 1}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SmdMasterFlapping", cluster="b"}', value: 1}
      - expr: *firing
        eval_time: 70m

  - name: drift and alarms that last
    interval: 1m
    input_series:
      - {series: 'smd_policy_drift{instance="forgotten"}', values: 1x70}
      - {series: 'smd_policy_drift{instance="applied"}', values: 1x30 0x39}
      - {series: 'smd_alarm{instance="a1", kind="credit-loop"}', values: 1x70}
      - {series: 'smd_alarm{instance="a2", kind="credit-loop"}', values: 1x70}
      - {series: 'smd_alarm{instance="a1", kind="behind"}', values: _x62 1x7}
    promql_expr_test:
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="SmdPolicyDrift", instance="forgotten"}', value: 1}
          - {labels: '{alertname="SmdAlarm", kind="credit-loop"}', value: 1}

  - name: loss and load
    interval: 1m
    input_series:
      - {series: 'smd_smps_sent_total{instance="bad"}', values: 0+1000x30}
      - {series: 'smd_smps_lost_total{instance="bad"}', values: 0+60x30}
      - {series: 'smd_smps_sent_total{instance="good"}', values: 0+1000x30}
      - {series: 'smd_smps_lost_total{instance="good"}', values: 0+40x30}
      - {series: 'smd_smps_sent_total{instance="idle"}', values: 5x30}
      - {series: 'smd_smps_lost_total{instance="idle"}', values: 5x30}
      - {series: 'smd_long_turns_total{instance="bad"}', values: 0+1x30}
      - {series: 'smd_long_turns_total{instance="good"}', values: 50x30}
      - {series: 'smd_sa_dropped_total{instance="bad"}', values: 0+90x30}
      - {series: 'smd_sa_dropped_total{instance="good"}', values: 0+30x30}
      - {series: 'smd_sa_latency_seconds_bucket{instance="bad", le="0.1"}', values: 0+980x30}
      - {series: 'smd_sa_latency_seconds_bucket{instance="bad", le="1"}', values: 0+1000x30}
      - {series: 'smd_sa_latency_seconds_bucket{instance="bad", le="+Inf"}', values: 0+1000x30}
      - {series: 'smd_sa_latency_seconds_bucket{instance="good", le="0.1"}', values: 0+995x30}
      - {series: 'smd_sa_latency_seconds_bucket{instance="good", le="1"}', values: 0+1000x30}
      - {series: 'smd_sa_latency_seconds_bucket{instance="good", le="+Inf"}', values: 0+1000x30}
      - {series: 'smd_mlids_used{cluster="full"}', values: 950x30}
      - {series: 'smd_mlids_capacity{cluster="full"}', values: 1000x30}
      - {series: 'smd_mlids_used{cluster="roomy"}', values: 850x30}
      - {series: 'smd_mlids_capacity{cluster="roomy"}', values: 1000x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="SmdSmpLoss", instance="bad"}', value: 1}
          - {labels: '{alertname="SmdLongTurns", instance="bad"}', value: 1}
          - {labels: '{alertname="SmdSaSlow", instance="bad"}', value: 1}
          - {labels: '{alertname="SmdSaDropping", instance="bad"}', value: 1}
          - {labels: '{alertname="SmdMlidsRunningOut", cluster="full"}', value: 1}
    alert_rule_test:
      - alertname: SmdMlidsRunningOut
        eval_time: 25m
        exp_alerts:
          - exp_labels: {cluster: full, severity: warning}
            exp_annotations:
              summary: 95% of multicast LIDs are in use
              description: See `smctl groups`, and the key consolidate_ipv6_snm_req.

  - name: a cable that errs across a failover, lasting and brief congestion, and no reader
    interval: 1m
    input_series:
      - series: >-
          smd_link_erring{cluster="a", instance="a1", name="leaf1", guid="0x1", port="3",
          peer="spine2", peer_port="7"}
        values: 1x9 stale
      - series: >-
          smd_link_erring{cluster="a", instance="a2", name="leaf1", guid="0x1", port="3",
          peer="spine2", peer_port="7"}
        values: _x9 1x31
      - series: >-
          smd_link_congested{cluster="a", instance="a2", name="leaf1", guid="0x1", port="4",
          peer="gpu7", peer_port="1"}
        values: 1x40
      - {series: 'smd_link_congested{cluster="b", name="leaf2", port="4"}', values: _x20 1x20}
      - {series: 'smd_counters_overdue{cluster="a", instance="a1"}', values: 1x40}
      - {series: 'smd_counters_overdue{cluster="a", instance="a2"}', values: 0x40}
      - {series: 'smd_counters_overdue{cluster="b", instance="b1"}', values: 1x40}
      - {series: 'smd_role{cluster="a", instance="a1", role="master"}', values: 0x40}
      - {series: 'smd_role{cluster="a", instance="a2", role="master"}', values: 1x40}
      - {series: 'smd_role{cluster="b", instance="b1", role="master"}', values: 1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="SmdLinkErring", cluster="a"}', value: 1}
          - {labels: '{alertname="SmdLinkCongested", cluster="a"}', value: 1}
          - {labels: '{alertname="SmdCountersOverdue", cluster="b", instance="b1"}', value: 1}
    alert_rule_test:
      - alertname: SmdLinkErring
        eval_time: 9m
        exp_alerts:
          - exp_labels: {cluster: a, severity: warning, name: leaf1, guid: "0x1", port: "3",
                         peer: spine2, peer_port: "7"}
            exp_annotations:
              summary: The cable from leaf1 port 3 to spine2 port 7 keeps counting errors
              description: "`smctl counters` says which. Reseat or replace the cable."
