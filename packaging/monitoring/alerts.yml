# Alert rules for smd. They expect the job "smd" and, if it scrapes several clusters, a label
# "cluster" on each target.
groups:
  - name: smd-cluster
    rules:
      - alert: SmdDown
        expr: max by (cluster) (up{job="smd"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node answers, so the fabric may have no subnet manager
          description: Run `sminfo` on any host, and `systemctl status smd` on the nodes.

      - alert: SmdNoMaster
        expr: max by (cluster) (smd_has_master) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node of the cluster is master
          description: "`smctl status` says why, and whether another subnet manager leads."

      - alert: SmdSeveralMasters
        expr: sum by (cluster) (smd_role{role="master"}) > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} nodes are master, so the fabric is split"
          description: Compare `smctl nodes` on each, and mend the links between the parts.

      - alert: SmdSubnetNotUp
        expr: smd_subnet_up == 0 and ignoring (role) smd_role{role="master"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The master, {{ $labels.instance }}, has not brought the subnet up"
          description: See `smctl status` and `smctl events`.

      - alert: SmdNodeDown
        expr: up{job="smd"} == 0 and on (cluster) up{job="smd"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: Run `systemctl status smd` there.

      # A single node has no peers, and is not expected to fail over.
      - alert: SmdFailoverUnsafe
        expr: >
          smd_failover_safe == 0 and ignoring (role) smd_role{role="master"} == 1
          and ignoring (peer) smd_peer_reachable
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No standby is ready to take over from {{ $labels.instance }}"
          description: "`smctl status` says why."

      - alert: SmdMasterChanged
        expr: max by (cluster) (changes(smd_epoch[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: The master changed in the last 15 minutes
          description: "`smctl events` says why."

      - alert: SmdMasterFlapping
        expr: max by (cluster) (changes(smd_epoch[1h])) > 4
        labels: {severity: warning}
        annotations:
          summary: "The master changed {{ $value }} times in an hour"
          description: See `smctl events`. Overloaded nodes need a longer failover_timeout_ms.

      - alert: SmdPolicyDrift
        expr: smd_policy_drift == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The files on {{ $labels.instance }} differ from the policy in force"
          description: Run `smctl status` there, and then `config pull` or `config apply`.

      - alert: SmdAlarm
        expr: max by (cluster, kind) (smd_alarm) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The alarm {{ $labels.kind }} is raised"
          description: "`smctl status` gives the details."

  - name: smd-fabric
    rules:
      - alert: SmdLongTurns
        expr: increase(smd_long_turns_total[15m]) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is often too busy to answer"
          description: Its log names the cause, in lines with "a turn took".

      - alert: SmdSmpLoss
        expr: rate(smd_smps_lost_total[10m]) / rate(smd_smps_sent_total[10m]) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of management packets get no answer"
          description: A switch or link is failing. See the alarms in `smctl status`.

      - alert: SmdSaSlow
        expr: histogram_quantile(0.99, rate(smd_sa_latency_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of SA requests to {{ $labels.instance }} take more than 100 ms"
          description: Joins wait for the disk of every node in sync, so look at those first.

      - alert: SmdSaDropping
        expr: rate(smd_sa_dropped_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} leaves SA requests unanswered"
          description: It is overloaded, or hosts are asking a standby that is behind.

      - alert: SmdMlidsRunningOut
        expr: max by (cluster) (smd_mlids_used / smd_mlids_capacity) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of multicast LIDs are in use"
          description: See `smctl groups`, and the key consolidate_ipv6_snm_req.

      - alert: SmdSwitchMissing
        expr: >
          max by (cluster, name, guid) (smd_cabling_fault{kind="missing-switch"}
          and on (instance) smd_role{role="master"} == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The switch {{ $labels.name }} is missing"
          description: "If it is gone for good, run `smctl switch forget {{ $labels.guid }}`."

      - alert: SmdCablingFault
        expr: >
          max by (cluster, kind, name, guid, port, peer, peer_port)
          (smd_cabling_fault{kind!="missing-switch"} and on (instance) smd_role{role="master"} == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The link between {{ $labels.name }} port {{ $labels.port }} and {{ $labels.peer }} port
            {{ $labels.peer_port }} is {{ $labels.kind }}
          description: "`smctl cabling` says more, and how to accept it for good."

      - alert: SmdLinksDegraded
        expr: >
          max by (cluster) (smd_links_degraded and ignoring (role) smd_role{role="master"} == 1) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Links below the speed or width that both ends support: {{ $value }}"
          description: "`smctl links --degraded` lists them."

  - name: smd-counters
    rules:
      - alert: SmdLinkErring
        expr: max by (cluster, name, guid, port, peer, peer_port) (smd_link_erring) == 1
        labels: {severity: warning}
        annotations:
          summary: >-
            The cable from {{ $labels.name }} port {{ $labels.port }} to {{ $labels.peer }} port
            {{ $labels.peer_port }} keeps counting errors
          description: "`smctl counters` says which. Reseat or replace the cable."

      - alert: SmdLinkCongested
        expr: max by (cluster, name, guid, port, peer, peer_port) (smd_link_congested) == 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.name }} port {{ $labels.port }} keeps waiting to send to {{ $labels.peer }}
            port {{ $labels.peer_port }}
          description: "`smctl counters state=congested` ranks such links."

      - alert: SmdCountersOverdue
        expr: smd_counters_overdue == 1 and ignoring (role) smd_role{role="master"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The ports' counters are not being read, so a bad cable would go unseen
          description: "`smctl --json counters` names the reader. Look at that node's log."
