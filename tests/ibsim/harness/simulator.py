"""One ibsim process, and the programs that run on its fabric."""

import contextlib
import re
import shutil
import struct
import subprocess
import sysconfig
import tempfile
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import process
from .fabric import Fabric
from .process import BIN, SANITIZER_REPORT, Failure, Process, Words

UMAD2SIM = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/umad2sim/libumad2sim.so"
SUPPRESSIONS = Path(__file__).resolve().parent
PROMPT = b"sim> "


@dataclass
class Traffic:
    """SMPs that any client has sent, by attribute ID. Subtract two to see what came between."""

    gets: Counter[int]
    sets: Counter[int]
    last_set: dict[int, float]  # on the clock of time.monotonic()
    reregistrations: int  # PortInfo Sets with ClientReregister
    last_reregistration: float
    total: int  # of Gets and Sets
    total_at_last_set: int
    total_at_last_reregistration: int

    def __sub__(self, earlier: "Traffic") -> "Traffic":
        sets = self.sets - earlier.sets
        return Traffic(self.gets - earlier.gets, sets, {key: self.last_set[key] for key in sets},
                       self.reregistrations - earlier.reregistrations, self.last_reregistration,
                       self.total - earlier.total, self.total_at_last_set - earlier.total,
                       self.total_at_last_reregistration - earlier.total)


class Simulator:
    """Owns a scratch directory and every process started through it, until it is closed.

    With `plain`, none of our preloads is used: ibsim and libumad2sim run as Debian ships them.
    """

    def __init__(self, fabric: Fabric, plain: bool = False, vports: bool = False):
        self.fabric = fabric
        self.plain = plain
        self.vports = vports  # every adapter shows one that is running
        self.dir = Path(tempfile.mkdtemp(prefix="smd-", dir="/tmp"))  # socket paths must be short
        self._processes: list[Process] = []
        self._console_lock = threading.Lock()
        hosts = fabric.spread_hosts()
        self.default_host = hosts[len(hosts) // 2]  # where tools run; managers take the first
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def _start(self) -> None:
        (self.dir / "fabric.net").write_text(self.fabric.ibsim_text())
        devices = self.fabric.devices.values()
        env = {"IBSIM_SOCKNAME": self.dir.name, "IBSIM_COUNTERS": "counters"}
        if not self.plain:
            env["LD_PRELOAD"] = str(BIN / "libibsim_preload.so")
        if self.vports:
            env["IBSIM_VPORTS"] = "1"
        self.ibsim = Process(
            ["ibsim", "-s", "-L", 49152, "-N", len(devices) + 1,
             "-S", len(self.fabric.switches) + 1,
             "-P", sum(device.ports + 1 for device in devices) + 1, "fabric.net"],
            env, self.dir / "ibsim.log", piped=True)
        self._processes.append(self.ibsim)
        self._read_to_prompt()
        self.console("Attached")  # the first prompt comes before the sockets are bound

    def __enter__(self) -> "Simulator":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for child in reversed(self._processes):
            child.kill()
            if child.popen.stdin:
                with contextlib.suppress(BrokenPipeError):
                    child.popen.stdin.close()
        shutil.rmtree(self.dir, ignore_errors=True)

    def _read_to_prompt(self) -> str:
        assert self.ibsim.popen.stdout
        text = b""
        while not text.endswith(PROMPT):
            if not (byte := self.ibsim.popen.stdout.read(1)):
                raise Failure(f"ibsim ended:\n{self.ibsim.log()[-2000:]}")
            text += byte
        return text.removesuffix(PROMPT).decode(errors="replace")

    def console(self, command: str) -> str:
        """Runs one of ibsim's commands, such as 'Error "leaf1"[3] 50'."""
        assert self.ibsim.popen.stdin
        with self._console_lock:
            self.ibsim.popen.stdin.write(command.encode() + b"\n")
            self.ibsim.popen.stdin.flush()
            answer = self._read_to_prompt()
        if answer.startswith(("# ", "command ")):
            raise Failure(f"ibsim refused {command}: {answer}")
        return answer

    def unlink(self, device: str, port: int | None = None) -> None:
        """Pulls one cable, or all of a device's."""
        self.console(f'Unlink "{device}"' + (f"[{port}]" if port else ""))

    def relink(self, device: str, port: int | None = None) -> None:
        self.console(f'ReLink "{device}"' + (f"[{port}]" if port else ""))

    def release_dead_clients(self) -> None:
        """Frees their slots, of which ibsim has ten, and clears IsSM as the kernel would."""
        for child in self._processes:
            child.popen.poll()  # reaps it. Its id proves nothing later, since ids are used again
        for slot, pid in re.findall(r"Client (\d+): pid (\d+)", self.console("Attached")):
            if not Path("/proc", pid).exists():
                self.console(f"X {slot}")

    def traffic(self) -> Traffic:
        numbers = struct.unpack("773q", (self.dir / "counters").read_bytes())
        gets, sets, times = ({attribute: value for attribute, value
                              in enumerate(numbers[start:start + 256]) if value}
                             for start in (0, 256, 512))
        return Traffic(Counter(gets), Counter(sets),
                       {attribute: ns / 1e9 for attribute, ns in times.items()},
                       numbers[768], numbers[769] / 1e9, *numbers[770:])

    def environment(self, host: str | None = None) -> dict[str, str]:
        """What puts a program on `host`'s first port."""
        return {
            "IBSIM_SOCKNAME": self.dir.name,
            "SIM_HOST": host or self.default_host,
            "LD_PRELOAD": UMAD2SIM if self.plain else f"{BIN}/libclient_preload.so:{UMAD2SIM}",
            "ASAN_OPTIONS": f"verify_asan_link_order=0:suppressions={SUPPRESSIONS}/asan.supp",
            "LSAN_OPTIONS": f"print_suppressions=0:suppressions={SUPPRESSIONS}/lsan.supp",
            "UBSAN_OPTIONS": "print_stacktrace=1",
        }

    def run(self, *words: object, host: str | None = None, check: bool = True,
            timeout: float = 120) -> subprocess.CompletedProcess[str]:
        """Runs a program on the fabric to its end, in the scratch directory."""
        self.release_dead_clients()
        return process.run(words, self.environment(host), self.dir, check, timeout)

    def tool(self, *words: object, host: str | None = None) -> str:
        """The output of a stock tool, which must succeed."""
        return self.run(*words, host=host).stdout

    def spawn(self, name: str, words: Words, host: str, env: Mapping[str, str] = {},
              piped: bool = False, prefix: Sequence[str] = ()) -> Process:
        """Starts a program on the fabric, with its output in NAME.log."""
        self.release_dead_clients()
        child = Process(words, {**self.environment(host), **env}, self.dir / f"{name}.log",
                        piped, prefix)
        self._processes.append(child)
        return child

    def logs(self, lines: int = 60) -> str:
        """The end of every log."""
        text = ""
        for path in sorted(self.dir.glob("*.log")):
            kept = 8 if path == self.ibsim.log_path else lines  # it warns of every lost MAD
            if tail := path.read_text(errors="replace").splitlines()[-kept:]:
                text += "\n".join([f"--- {path.name}", *tail, ""])
        return text

    def check_no_crash(self) -> None:
        """Fails if a sanitizer has reported, or a signal that we do not send ended a process."""
        for child in self._processes:
            log = child.log()
            if found := SANITIZER_REPORT.search(log):
                raise Failure(f"{child.log_path.name}: {log[found.start():][:6000]}")
            if (status := child.popen.poll() or 0) < 0 and status not in (-9, -15):
                raise Failure(f"{child.log_path.name}: ended by signal {-status}\n{log[-2000:]}")
