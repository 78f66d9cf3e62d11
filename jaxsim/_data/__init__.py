"""Tables of numbers as people save them, and the recordings that a fit compares with a scene."""

from jaxsim._data.recording import Recording
from jaxsim._data.table import Table, read_table

__all__ = ["Recording", "Table", "read_table"]
