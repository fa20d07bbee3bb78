"""From what a user knows of the cameras to the cameras themselves."""
