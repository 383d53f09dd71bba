"""A worker: runs the calls that its controller sends, on one device, until its input ends."""

import faulthandler
import gc
import resource
import sys
from pathlib import Path

from ..common.messages import Controller, Setup
from ..common.process import change_environment


def main() -> None:
    gc.set_threshold(20_000)  # at Python's usual 700, a fifth of importing Triton is collecting
    controller = Controller()
    setup: Setup = controller.receive()
    # Aborts are routine here, and a GPU process's core file takes gigabytes.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable(all_threads=False)
    sys.path += [entry for entry in setup.import_path if entry not in sys.path]
    # A container does not inherit these, and libraries read them as they load.
    change_environment(setup.environment)

    from ..virtual.journal import Journal
    from .keeper import kept_journal, send_journal

    journal = None
    if setup.virtual:
        journal = Journal(Path(setup.journal)) if setup.journal else kept_journal(controller)

    from ..judge.observation import End
    from .calls import Caller
    from .device import Device
    from .fingerprint import fingerprint

    device = Device(setup, controller, journal)
    controller.send("ready", (fingerprint(device.installation), dict(device.installation.versions)))
    caller = Caller(device, controller)
    while call := controller.receive():
        seen = caller.run(call)
        if setup.virtual:
            controller.flush_output()
        else:
            controller.printed()  # this waits until the log of launches has reached the controller
        if journal and not setup.journal:
            send_journal(controller, journal)
        if seen.end is End.SUCCEEDED and not seen.declared:  # the usual case, sent cheaply
            controller.send("returned", device.compared)
        else:
            controller.send("ended", (seen, device.compared))


if __name__ == "__main__":
    main()
