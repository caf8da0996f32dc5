"""Debian's kernel in QEMU, with no network device, and a shell in it."""

import os
import select
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from harness.process import BIN, SOURCE, Failure, Process

KERNEL = Path(os.environ.get("SMD_KERNEL", SOURCE / "build-linux"))
HUNG = 300  # seconds of the host's time, for one script
WARNED_OR_OOPSED = 1 << 9 | 1 << 7  # in the kernel's taint

T = TypeVar("T")


class Timeout(Failure):
    """A condition did not come true in time."""


class Done(NamedTuple):
    output: str
    errors: str
    status: int


class Guest:
    """Boots at once. `files` appear in /inbox. Without `systemd`, smd is this build's."""

    def __init__(self, systemd: bool = False, files: Iterable[Path] = ()):
        if not (KERNEL / "initrd").exists():
            raise Failure(f"there is no kernel in {KERNEL}; run ./dev build linux")
        self.now = 0.0  # the guest's clock when its last script ended
        self._temporary = tempfile.TemporaryDirectory(prefix="smd-guest-")
        self._folder = Path(self._temporary.name)
        self._unread = b""
        self._last = ""
        programs = ["bed_fabric", "bed_probe", *([] if systemd else ["smd", "smctl"])]
        for file in (*(BIN / name for name in programs), *files):
            shutil.copy(file, self._folder)
        self._qemu = Process(list(self._command(systemd)), {}, self._folder / "qemu", piped=True)
        try:
            self.run(f"""install -D -t /usr/local/bin /inbox/{{{','.join(programs)}}} &&
                modprobe -a ib_ipoib rdma_ucm veth bridge {'' if systemd else 'ib_umad'} &&
                insmod /usr/lib/modules/*/softib.ko""")
        except BaseException:
            self.close()
            raise

    def _command(self, systemd: bool) -> Iterator[object]:
        # Time is counted in instructions, so that slow emulation is not taken for a dead master.
        yield from "qemu-system-x86_64 -accel tcg -icount shift=0,sleep=on -m 1024".split()
        yield from "-cpu qemu64,+rdrand".split()  # or smd would wait for entropy
        yield from "-nodefaults -nic none -display none -no-reboot -serial file:console".split()
        yield from "-chardev stdio,id=shell,signal=off -device virtio-serial".split()
        yield from ("-device", "virtserialport,chardev=shell")
        for tag, path in ("usr", "/usr"), ("modules", KERNEL / "modules"), ("inbox", self._folder):
            yield from ("-virtfs", f"local,path={path},mount_tag={tag},security_model=none,"
                        "multidevs=remap,readonly=on")
        yield from ("-kernel", KERNEL / "vmlinux", "-initrd", KERNEL / "initrd", "-append",
                    "console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable cryptomgr.notests"
                    + " manager=systemd" * systemd)

    def close(self) -> None:
        self._qemu.kill()
        self._temporary.cleanup()

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _read_part(self) -> str:
        pipe = self._qemu.popen.stdout
        assert pipe
        while b"\0" not in self._unread:
            ready = select.select([pipe], [], [], HUNG)[0]
            if not ready or not (more := os.read(pipe.fileno(), 65536)):
                self._qemu.kill()
                console = self._folder / "console"
                raise Failure(f"the guest {'ended' if ready else 'hung'}:\n{self._qemu.log()}"
                              + (console.read_text()[-4000:] if console.exists() else ""))
            self._unread += more
        part, self._unread = self._unread.split(b"\0", 1)
        return part.decode(errors="replace")

    def attempt(self, script: str) -> Done:
        pipe = self._qemu.popen.stdin
        assert pipe
        pipe.write(script.encode() + b"\0")
        pipe.flush()
        output, errors, status, now = (self._read_part() for _ in range(4))
        self.now = float(now)
        self._last = (output + errors)[-3000:]
        return Done(output, errors, int(status))

    def run(self, script: str) -> str:
        done = self.attempt(script)
        if done.status:
            raise Failure(f"{script}: exit {done.status}\n{done.output[-2000:]}{done.errors}")
        return done.output

    def holds(self, script: str) -> bool:
        return self.attempt(script).status == 0

    def read(self, path: str) -> str:
        return self.run(f'printf %s "$(<{path})"')

    def write(self, path: str, text: str) -> None:
        self.run(f"printf '%s\\n' {shlex.quote(text)} >{path}")

    def wait_until(self, condition: Callable[[], T | None], what: str, timeout: float = 30) -> T:
        """Returns the first true value of `condition`. The timeout is by the guest's clock."""
        deadline = self.now + timeout
        pause = 0.02
        while not (value := condition()):
            if self.now > deadline:
                raise Timeout(f"waited {timeout:g} s for {what}; last seen: {self._last}")
            time.sleep(pause)
            pause = min(pause * 1.5, 0.3)
        return value

    def wait_for(self, script: str, timeout: float = 30) -> None:
        self.wait_until(lambda: self.holds(script), script, timeout)

    def check_kernel(self) -> None:
        if int(self.read("/proc/sys/kernel/tainted")) & WARNED_OR_OOPSED:
            raise Failure(f"the kernel complained:\n{self.run('dmesg')[-6000:]}")
