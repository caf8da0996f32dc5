"""./dev demo --linux: a killed master, as Linux's own IPoIB and rdma_cm see it."""

from bed import Guest, Site, Witness
from harness.process import exit_on_signals
from measure import COLUMNS, duration, trial


def main() -> None:
    exit_on_signals()
    print("Booting Debian's kernel in QEMU. Its InfiniBand stack is real, and the adapters and\n"
          "switches are simulated. Times are the guest's.", flush=True)
    with Guest() as guest:
        for column in COLUMNS["smd"], COLUMNS["tuned"]:
            with Site(guest) as site:
                print(f"\n{column.title}: two managers, and four hosts with IPoIB", flush=True)
                pair, witness = column.start(site), Witness(site)
                print("  kill -9 the master", flush=True)
                outage = trial(pair, witness, "kill", delay_ms=10, window=2)
                witness.check_served()
            print(f"  pings lost                    {outage.lost_pings} of {outage.pings}\n"
                  f"  a new neighbour answers after {duration(outage.new_neighbour)}\n"
                  f"  rdma_cm routes that failed    {outage.failed_routes} of {outage.routes}\n"
                  f"  longest gap between them      {duration(outage.longest_gap)}"
                  " (one is asked every 25 ms)", flush=True)


if __name__ == "__main__":
    main()
