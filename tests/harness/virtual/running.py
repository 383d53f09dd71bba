import os
import subprocess
from contextlib import closing

from gfxmatrix.harness.rocm.installation import find_installation
from gfxmatrix.harness.virtual.environment import program_variables
from gfxmatrix.harness.virtual.journal import Journal
from gfxmatrix.matrix.targets import known_targets


def on_device(target, *command, **variables):
    """Run a command on the virtual device, and return how it ended and the journal's events."""
    with closing(Journal()) as journal:
        facts = known_targets()[target]
        variables |= program_variables(facts, target, find_installation(), journal.path)
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        return done, journal.events()
