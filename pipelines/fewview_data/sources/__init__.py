"""Sources of objects: meshes, point clouds, photographs and public downloads."""
