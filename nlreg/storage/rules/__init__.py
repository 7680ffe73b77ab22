"""What must hold between the fields of a record that is read from a file.

Kernels check no bounds, so shapes and indices that disagree must be refused before any is called.
A record is checked after its parts, and any exception in a rule counts as damage.
"""

from nlreg.storage.rules import formula as formula
from nlreg.storage.rules import models as models
from nlreg.storage.rules import selection as selection
from nlreg.storage.rules.base import check as check
