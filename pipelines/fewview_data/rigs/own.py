"""The names of a user's own files."""

from fewview_data.rigs.annotations.people import BOX_COLUMNS, PEOPLE_COLUMNS
from fewview_data.rigs.rig_file import RIG_FILE

__all__ = ["BOX_COLUMNS", "PEOPLE_COLUMNS", "RIG_FILE"]
