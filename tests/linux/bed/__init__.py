"""Linux's own InfiniBand stack in a guest, on software adapters and the strict fabric model."""

from .faults import FAULTS
from .guest import Guest
from .host import Host
from .managers import OpenSM, Pair, Smd
from .site import Site
from .witness import Outage, Witness

__all__ = ["FAULTS", "Guest", "Host", "OpenSM", "Outage", "Pair", "Site", "Smd", "Witness"]
