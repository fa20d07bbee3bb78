"""The recognition tasks: classification and detection."""
