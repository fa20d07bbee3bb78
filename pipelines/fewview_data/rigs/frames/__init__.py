"""What a rig's cameras recorded: folders of images or videos, lined up as numbered frames."""
