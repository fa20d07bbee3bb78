"""Finding people on the ground plane from several calibrated cameras."""
