"""A cluster whose nodes each have their own files, as at a site."""

from pathlib import Path

from .cluster import Cluster, Json, Node
from .process import wait_until
from .simulator import Simulator

OPEN = "Default=0x7fff, ipoib : ALL=full ;\n"


def partition(sim: Simulator, pkey: int, *hosts: str) -> str:
    members = ", ".join(f"{sim.fabric[name].port_guid():#x}" for name in hosts)
    return f"p{pkey}={pkey}, ipoib, defmember=full : {members} ;\n"


def file_of(node: Node) -> Path:
    return node.sim.dir / f"{node.name}.partitions"


def give_partitions(cluster: Cluster, text: str) -> Cluster:
    for node in cluster.nodes:
        node.config = f"partition_config_file {file_of(node)}\n"
        file_of(node).write_text(text)
    return cluster


def keep_config(node: Node) -> None:
    """From now on a start or a reload leaves the node's configuration file as it is."""
    setattr(node, "write_config", lambda: None)


def generation(node: Node) -> int:
    return int(node.status().get("policy", {}).get("generation", 0))


def wait_for_generation(cluster: Cluster, number: int) -> None:
    wait_until(lambda: all(generation(node) == number for node in cluster.live),
               f"generation {number}")
    cluster.wait_settled()


def file_states(node: Node) -> dict[str, str]:
    return {row["part"]: row["state"] for row in node.status()["files"]}


def files_alarm(node: Node) -> str:
    alarms: Json = node.status().get("alarms", [])
    return " ".join(alarm["text"] for alarm in alarms if alarm["kind"] == "files-refused")
