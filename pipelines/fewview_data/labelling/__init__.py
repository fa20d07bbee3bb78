"""Labels for a rig that has none: boxes from a pretrained detector, fused into places on the ground."""
