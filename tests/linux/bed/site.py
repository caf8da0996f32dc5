"""One fabric in a guest, and all that runs on it."""

import json
from collections.abc import Iterator
from typing import Any

from harness import Fabric, generate
from harness.fabric import Device
from harness.process import Failure

from .guest import Guest

FOLDER = "/run/site"


class Site:
    """Adapters that no `Host` plugs in have firmware, but no kernel.

    A guest holds one site at a time. Its management network is the bridge `office`.
    """

    def __init__(self, guest: Guest, fabric: Fabric | None = None):
        self.guest = guest
        self.fabric = fabric or generate.mixed()
        self.plugged: list[str] = []
        self._pids: set[int] = set()
        self._undoing: list[str] = []
        guest.run(f"""mkdir {FOLDER} && mkfifo {FOLDER}/{{commands,answers}} &&
            ip link add office up type bridge""")
        guest.write(f"{FOLDER}/topology", "\n".join(_topology(self.fabric)))
        # It stands for hardware, so it never waits for the hosts' programs.
        self._server = int(guest.run(f"""
            chrt --fifo 10 bed_fabric {FOLDER}/topology <>{FOLDER}/commands 1<>{FOLDER}/answers \\
                2>{FOLDER}/fabric.log &
            fabric() {{
                echo "$*" >{FOLDER}/commands && read -rt 60 answer <>{FOLDER}/answers &&
                    echo "$answer" && [[ $answer != '{{"error"'* ]]
            }}
            echo $!"""))

    def __enter__(self) -> "Site":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def command(self, *words: object) -> Any:
        """See fabric/commands.h. In a script, the same is `fabric WORD...`."""
        return json.loads(self.guest.run(f"fabric {' '.join(map(str, words))}"))

    def look(self, port: str) -> Any:
        return self.command("look", port)

    def plug(self, adapter: str, virtual: bool = False) -> None:
        self.command("plug-vf" if virtual else "plug", adapter)
        self.plugged.append(adapter)

    def unplug(self, adapter: str) -> None:
        self.command("unplug", adapter)
        self.plugged.remove(adapter)

    def wait_sound(self, master: str, timeout: float = 30) -> None:
        """Until the subnet is active, routed, free of loops, and pointed at `master`."""
        self.guest.wait_for(f"fabric judge {master}", timeout)

    def check_no_violation(self) -> None:
        seen = self.look(self.fabric.adapters[0].name)
        if seen["violations"]:
            raise Failure(f"{seen['violations']} violations, first {seen['first_violation']}")

    def log(self) -> str:
        return self.guest.read(f"{FOLDER}/fabric.log")

    def logs(self) -> str:
        return self.guest.attempt(f"tail -n 60 {FOLDER}/*.log; dmesg | tail -n 30").output

    def spawn(self, command: str) -> int:
        """The command must redirect its output. It ends with the site, if not by `end`."""
        pid = int(self.guest.run(f"{command} & echo $!"))
        self._pids.add(pid)
        return pid

    def end(self, *pids: int, signal: str = "KILL") -> int:
        """Returns the last one's exit status. They may have ended already."""
        self._pids -= set(pids)
        listed = " ".join(map(str, pids))
        return self.guest.attempt(f"kill -{signal} {listed}; wait {listed}").status

    def at_close(self, script: str) -> None:
        self._undoing.insert(0, script)

    def close(self) -> None:
        if self._pids:
            self.end(*self._pids)
        for adapter in list(self.plugged):
            self.unplug(adapter)
        self.end(self._server)
        for script in self._undoing:
            self.guest.run(script)
        self.guest.run(f"ip link delete office && rm -r {FOLDER}")
        self.guest.check_kernel()


def _topology(fabric: Fabric) -> Iterator[str]:
    """As ibnetdiscover prints it."""
    def quoted(device: Device) -> str:
        return f'"{"S" if device.is_switch else "H"}-{device.guid:016x}"'

    for device in fabric.devices.values():
        yield f'{device.kind} {device.ports} {quoted(device)} # "{device.name}"'
        for port, link in sorted(device.links.items()):
            yield f"[{port}] {quoted(fabric[link.peer])}[{link.port}] # {link.speed}"
