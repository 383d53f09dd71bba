import os
import subprocess
from contextlib import closing

from gfxmatrix.harness.rocm.installation import find_installation
from gfxmatrix.harness.virtual.environment import program_variables
from gfxmatrix.harness.virtual.journal import Journal
from gfxmatrix.matrix.products import as_products
from gfxmatrix.matrix.selectors import select
from gfxmatrix.matrix.targets import known_targets


def variables_for(selector, journal=os.devnull):
    [target] = map(str, select(selector))
    facts = as_products(known_targets(), [selector])[target]
    return program_variables(facts, target, find_installation(), journal)


def on_device(selector, *command):
    """Run a command on the virtual device, and return how it ended and the journal's events."""
    with closing(Journal()) as journal:
        environment = os.environ | variables_for(selector, journal.path)
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        return done, journal.events()
