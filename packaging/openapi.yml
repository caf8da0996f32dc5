openapi: 3.1.0
info:
  title: smd
  version: "1"
  description: |
    The commands of smctl that change nothing. Every node of a cluster serves them. An answer is
    what `smctl --json` prints. The schemas give its main fields; the manual's page on smctl gives
    all, and later releases may add more. GUIDs, P_Keys and MLIDs are hexadecimal strings.

    The calls that change partitions are UFM's. The manual's page on the HTTP API lists them.
servers:
  - url: /api/v1
security:
  - token: []
  - basic: []

paths:
  /status:
    get:
      summary: Who leads and why, and whether a failover would be safe
      parameters:
        - {$ref: "#/components/parameters/node"}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  node: {type: string}
                  version: {type: string}
                  health: {type: string}
                  master: {type: [string, "null"]}
                  epoch: {type: [string, "null"]}
                  tenure_ms: {type: [number, "null"]}
                  failover_safe: {type: boolean}
                  failover_unsafe_because: {type: [string, "null"]}
                  subnet: {$ref: "#/components/schemas/Subnet"}
                  nodes: {type: array, items: {$ref: "#/components/schemas/Member"}}
                  problems: {type: array, items: {type: string}}
                  alarms: {type: array, items: {$ref: "#/components/schemas/Alarm"}}
                  alarm_counts: {type: object}

  /events:
    get:
      summary: The cluster's history
      parameters:
        - {$ref: "#/components/parameters/filter"}
        - name: since
          in: query
          description: A time such as 1d or 2026-01-31T14:00Z. One without a zone is in UTC.
          schema: {type: string}
        - name: after
          in: query
          description: Only events with a higher number, such as an earlier result's `last`.
          schema: {type: integer}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  last: {type: integer}
                  more: {type: boolean}
                  kept_since_ms: {type: [integer, "null"]}
                  limited: {type: [string, "null"]}
                  events: {type: array, items: {$ref: "#/components/schemas/Event"}}

  /safe-to-stop:
    get:
      summary: Whether the fabric keeps a master if a node stops
      parameters:
        - {$ref: "#/components/parameters/node"}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  node: {type: string}
                  safe: {type: boolean}
                  why_not: {type: [string, "null"]}
                  standbys_left: {type: integer}

  /explain:
    get:
      summary: What is wrong with a host, a switch or a port
      description: For a host with several adapters, `adapters` also holds such an answer for each.
      parameters:
        - name: port
          in: query
          description: A LID, a GUID, a GID or a name, as smctl takes it.
          required: true
          example: gpu9
          schema: {type: string}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  name: {type: [string, "null"]}
                  guid: {type: string}
                  port: {type: integer}
                  state: {type: string}
                  findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
                  notes: {type: array, items: {type: string}}
                  not_examined: {type: array, items: {type: string}}

  /path:
    get:
      summary: A path, hop by hop
      parameters:
        - name: src
          in: query
          description: A LID, a GUID, a GID or a name, as smctl takes it.
          required: true
          example: gpu9
          schema: {type: string}
        - name: dst
          in: query
          description: Likewise.
          required: true
          example: gpu10
          schema: {type: string}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  source: {$ref: "#/components/schemas/End"}
                  destination: {$ref: "#/components/schemas/End"}
                  rate_gbps: {type: [number, "null"]}
                  mtu: {type: [integer, "null"]}
                  pkey: {type: [string, "null"]}
                  sl: {type: [integer, "null"]}
                  routed: {type: boolean}
                  hops: {type: array, items: {$ref: "#/components/schemas/Hop"}}

  /cabling:
    get:
      summary: Remembered switches and links that are missing, slower or cabled otherwise
      parameters:
        - {$ref: "#/components/parameters/filter"}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  switches: {type: integer}
                  unreplicated_because: {type: [string, "null"]}
                  faults: {type: array, items: {type: object}}

  /counters:
    get:
      summary: The ports whose errors or waiting are rising, worst first
      parameters:
        - {$ref: "#/components/parameters/filter"}
        - name: all
          in: query
          description: Also list the sound ports.
          schema: {type: boolean}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  ports: {type: integer}
                  unread: {type: integer}
                  counters: {type: array, items: {type: object}}

  /links:
    get:
      summary: Links, counted by speed and width
      parameters:
        - name: degraded
          in: query
          description: Also list those below what both ends support, as degraded_links.
          schema: {type: boolean}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  links: {type: integer}
                  degraded: {type: integer}
                  modes: {type: array, items: {type: object}}

  /nodes:
    get:
      summary: Switches, adapters and routers
      parameters:
        - {$ref: "#/components/parameters/filter"}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}

  /ports:
    get:
      summary: Ports, with their links and peers
      parameters:
        - {$ref: "#/components/parameters/filter"}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  ports: {type: array, items: {$ref: "#/components/schemas/Port"}}

  /vports:
    get:
      summary: The virtual ports of SR-IOV functions
      parameters:
        - {$ref: "#/components/parameters/filter"}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  vports: {type: array, items: {$ref: "#/components/schemas/Vport"}}

  /lids:
    get:
      summary: Every LID that was given out
      parameters:
        - {$ref: "#/components/parameters/filter"}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  lids: {type: array, items: {$ref: "#/components/schemas/Lid"}}

  /groups:
    get:
      summary: Multicast groups
      parameters:
        - {$ref: "#/components/parameters/filter"}
        - name: members
          in: query
          description: List their members instead, as members.
          schema: {type: boolean}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  groups: {type: array, items: {$ref: "#/components/schemas/Group"}}

  /services:
    get:
      summary: The services that hosts have registered
      parameters:
        - {$ref: "#/components/parameters/filter"}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  services: {type: array, items: {$ref: "#/components/schemas/Service"}}

  /partitions:
    get:
      summary: Partitions, and how many ports hold each
      parameters:
        - {$ref: "#/components/parameters/filter"}
        - name: members
          in: query
          description: List their members instead, as members.
          schema: {type: boolean}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  partitions: {type: array, items: {$ref: "#/components/schemas/Partition"}}

  /topology:
    get:
      summary: Every node, with its ports and links
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  managers: {type: array, items: {type: object}}
                  nodes: {type: array, items: {type: object}}

  /quarantine/list:
    get:
      summary: The links that are kept out of use
      parameters:
        - {$ref: "#/components/parameters/filter"}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  quarantines: {type: array, items: {$ref: "#/components/schemas/Quarantine"}}

  /config/show:
    get:
      summary: A part of the policy, with the keys hidden
      parameters:
        - name: part
          in: query
          description: settings (the default), partitions, qos-policy, node-names, root-guids or routes.
          schema: {type: string}
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  generation: {type: integer}
                  part: {type: string}
                  lines: {type: array, items: {type: string}}

  /config/history:
    get:
      summary: The policy's generations
      responses:
        default: {$ref: "#/components/responses/failure"}
        "200":
          description: Success
          content:
            application/json:
              schema:
                type: object
                properties:
                  generation: {type: integer}
                  generations: {type: array, items: {$ref: "#/components/schemas/Generation"}}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: From smctl token create.}
    basic: {type: http, scheme: basic, description: The token's name and the token.}

  parameters:
    filter:
      name: filter
      in: query
      description: Terms such as TEXT, FIELD=VALUE and FIELD!=VALUE, joined by commas.
      schema: {type: string}
    node:
      name: node
      in: query
      description: A member of the cluster. The default is the node that is asked.
      schema: {type: string}

  responses:
    failure:
      description: |
        400: the request is mistaken. 401: the token is missing or not valid. 503: this node is not
        in sync with a master, or is too busy; try another, or later.
      content:
        application/json:
          schema: {type: object, properties: {error: {type: string}}}

  schemas:
    Subnet:
      type: object
      properties:
        up: {type: boolean}
        busy: {type: boolean}
        hosts_moved: {type: boolean}
        in_doubt: {type: boolean}
        switches: {type: integer}
        adapters: {type: integer}
        links: {type: integer}
    Member:
      type: object
      properties:
        name: {type: string}
        role: {type: string}
        why: {type: [string, "null"]}
        in_sync: {type: boolean}
        eligible: {type: boolean}
        drained: {type: boolean}
        priority: {type: [integer, "null"]}
        guid: {type: [string, "null"]}
        lid: {type: [integer, "null"]}
        lag: {type: [integer, "null"]}
    Alarm:
      type: object
      properties:
        kind: {type: string}
        text: {type: string}
    Event:
      type: object
      properties:
        number: {type: integer}
        time_ms: {type: integer}
        node: {type: string}
        level: {type: string}
        text: {type: string}
        kind: {type: string}
        guids: {type: array, items: {type: string}}
        names: {type: array, items: {type: string}}
        timeline: {type: [object, "null"]}
    Finding:
      type: object
      properties:
        kind: {type: string}
        text: {type: string}
    End:
      type: object
      properties:
        name: {type: [string, "null"]}
        guid: {type: string}
        port: {type: integer}
        lid: {type: integer}
    Hop:
      type: object
      properties:
        from: {$ref: "#/components/schemas/End"}
        to: {$ref: "#/components/schemas/End"}
        link: {type: string}
        rate_gbps: {type: number}
        mtu: {type: integer}
        limits_rate: {type: boolean}
        limits_mtu: {type: boolean}
    Node:
      type: object
      properties:
        name: {type: string}
        type: {type: string}
        guid: {type: string}
        lid: {type: integer}
        ports: {type: integer}
        linked: {type: integer}
    Port:
      type: object
      properties:
        name: {type: string}
        guid: {type: string}
        port: {type: integer}
        lid: {type: integer}
        state: {type: string}
        physical: {type: [string, "null"]}
        link: {type: [string, "null"]}
        mtu: {type: [integer, "null"]}
        peer: {type: [string, "null"]}
        peer_guid: {type: [string, "null"]}
        peer_port: {type: [integer, "null"]}
        served_by: {type: [string, "null"]}
    Vport:
      type: object
      properties:
        name: {type: [string, "null"]}
        port: {type: [integer, "null"]}
        index: {type: integer}
        guid: {type: string}
        lid: {type: integer}
        state: {type: string}
        status: {type: string}
        pkeys: {type: array, items: {type: string}}
        physical_guid: {type: string}
    Lid:
      type: object
      properties:
        lid: {type: integer}
        lmc: {type: integer}
        guid: {type: string}
        present: {type: boolean}
        name: {type: [string, "null"]}
        port: {type: [integer, "null"]}
    Group:
      type: object
      properties:
        mgid: {type: string}
        mlid: {type: string}
        pkey: {type: string}
        mtu: {type: integer}
        rate_gbps: {type: number}
        sl: {type: integer}
        permanent: {type: boolean}
        members: {type: integer}
    Service:
      type: object
      properties:
        name: {type: string}
        id: {type: string}
        gid: {type: string}
        pkey: {type: string}
        owner: {type: [string, "null"]}
        lease_ms: {type: [number, "null"]}
    Partition:
      type: object
      properties:
        name: {type: string}
        pkey: {type: string}
        ipoib: {type: boolean}
        sl: {type: integer}
        full: {type: integer}
        limited: {type: integer}
        mtu: {type: [integer, "null"]}
        rate_gbps: {type: [number, "null"]}
        source: {type: string}
    Quarantine:
      type: object
      properties:
        name: {type: [string, "null"]}
        guid: {type: string}
        port: {type: integer}
        set_by: {type: string}
        reason: {type: string}
    Generation:
      type: object
      properties:
        generation: {type: integer}
        time_ms: {type: [integer, "null"]}
        node: {type: [string, "null"]}
        uid: {type: [integer, "null"]}
        cause: {type: [string, "null"]}
        restored: {type: [integer, "null"]}
        parts: {type: array, items: {type: string}}
        changes: {type: [string, "null"]}
        restorable: {type: boolean}
