"""Files on disk, on S3 or in a zip: their addresses, names and locks."""
