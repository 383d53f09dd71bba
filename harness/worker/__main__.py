"""A worker: runs the calls that its controller sends, on one device, until its input ends."""

import faulthandler
import resource
import sys

from ..common.messages import Controller, Setup
from ..common.process import change_environment


def main() -> None:
    controller = Controller()
    setup: Setup = controller.receive()
    # Aborts are routine here, and a GPU process's core file takes gigabytes.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable(all_threads=False)
    sys.path += [entry for entry in setup.import_path if entry not in sys.path]
    # A container does not inherit these, and libraries read them as they load.
    change_environment(setup.environment)

    from .device import Device
    from .judging import run_call

    device = Device(setup, controller)
    controller.send("ready")
    while call := controller.receive():
        ending = run_call(call, device, setup.virtual)
        controller.flush_output()
        controller.send("ended", ending)


if __name__ == "__main__":
    main()
