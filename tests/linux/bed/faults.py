"""The faults of the manual's table.

Each takes the master and its standby. It prepares, yields the script that strikes, and repairs.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from .managers import Manager, Smd

FAULTS: dict[str, Callable[[Any, Any], AbstractContextManager[str]]] = {}
Steps = Iterator[str]
PATIENCE = 120  # seconds; an OpenSM with its defaults takes a minute


def fault(steps: Callable[[Any, Any], Steps]) -> None:
    @contextmanager
    def repaired_in_any_case(master: Manager, standby: Manager) -> Steps:
        remaining = steps(master, standby)
        script = next(remaining)
        try:
            yield script
        finally:
            next(remaining, None)

    FAULTS[steps.__name__] = repaired_in_any_case


def _leaf(node: Manager) -> str:
    return node.host.device.links[1].peer


def _uplinks(node: Manager, verb: str) -> str:
    """The script that cuts or mends the links from the node's leaf to the spines."""
    fabric = node.site.fabric
    return " && ".join(f"fabric {verb} {_leaf(node)}:{port}"
                       for port, link in fabric[_leaf(node)].links.items()
                       if fabric[link.peer].is_switch)


def _office(node: Manager, connected: bool) -> str:
    """The script that cuts or mends its Ethernet, with no word to either end."""
    if not isinstance(node, Smd):
        return "true"
    return f"ip link set {node} {'master office' if connected else 'nomaster'}"


def _power_off(node: Manager) -> str:
    """Killing the process would close its connections, and so tell its peers."""
    return f"kill -STOP {node.pid} && fabric off {node} && {_office(node, False)}"


def _power_on(node: Manager) -> None:
    node.end()
    node.guest.run(f"fabric on {node} && {_office(node, True)}")
    node.start()


def _hang_disk(node: Smd) -> Steps:
    yield f"fsfreeze --freeze {node.disk}"
    node.guest.run(f"fsfreeze --unfreeze {node.disk}")


@fault
def handover(master: Smd, standby: Smd) -> Steps:
    yield f"{master.smctl} handover"


@fault
def terminate(master: Manager, standby: Manager) -> Steps:
    yield f"kill -TERM {master.pid}"
    assert master.end("0") == 0
    master.start()


@fault
def kill(master: Manager, standby: Manager) -> Steps:
    yield f"kill -KILL {master.pid}"
    master.restart()


@fault
def freeze(master: Manager, standby: Manager) -> Steps:
    yield f"kill -STOP {master.pid}"
    master.restart()


@fault
def power(master: Manager, standby: Manager) -> Steps:
    yield _power_off(master)
    _power_on(master)


@fault
def thaw(master: Manager, standby: Manager) -> Steps:
    master.guest.run(f"kill -STOP {master.pid}")
    standby.wait_leading(PATIENCE)
    yield f"kill -CONT {master.pid}"


@fault
def network(master: Smd, standby: Smd) -> Steps:
    yield _office(master, False)
    master.guest.run(_office(master, True))


@fault
def network_one_way(master: Smd, standby: Smd) -> Steps:
    yield f"{master.host.enter} ip neighbour replace {standby.address} dev eth0 lladdr 2:0:0:0:0:1"
    master.host.ip(f"neighbour delete {standby.address} dev eth0")


@fault
def network_then_kill(master: Smd, standby: Smd) -> Steps:
    master.guest.run(_office(master, False))
    master.guest.wait_until(lambda: not any(
        node["in_sync"] for node in standby.status()["nodes"] if node["name"] == standby.name),
        "the standby's lease to end")
    yield f"kill -KILL {master.pid}"
    master.guest.run(_office(master, True))
    master.restart()


@fault
def cable(master: Manager, standby: Manager) -> Steps:
    yield f"fabric cut {master}"
    master.site.command("mend", master)


@fault
def switch(master: Manager, standby: Manager) -> Steps:
    yield f"fabric hang {_leaf(master)}"
    master.site.command("resume", _leaf(master))


@fault
def moved_cable(master: Manager, standby: Manager) -> Steps:
    leaf, port, _ = master.host.device.links[1]
    yield f"fabric move {master} {leaf}:{master.site.fabric[leaf].free_port()}"
    master.site.command("move", master, f"{leaf}:{port}")


@fault
def split(master: Manager, standby: Manager) -> Steps:
    yield _uplinks(master, "cut")
    master.guest.run(_uplinks(master, "mend"))


@fault
def handover_across_split(master: Smd, standby: Smd) -> Steps:
    yield f"{_uplinks(master, 'cut')} && {master.smctl} handover {standby}"
    master.guest.run(_uplinks(master, "mend"))


@fault
def healed_split(master: Manager, standby: Manager) -> Steps:
    master.guest.run(_uplinks(master, "cut"))
    standby.wait_leading(PATIENCE)
    yield _uplinks(master, "mend")


@fault
def failed_disk(master: Smd, standby: Smd) -> Steps:
    yield f"mount -o remount,abort {master.disk}"
    master.end()
    master.guest.run(f"umount {master.disk} && {master.disk.mount}")
    master.start()


@fault
def hung_disk(master: Smd, standby: Smd) -> Steps:
    yield from _hang_disk(master)


@fault
def stalled_log(master: Smd, standby: Smd) -> Steps:
    fill = f"yes | dd of={master.log_pipe} oflag=nonblock iflag=fullblock bs=4096"
    yield f"kill -STOP {master.log_reader} && ! {fill} && {master.smctl} sweep"
    master.guest.run(f"kill -CONT {master.log_reader}")


@fault
def standby_dies(master: Manager, standby: Manager) -> Steps:
    yield _power_off(standby)
    _power_on(standby)


@fault
def standby_disk(master: Smd, standby: Smd) -> Steps:
    yield from _hang_disk(standby)


@fault
def blackout(master: Manager, standby: Manager) -> Steps:
    """Both lose power, and are back at once. Their next processes wait, stopped, to be started."""
    old = master.pid, standby.pid
    for node in master, standby:
        node.pid = node.site.spawn(f"(kill -STOP $BASHPID; exec {node.command()})")
    yield (f"kill -STOP {old[0]} {old[1]} && fabric off {master} && fabric off {standby} && "
           f"kill -KILL {old[0]} {old[1]} && ! wait {old[0]} {old[1]} && "
           f"fabric on {master} && fabric on {standby} && kill -CONT {master.pid} {standby.pid}")
    master.site.end(*old)
